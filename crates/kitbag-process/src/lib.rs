//! Starts Kitbag's tool processes, and makes sure that they end.
//!
//! A [`Program`] says what to start. It runs without a shell, in a small environment. Its [`Child`] stands
//! for the whole tree of processes, which ends when the program exits, when the child is stopped or
//! dropped, and when this process ends in any way, `kill -9` included. If its definition has a
//! [`Sandbox`](kitbag_core::Sandbox), the tree is confined to it, or nothing is started. If it has a
//! [`RunOn`](kitbag_core::RunOn), all this holds for the program on that machine.
//!
//! ```
//! use kitbag_core::Process;
//! use kitbag_process::Program;
//! use tokio::io::AsyncReadExt;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (child, mut pipes) = Program::new(&Process::new("git", ["--version"])).spawn()?;
//! let mut version = String::new();
//! pipes.stdout.read_to_string(&mut version).await?;
//!
//! assert!(child.wait().await.is_success());
//! assert!(version.starts_with("git version"));
//! # Ok(())
//! # }
//! ```

#![allow(clippy::disallowed_methods, reason = "this crate is the one place that starts processes")]

mod browser;
mod child;
mod children;
mod code;
mod environment;
mod group;
mod lookup;
mod memory;
mod place;
mod printed;
mod program;
mod sandbox;
mod script;
mod start;
mod stderr;

pub use browser::open_browser;
pub use child::{Child, Exit, Pipes, Reader, Writer};
pub use children::Children;
pub use group::{raise_open_files_limit, spawn_detached};
pub use lookup::this_program;
pub use memory::memory_of_tree;
pub use printed::{Excerpt, Printed};
pub use program::Program;
pub use sandbox::confine_to_standard_streams;
