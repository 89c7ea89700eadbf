//! Kitbag's built-in file tools, confined to one folder: `read`, `write`, `edit`, `list`, `glob` and `grep`,
//! and on request a `shell`, which only a sandbox confines.
//!
//! ```
//! use kitbag_core::{FilesSource, Tool, ToolDefinition};
//! use kitbag_files::FilesDriver;
//! use kitbag_ports::{Call, Launch, ToolDriver};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let notes = ToolDefinition::new("notes".parse()?, FilesSource::new(folder.path()));
//! let running = FilesDriver::new().start(Launch::new(Tool::new(notes.clone(), None)?.into())).await?;
//! let notes = Tool::new(notes, running.discover().await?.capture.map(Into::into))?;
//!
//! let input = serde_json::json!({ "path": "plan.md", "content": "Pack." }).try_into()?;
//! running.call(Call::new(notes.action("write").ok_or("no such action")?.clone(), input)).await?;
//! assert_eq!(std::fs::read_to_string(folder.path().join("plan.md"))?, "Pack.");
//! # Ok(())
//! # }
//! ```

mod actions;
mod driver;
mod fault;
mod folder;
mod job;
mod page;
mod private;
mod replace;
mod shell;
mod text;
mod turn;
mod walk;

pub use driver::FilesDriver;
