//! One copy of a stdio MCP server for all the Kitbag processes of a home.
//!
//! A broker is a process that holds the servers whose `sharing` is `shared`. There is one for each home and exact build. The
//! first process that needs it starts it, and it ends when it holds nothing. [`BrokerDriver`] is the other end: a
//! [`ToolDriver`](kitbag_ports::ToolDriver) whose running tools are connections to the broker.
//!
//! The broker has no store, vault or policy. Each client sends everything that a start depends on, including its
//! secrets and variables, and shares a server only with clients that sent the same. So one client's environment never
//! reaches another client's server.

mod client;
mod host;
mod place;
mod protocol;
mod socket;

pub use client::{BrokerDriver, Invocation};
pub use place::Brokers;
pub use protocol::{BrokerStatus, ServerStatus};
