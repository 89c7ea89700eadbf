//! Kitbag's driver for command lines: one process for each call, and no shell.
//!
//! ```
//! use kitbag_command::CommandDriver;
//! use kitbag_core::{Input, Tool};
//! use kitbag_ports::{Call, Launch, ToolDriver};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let git = serde_json::from_str(r#"{
//!     "id": "git",
//!     "source": { "type": "cli", "command": "git" },
//!     "actions": [{ "name": "version", "target": { "args": ["--version"] } }]
//! }"#)?;
//! let git = Tool::new(git, None)?;
//! let call = Call::new(git.action("version").ok_or("no such action")?.clone(), Input::default());
//!
//! let running = CommandDriver::new().start(Launch::new(git.into())).await?;
//! assert!(running.call(call).await?.joined_text().starts_with("git version"));
//! # Ok(())
//! # }
//! ```

mod arguments;
mod choices;
mod driver;
mod exchange;
mod options;
mod output;
mod paths;
mod ready;
mod stdin;

pub use driver::CommandDriver;
