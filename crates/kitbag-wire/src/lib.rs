//! JSON-RPC framing that keeps MCP messages as their source sent them.
//!
//! A [`FrameReader`] cuts a stream into lines, [`Message::parse`] looks at a line's envelope and nothing
//! else, [`encode`] writes messages from pieces that are already JSON, and an [`Outbox`] sends them in order.
//!
//! ```
//! use kitbag_wire::{Message, encode};
//!
//! let line = br#"{"jsonrpc":"2.0","id":"a","method":"echo","params":{"n":18446744073709551617}}"#;
//! let Ok(Message::Request { id, params: Some(params), .. }) = Message::parse(line) else { panic!() };
//!
//! let reply = encode::result(id, params);
//! assert_eq!(reply, b"{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"result\":{\"n\":18446744073709551617}}\n");
//! ```

pub mod code;
pub mod encode;
mod frame;
mod large;
mod message;
pub mod meta;
mod outbox;
mod outline;
mod version;

pub use frame::{Frame, FrameReader, Oversized, TakenLine};
pub use large::{aside, is_large};
pub use message::{Id, Malformed, Message, RpcError};
pub use outbox::{Closed, Outbox, Receipt};
pub use version::Version;
