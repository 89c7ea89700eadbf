//! Finds and edits agents' configs, and projects' toolbox files.
//!
//! [`clients`] imports an agent's servers and adds Kitbag to its config. [`project`] reads, trusts and
//! locks a project's `kitbag.toml`.
//!
//! ```
//! use kitbag_setup::clients::{Client, Entry, Places};
//!
//! let places = Places::new("/home/me", "/home/me/project", []);
//! assert!(places.user_file(Client::Cursor).ends_with(".cursor/mcp.json"));
//!
//! let entry = Entry::new("/usr/local/bin/kitbag", vec!["serve".to_owned()]);
//! assert!(entry.to_config(Client::Codex)?.contains("[mcp_servers.kitbag]"));
//! # Ok::<(), kitbag_core::Error>(())
//! ```

pub mod clients;
mod files;
pub mod project;
