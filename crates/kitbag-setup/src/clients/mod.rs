//! Agents' own config files: finding them, importing their servers, and adding Kitbag to them.

mod aliases;
mod backup;
mod copies;
mod disk;
mod edit;
mod encoded_text;
mod entry;
mod file;
mod found;
mod import;
mod installation;
mod lifted;
mod moving;
mod needs;
mod places;
mod plan;
mod policy;
mod renaming;
mod rulebook;
mod sameness;
mod switched_off;
mod syntax;
mod withheld;

pub use backup::{Backup, plain_backups};
pub use edit::ConfigEdit;
pub use entry::Entry;
pub use found::Found;
pub use import::Imported;
pub use installation::{InstallState, Installation};
pub use kitbag_import::clients::{Client, Decision, OwnEntry};
pub use moving::{CarriedRule, Moved, Replace};
pub use needs::Needs;
pub use places::{Places, projects_around};
pub use plan::{ImportPlan, Intent, Planned};
pub use renaming::rules_lifted_by_rename;
