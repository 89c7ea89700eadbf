//! The folder that holds all of one user's state.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use kitbag_core::Result;
use kitbag_engine::ToolboxBuilder;
use kitbag_redb::RedbStore;

/// A folder of state, which any number of processes may use at once.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
}

impl Home {
    /// The home in `folder`. It is created, for its owner alone, when it is first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// A toolbox on this home, wired as [`builder`](crate::builder) does.
    pub fn builder(&self) -> Result<ToolboxBuilder> {
        Ok(crate::builder(Arc::new(RedbStore::open(self.folder.join("state.redb"))?)))
    }
}
