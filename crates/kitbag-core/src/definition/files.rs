//! A folder that Kitbag's built-in file tools work in.

use std::path::{Path, PathBuf};

use super::{Sandbox, process::join};
use crate::{Error, Result};

/// A folder whose files are read, searched and changed by Kitbag itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FilesSource {
    /// The folder. A leading `~` stands for the user's home folder.
    pub root: PathBuf,
    /// Whether the actions that change files are left out.
    pub read_only: bool,
    /// Whether there is an action that runs shell commands, which only `sandbox` confines.
    pub shell: bool,
    /// What the shell may touch beside the folder.
    pub sandbox: Option<Sandbox>,
}

impl FilesSource {
    /// A folder that can be read and changed, without a shell.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), read_only: false, shell: false, sandbox: None }
    }

    pub(super) fn anchor(&mut self, base: &Path) {
        // An empty root is left for `check` to refuse.
        if !self.root.starts_with("~") && !self.root.as_os_str().is_empty() {
            self.root = join(base, &self.root);
        }
        self.sandbox.iter_mut().for_each(|sandbox| sandbox.anchor(base));
    }

    pub(super) fn check(&self) -> Result<()> {
        let (key, message, hint) = if self.root.as_os_str().is_empty() {
            ("root", "`root` names no folder", "give a folder's path")
        } else if self.sandbox.is_some() && !self.shell {
            ("sandbox", "`sandbox` confines the shell, and this source has none", "remove it")
        } else if self.read_only && self.shell && self.sandbox.is_none() {
            (
                "shell",
                "a shell without a sandbox could change a read-only folder",
                "leave one of the two out, or add `sandbox` in a toolbox file",
            )
        } else {
            return Ok(());
        };
        Err(Error::definition(message, hint).under(key))
    }
}
