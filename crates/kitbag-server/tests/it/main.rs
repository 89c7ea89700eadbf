//! The MCP server as its clients see it, over in-memory streams and loopback HTTP.
#![allow(clippy::unwrap_used)]

mod caller;
mod calls;
mod changes;
mod ending;
mod grants;
mod http;
mod keys;
mod listing;
mod managing;
mod metrics;
mod offerings;
mod peer;
mod protocol;
mod questions;
mod results;
mod rmcp_client;
mod schemas;
mod searching;
mod world;
