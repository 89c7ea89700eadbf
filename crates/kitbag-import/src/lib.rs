//! Turns text into Kitbag's definitions, and back. It does no I/O: the caller brings the bytes.
//!
//! JSON with comments, YAML and TOML are read into the same tree, so they take the same keys and give
//! the same errors, each with its file, line and path.
//!
//! ```
//! use kitbag_core::Limits;
//! use kitbag_import::{Format, read_toolbox, write_toolbox};
//!
//! let yaml = "
//! tools:
//!   - id: git
//!     source: { type: cli, command: git }
//!     actions:
//!       - { name: log, target: { args: [log, -n, 10] } }
//! ";
//! let document = read_toolbox("kitbag.yaml", yaml.as_bytes(), None, &Limits::default())?;
//! assert!(write_toolbox(&document.file, Format::Toml)?.contains(r#"args = ["log", "-n", "10"]"#));
//!
//! let slip = yaml.replace("command", "comand");
//! let error = read_toolbox("kitbag.yaml", slip.as_bytes(), None, &Limits::default()).unwrap_err();
//! assert_eq!(error.to_string(), "kitbag.yaml, line 4, tools[0].source.comand: unknown key `comand`");
//! assert_eq!(error.hint(), Some("did you mean `command`?"));
//! # Ok::<(), kitbag_core::Error>(())
//! ```

#[doc(hidden)]
pub mod clients;
mod document;
mod encoding;
mod errors;
mod format;
pub mod graphql;
mod imported;
mod lock;
pub mod openapi;
pub mod registry;
mod toolbox;

pub use encoding::decode_text;
pub use format::Format;
pub use imported::{Imported, Skipped};
pub use lock::{LockedTool, LockedTools, read_lock, write_lock};
pub use toolbox::{ToolboxDocument, read_toolbox, write_toolbox};
