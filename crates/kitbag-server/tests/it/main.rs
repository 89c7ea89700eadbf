//! The MCP server as its clients see it, over in-memory streams.
#![allow(clippy::unwrap_used)]

mod caller;
mod calls;
mod changes;
mod ending;
mod listing;
mod peer;
mod protocol;
mod results;
mod rmcp_client;
mod searching;
mod world;
