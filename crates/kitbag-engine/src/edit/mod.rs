//! Changes to the catalog. Each is one revision, or nothing.
//!
//! An edit is planned against the newest revision and committed only if that is still the newest;
//! otherwise it is planned again. So edits from any number of processes take effect in one order, and
//! none is lost.

mod accounts;
mod apply;
mod binding;
mod connections;
mod discover;
mod draft;
mod leftovers;
mod loadouts;
mod login;
mod losses;
mod plan;
mod preview;
mod probe;
mod pruning;
mod refresh;
mod rename;
mod rollback;
mod sampling;
mod set;
mod trial;

pub use apply::MirrorOptions;
use kitbag_core::{Revision, SecretSlot, ToolId, Warning};
pub use login::LoginStep;
pub use losses::Loss;
pub use preview::{Edit, Item, ItemChange, Preview};
pub use refresh::Refreshed;

/// What an edit did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The newest revision after the edit.
    pub revision: Revision,
    /// Whether the edit made that revision. An edit that changes nothing makes none.
    pub changed: bool,
    /// What was repaired, left out or looks wrong.
    pub warnings: Vec<Warning>,
    /// The tools that it left disconnected.
    pub pending: Vec<PendingTool>,
}

/// A tool that waits to be connected.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingTool {
    /// The tool.
    pub tool: ToolId,
    /// The secrets that it lacks.
    pub missing: Vec<SecretSlot>,
    /// Whether a person has to log in.
    pub needs_login: bool,
}
