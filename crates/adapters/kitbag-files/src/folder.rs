//! All access to files goes through here: from the root's handle, one name at a time.
//!
//! The system is never asked to follow a link or a `..`. Both are worked out here, and each step opens
//! one name in a folder that is open already, so nothing can be swapped between a check and its use.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Component, Path, PathBuf},
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::{
    ambient_authority,
    fs::{Dir, File, Metadata, OpenOptions},
};
use kitbag_core::{Error, ErrorCode, Result};

use crate::{
    fault::{failed, invalid, shown},
    private::Private,
};

/// The most symbolic links that one path may go through, as on Linux.
const MAX_LINKS: usize = 40;
/// The deepest path allowed, since each folder on the way holds a file descriptor.
pub(crate) const MAX_DEPTH: usize = 64;

/// The root, opened for one call.
pub(crate) struct Folder {
    root: Dir,
    /// The root as its user wrote it.
    written: PathBuf,
    real: PathBuf,
    private: Private,
}

/// Where a path leads, with no link left in it.
pub(crate) struct Place<'a> {
    folder: &'a Folder,
    /// The folders along the path that exist, not counting the root.
    way: Vec<(OsString, Dir)>,
    /// The rest of the path: nothing, one entry that is not a folder, or names that do not exist.
    rest: Vec<OsString>,
}

/// One step of a path.
enum Step {
    Up,
    Into(OsString),
}

impl Folder {
    pub(crate) fn open(root: &Path, private: &[PathBuf]) -> Result<Self> {
        let unusable = |fault: &str| {
            Error::new(ErrorCode::StartFailed, format!("the folder `{}` {fault}", root.display()))
        };
        let explain = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => unusable("does not exist").with_hint("create it, or correct `root`"),
            io::ErrorKind::NotADirectory => unusable("is a file").with_hint("give the folder that holds it"),
            _ => unusable(&format!("cannot be opened: {error}")).with_hint("check its permissions"),
        };
        let real = root.canonicalize().map_err(explain)?;
        let dir = Dir::open_ambient_dir(&real, ambient_authority()).map_err(explain)?;
        let private = Private::find(private);
        if private.holds(&real) || private.is(&dir.dir_metadata().map_err(explain)?) {
            return Err(unusable("is among Kitbag's own files").with_hint("choose another folder"));
        }
        Ok(Self { root: dir, written: root.to_owned(), real, private })
    }

    /// Follows `given`, which starts at the root unless it is absolute.
    pub(crate) fn resolve(&self, given: &str) -> Result<Place<'_>> {
        let path = Path::new(given);
        let outside = || {
            let hint =
                format!("use a path within `{}`, through no link that leaves it", shown(&self.written));
            invalid(format!("`{}` leads outside the tool's folder", shown(path)), hint)
        };
        let mut place = Place { folder: self, way: Vec::new(), rest: Vec::new() };
        let mut steps = self.steps(path).ok_or_else(outside)?;
        let mut links = 0;
        while let Some(step) = steps.pop() {
            let Step::Into(name) = step else {
                if place.rest.pop().is_none() && place.way.pop().is_none() {
                    return Err(outside());
                }
                continue;
            };
            if place.way.len() + place.rest.len() > MAX_DEPTH {
                let message = format!("the path is more than {MAX_DEPTH} folders deep");
                return Err(invalid(message, "use a shorter one"));
            }
            if self.is_private(&place.path().join(&name)) {
                return Err(private(path));
            }
            let found = place.rest.is_empty().then(|| place.dir().symlink_metadata(&name));
            match found {
                Some(Ok(metadata)) if metadata.is_symlink() => {
                    links += 1;
                    if links > MAX_LINKS {
                        let message = format!("`{}` leads through too many links", shown(path));
                        return Err(invalid(message, "look for a link that leads to itself"));
                    }
                    let target =
                        place.dir().read_link_contents(&name).map_err(|error| failed(path, &error))?;
                    steps.extend(self.steps(&target).ok_or_else(outside)?);
                    if target.has_root() {
                        place.way.clear();
                    }
                }
                Some(Ok(metadata)) if metadata.is_dir() => {
                    let dir = self.enter(place.dir(), &name, path)?;
                    place.way.push((name, dir));
                }
                Some(Ok(_)) if !steps.is_empty() => {
                    let message = format!("`{}` is not a folder", shown(&place.path().join(name)));
                    return Err(invalid(message, "correct the path"));
                }
                Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(failed(path, &error));
                }
                _ => place.rest.push(name),
            }
        }
        Ok(place)
    }

    /// The steps of `path`, last first. An absolute one has to start with the root.
    fn steps(&self, path: &Path) -> Option<Vec<Step>> {
        let path = match path.has_root() {
            true => path.strip_prefix(&self.real).or_else(|_| path.strip_prefix(&self.written)).ok()?,
            false => path,
        };
        let steps = path.components().rev().filter(|step| *step != Component::CurDir);
        steps
            .map(|step| match step {
                Component::Normal(name) => Some(Step::Into(name.to_owned())),
                Component::ParentDir => Some(Step::Up),
                _ => None,
            })
            .collect()
    }

    /// Whether `path`, which starts at the root and holds no link, is private by its name.
    pub(crate) fn is_private(&self, path: &Path) -> bool {
        self.private.holds(&self.real.join(path))
    }

    /// Opens the folder `name` in `parent`. `path` is what errors call it.
    pub(crate) fn enter(&self, parent: &Dir, name: &OsStr, path: &Path) -> Result<Dir> {
        let dir = parent.open_dir_nofollow(name).map_err(|error| failed(path, &error))?;
        match self.private.is(&dir.dir_metadata().map_err(|error| failed(path, &error))?) {
            true => Err(private(path)),
            false => Ok(dir),
        }
    }

    /// Opens the regular file `name` in `parent`, for reading. `path` is what errors call it.
    pub(crate) fn open_file(&self, parent: &Dir, name: &OsStr, path: &Path) -> Result<(File, Metadata)> {
        let explain = |error| failed(path, &error);
        // Opening a device can have side effects, so check the type first. If a FIFO then replaces the file, the open
        // does not block, and the second check refuses it.
        self.check_file(&parent.symlink_metadata(name).map_err(explain)?, path)?;
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let file = parent.open_with(name, &options).map_err(explain)?;
        let metadata = file.metadata().map_err(explain)?;
        self.check_file(&metadata, path)?;
        Ok((file, metadata))
    }

    fn check_file(&self, metadata: &Metadata, path: &Path) -> Result<()> {
        if !metadata.is_file() {
            let message = format!("`{}` is not a regular file", shown(path));
            return Err(invalid(message, "pipes, sockets and devices are neither read nor written"));
        }
        if self.private.is(metadata) { Err(private(path)) } else { Ok(()) }
    }
}

impl Place<'_> {
    /// The path from the root.
    pub(crate) fn path(&self) -> PathBuf {
        self.way.iter().map(|(name, _)| name).chain(&self.rest).collect()
    }

    /// The last folder on the way that exists.
    pub(crate) fn dir(&self) -> &Dir {
        self.way.last().map_or(&self.folder.root, |(_, dir)| dir)
    }

    /// The folders on the way that exist, from the root on.
    pub(crate) fn dirs(&self) -> impl Iterator<Item = &Dir> {
        [&self.folder.root].into_iter().chain(self.way.iter().map(|(_, dir)| dir))
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.rest.is_empty()
    }

    /// Whether anything is there.
    pub(crate) fn exists(&self) -> bool {
        self.rest.first().is_none_or(|name| self.dir().symlink_metadata(name).is_ok())
    }

    /// Refuses anything but a folder.
    pub(crate) fn expect_folder(&self) -> Result<()> {
        match (self.is_folder(), self.exists()) {
            (true, _) => Ok(()),
            (_, true) => Err(invalid(
                format!("`{}` is not a folder", shown(&self.path())),
                "give the folder that holds it, or use `read`",
            )),
            (_, false) => Err(failed(&self.path(), &io::ErrorKind::NotFound.into())),
        }
    }

    /// Opens the regular file that is there, for reading.
    pub(crate) fn open_file(&self) -> Result<(File, Metadata)> {
        match &self.rest[..] {
            [] => Err(self.not_a_file()),
            [name] => self.folder.open_file(self.dir(), name, &self.path()),
            _ => Err(failed(&self.path(), &io::ErrorKind::NotFound.into())),
        }
    }

    /// Creates the folders that are missing on the way to a file, and gives its name in [`Self::dir`].
    pub(crate) fn create_parents(&mut self) -> Result<OsString> {
        let path = self.path();
        while self.rest.len() > 1 {
            let name = self.rest.remove(0);
            match self.dir().create_dir(&name) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(failed(&path, &error));
                }
                _ => {}
            }
            let dir = self.folder.enter(self.dir(), &name, &path)?;
            self.way.push((name, dir));
        }
        self.rest.first().cloned().ok_or_else(|| self.not_a_file())
    }

    fn not_a_file(&self) -> Error {
        invalid(format!("`{}` is a folder", shown(&self.path())), "give a file's path; `list` shows them")
    }
}

fn private(path: &Path) -> Error {
    invalid(
        format!("`{}` is among Kitbag's own files", shown(path)),
        "no tool can reach those; work elsewhere",
    )
}
