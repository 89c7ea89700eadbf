//! Stores for a host that runs as one process and keeps nothing. Clones share their contents.

mod catalog;
mod records;
mod secrets;

use std::sync::Arc;

pub use secrets::Secrets;
use tokio::sync::Mutex;

/// A `StateStore`, by being a `CatalogStore` and a `RecordStore`.
#[derive(Clone, Default)]
pub struct State {
    journals: Arc<Mutex<catalog::Journals>>,
    table: Arc<Mutex<records::Table>>,
    present: Arc<Mutex<records::Present>>,
}
