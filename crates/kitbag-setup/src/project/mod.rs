//! A project's `kitbag.toml` and `kitbag.lock`.
//!
//! A [`Project`] is read into a [`Snapshot`], which the user [trusts](Trust) or not. Its [`Contents`] are
//! mirrored into a catalog of the project's own, and a [`LayeredStore`] shows that beside the user's.
//! [`Project::open`] does all of that.

mod contents;
mod credentials;
mod files;
mod layered;
mod layout;
mod lock;
mod open;
mod reach;
mod timeline;
mod trust;

pub use contents::Contents;
pub use files::{Project, Snapshot};
pub use layered::LayeredStore;
pub use lock::{LockReport, Mismatch};
pub use open::{OpenOptions, OpenProject};
pub use reach::{GrantedTools, VariableUse};
pub use timeline::Heads;
pub use trust::Trust;
