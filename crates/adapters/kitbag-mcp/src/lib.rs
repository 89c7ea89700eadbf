//! Kitbag's driver for MCP servers, in both eras of the protocol: over stdio, streamable HTTP and HTTP+SSE,
//! and inside the embedding program.
//!
//! rmcp runs the handshake and answers pings. Listings, calls and questions use the same link as raw JSON, so a result
//! keeps its unknown fields, its key order and every digit.
//!
//! ```
//! use kitbag_core::{McpSource, McpTransport, Process};
//! use kitbag_mcp::McpDriver;
//! use kitbag_ports::ToolDriver;
//!
//! let server = McpSource::new(McpTransport::Stdio(Process::new("mcp-server-git", ["--repository", "."])));
//! assert!(McpDriver::new().handles(&server.into()));
//! ```

mod action;
mod backoff;
mod driver;
mod exchange;
mod handshake;
mod link;
mod listing;
mod mirror;
mod question;
mod router;
mod server;
mod switches;
mod transport;
mod turns;

pub use driver::McpDriver;
