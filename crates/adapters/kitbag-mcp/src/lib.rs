//! Kitbag's driver for MCP servers, over stdio and streamable HTTP, in both eras of the protocol.
//!
//! rmcp opens the conversation and answers what the server asks. Listings and calls share its link as raw
//! JSON, so a result keeps its unknown fields, its key order and every digit.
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
mod driver;
mod exchange;
mod handshake;
mod link;
mod listing;
mod mirror;
mod router;
mod server;
mod transport;

pub use driver::McpDriver;
