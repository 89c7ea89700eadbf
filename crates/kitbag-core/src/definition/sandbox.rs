//! What a confined process may touch.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{is_default, process::join};

/// What a process may touch beyond the system's own programs and libraries. Where this cannot be
/// enforced, the process is not started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Sandbox {
    /// Files and folders that the process may read and execute.
    #[serde(skip_serializing_if = "is_default")]
    pub read: Vec<PathBuf>,
    /// Files and folders that the process may also change.
    #[serde(skip_serializing_if = "is_default")]
    pub write: Vec<PathBuf>,
    /// Whether the process may open and accept TCP connections.
    #[serde(skip_serializing_if = "is_default")]
    pub tcp: bool,
}

impl Sandbox {
    pub(super) fn anchor(&mut self, base: &Path) {
        let paths = self.read.iter_mut().chain(&mut self.write);
        paths.filter(|path| !path.starts_with("~")).for_each(|path| *path = join(base, path));
    }
}
