//! Reading a whole store out, and filling another with it: what backups and moves between stores are made of.

use async_trait::async_trait;
use kitbag_core::{JsonText, OwnerId, Result};

use crate::Commit;

/// An export ends a batch of records once it has this many bytes, so that memory does not grow with the store.
pub const BATCH_BYTES: usize = 1 << 20;

/// One part of a store's contents.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Part {
    /// An owner's next revision. The first holds the whole catalog, and is later than 1 if earlier ones were pruned.
    Revision { owner: OwnerId, commit: Commit },
    /// Some records of one shelf, with their keys. The entries of journals are records of
    /// [`JournalId::SHELF`](crate::JournalId::SHELF), however the store keeps them.
    Records { owner: OwnerId, shelf: String, records: Vec<(String, JsonText)> },
    /// The last `number` that [`Write::Append`](crate::Write::Append) used on a shelf.
    Appended { owner: OwnerId, shelf: String, number: u64 },
}

/// Everything that a store held at one moment, for all owners. Later writes do not show in it.
#[async_trait]
pub trait Export: Send {
    /// The next part, or `None` after the last. Each owner's revisions come in order.
    async fn next(&mut self) -> Result<Option<Part>>;
}

/// A transaction that fills a store. Each store has its own way to commit it, and dropping it changes nothing.
#[async_trait]
pub trait Import: Send {
    /// Adds a part. After an error, the import can only be dropped.
    async fn add(&mut self, part: Part) -> Result<()>;
}

/// What an import does if the store already holds something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// The import fails with `ErrorCode::Conflict`.
    Refuse,
    /// The import replaces all that the store holds. Handles that were in use before then refuse further work, since
    /// what their processes remember of the store is no longer true.
    Replace,
}
