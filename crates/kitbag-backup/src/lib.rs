//! Kitbag's backup file, and the copying of one store into another.
//!
//! A [`Snapshot`] is all state and secrets of one moment. It comes from a store or from a [`Backup`], and goes into
//! another store or into a backup. State passes through in batches, and only the secrets are held all at once.

mod encryption;
mod file;
mod messages;
mod snapshot;

pub use file::Backup;
pub use snapshot::{Copied, Snapshot};
