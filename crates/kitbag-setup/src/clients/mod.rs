//! Agents' own config files: finding them, importing their servers, and adding Kitbag to them.

mod backup;
mod disk;
mod edit;
mod entry;
mod found;
mod import;
mod installation;
mod lifted;
mod places;
mod plan;
mod saved;
mod syntax;

pub use backup::{Backup, plain_backups};
pub use edit::ConfigEdit;
pub use entry::Entry;
pub use found::Found;
pub use import::Imported;
pub use installation::{InstallState, Installation};
pub use kitbag_import::clients::{Client, OwnEntry};
pub use places::Places;
pub use plan::{ImportPlan, Intent, Planned};
