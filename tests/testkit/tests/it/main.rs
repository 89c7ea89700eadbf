//! The kit itself is tested, so that a test which leans on it proves what it claims.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]
#![allow(clippy::disallowed_methods, reason = "tests start programs without going through the product")]

mod client;
mod command_line;
mod mcp;
mod peers;
