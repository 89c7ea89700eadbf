//! Kitbag's state in a redb file that many processes share.
//!
//! Reading waits for no other process's write, and sees its commit at once. A commit is whole and durable,
//! even if the process is killed. The file says which format it has, and a newer one is refused untouched.
//! Each row has a checksum, and the newest catalogs are copied beside the file, to [recover](RedbStore::recover) from.
//!
//! ```
//! use kitbag_core::{OwnerId, Revision};
//! use kitbag_ports::{CatalogStore, Commit};
//! use kitbag_redb::RedbStore;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! let path = home.path().join("state.redb");
//! let (writer, reader) = (RedbStore::open(&path)?, RedbStore::open(&path)?);
//!
//! writer.commit(&OwnerId::local(), Commit::new(Revision(0), "begin", Vec::new())).await?;
//! assert_eq!(reader.head(&OwnerId::local()).await?, Revision(1));
//! # Ok(())
//! # }
//! ```

mod backend;
mod catalog;
mod check;
mod checksum;
mod copy;
mod create;
mod fault;
mod file;
mod format;
mod heads;
mod import;
mod journals;
mod lifetimes;
mod overlay;
mod presence;
mod prune;
mod queue;
mod records;
mod recover;
mod snapshot;
mod store;
mod upgrade;
mod write_lock;

pub use import::RedbImport;
pub use kitbag_copy::Recovered;
pub use snapshot::RedbSnapshot;
pub use store::RedbStore;
pub use write_lock::{between_writes, hurry_writes};
