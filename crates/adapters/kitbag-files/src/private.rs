//! Kitbag's own files and folders, which stay out of reach even if they are under the root.

use std::path::{self, Path, PathBuf};

use cap_fs_ext::MetadataExt;
use cap_std::{
    ambient_authority,
    fs::{Dir, Metadata},
};

/// Each private file is recognised by its path, since it may not exist yet. It is also recognised by its device and
/// inode, since mounts and case-insensitive file systems give it other paths.
pub(crate) struct Private {
    paths: Vec<PathBuf>,
    identities: Vec<(u64, u64)>,
}

impl Private {
    pub(crate) fn find(paths: &[PathBuf]) -> Self {
        let paths: Vec<_> = paths.iter().map(|path| without_links(path)).collect();
        let identify = |path: &PathBuf| {
            let parent = Dir::open_ambient_dir(path.parent()?, ambient_authority()).ok()?;
            parent.metadata(path.file_name()?).ok().as_ref().map(identity)
        };
        Self { identities: paths.iter().filter_map(identify).collect(), paths }
    }

    /// Whether `real`, an absolute path without links, is a private path or lies under one.
    pub(crate) fn holds(&self, real: &Path) -> bool {
        self.paths.iter().any(|path| real.starts_with(path))
    }

    /// Whether this is the metadata of a private file or folder.
    pub(crate) fn is(&self, metadata: &Metadata) -> bool {
        self.identities.contains(&identity(metadata))
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Resolves as much of `path` as exists.
fn without_links(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.clone())
}
