//! Serves a Kitbag toolbox to agents, as an MCP server for clients of both eras.
//!
//! [`serve_stdio`] serves the process's own standard streams, and [`serve_stream`] any pair of streams.
//! `HttpServer` serves many clients over streamable HTTP. For a `Team` it adds REST, behind `Tokens`. Those, the console
//! and `Metrics` need the feature `http`, which is on by default.
//!
//! ```
//! # use std::sync::Arc;
//! # use kitbag_contract::MemoryStore;
//! # use kitbag_engine::Toolbox;
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> kitbag_core::Result<()> {
//! let toolbox = Toolbox::builder(Arc::new(MemoryStore::default())).build()?;
//! let request = br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
//! let mut answer = Vec::new();
//!
//! kitbag_server::serve_stream(toolbox.follow(None).await?, &request[..], &mut answer).await?;
//!
//! assert_eq!(answer, b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");
//! # Ok(())
//! # }
//! ```

#![cfg_attr(
    not(feature = "http"),
    allow(dead_code, unused_imports, reason = "parts of `mcp` serve only HTTP")
)]

#[cfg(feature = "http")]
mod console;
#[cfg(feature = "http")]
mod http;
mod mcp;
#[cfg(feature = "http")]
mod metrics;
mod nonce;
mod stream;
mod task;
#[cfg(feature = "http")]
mod tokens;
mod values;

#[cfg(feature = "http")]
pub use console::{AgentChange, AgentConfig, AgentConfigs, AgentReport, ApiDocuments, SignInLinks};
#[cfg(feature = "http")]
pub use http::{ClientDocuments, Front, HttpLimits, HttpServer, SignInTerms, Team};
#[cfg(feature = "http")]
pub use kitbag_core::Role;
#[cfg(feature = "http")]
pub use metrics::Metrics;
pub use stream::{serve_stdio, serve_stream};
#[cfg(feature = "http")]
pub use tokens::{Token, TokenName, Tokens, tenant};
