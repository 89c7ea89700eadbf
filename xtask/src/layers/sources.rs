//! Reads the product's source files, for the checks that the crate graph cannot make.

use std::{fs, path::Path};

use anyhow::{Context, Result};

/// A Rust file.
pub(super) struct Source {
    /// From the folder that was read, with `/` between its steps.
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
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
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
