//! Kitbag's state in a redb file that many processes share.
//!
//! Reading waits for no other process's write, and sees its commit at once. A commit is whole and durable,
//! even if the process is killed. The file says which format it has, and a newer one is refused untouched.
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

mod catalog;
mod create;
mod fault;
mod file;
mod format;
mod heads;
mod import;
mod journals;
mod lifetimes;
mod presence;
mod records;
mod snapshot;
mod store;

pub use import::RedbImport;
pub use snapshot::RedbSnapshot;
pub use store::RedbStore;
