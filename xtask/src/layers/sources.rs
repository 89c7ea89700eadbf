//! Reads the product's source files, for the checks that the crate graph cannot make.

use std::fs;

use anyhow::{Context, Result};

use crate::programs;

/// A Rust file.
pub(super) struct Source {
    /// The path from the folder that was read, with `/` as its separator.
    pub(super) path: String,
    pub(super) text: String,
}

impl Source {
    /// The lines that are not comments, each with its number.
    pub(super) fn code(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines()).filter(|(_, line)| !line.trim_start().starts_with("//"))
    }
}

/// Every Rust file under a folder of the workspace.
pub(super) fn under(folder: &str) -> Result<Vec<Source>> {
    let root = programs::root().join(folder);
    let (mut folders, mut sources) = (vec![root.clone()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))? {
            let path = entry?.path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let text = fs::read_to_string(&path)?;
                let path = path.strip_prefix(&root)?.to_string_lossy().replace('\\', "/");
                sources.push(Source { path, text });
            }
        }
    }
    Ok(sources)
}
