//! Turns a sandbox's paths into Landlock rules that leave the private paths out.
//!
//! A Landlock rule covers everything under its folder, and no other rule can exclude a part. So an ancestor of a
//! private path gets no rule, and each of its other entries gets its own.

use std::{
    collections::HashSet,
    fmt,
    fs::{self, Metadata, OpenOptions},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{self, Path},
};

use kitbag_core::{Error, ErrorCode, Result, Sandbox};
use landlock::{ABI, Access, AccessFs, BitFlags, PathBeneath, RulesetCreated, RulesetCreatedAttr};

use super::PrivatePaths;

/// What programs need in order to start. `/etc/resolv.conf` is often a link out of `/etc`.
#[rustfmt::skip]
const SYSTEM_READ: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/etc/resolv.conf", "/opt",
    "/nix/store", "/gnu/store",
    "/proc", "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage",
    "/dev/random", "/dev/urandom",
];
const SYSTEM_WRITE: &[&str] = &["/dev/null", "/dev/zero", "/dev/full"];

/// Adds a rule for everything that the process may touch. Any `~` in the paths of `sandbox` must already be expanded.
pub(super) fn allow(
    ruleset: &mut RulesetCreated,
    abi: ABI,
    sandbox: &Sandbox,
    program: &Path,
    private: PrivatePaths<'_>,
) -> Result<()> {
    let read = AccessFs::from_read(abi);
    let write = AccessFs::from_all(abi) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut rules = Rules { ruleset, abi, private: PrivateFiles::find(private)? };
    for (paths, access) in [(SYSTEM_READ, read), (SYSTEM_WRITE, write)] {
        for path in paths.iter().filter_map(|path| fs::canonicalize(path).ok()) {
            if !rules.private.contains(&path) {
                rules.grant(&path, access).map_err(|error| unusable(&path, error))?;
            }
        }
    }
    rules.grant_named(program, read)?;
    for (paths, access) in [(&sandbox.read, read), (&sandbox.write, write)] {
        paths.iter().try_for_each(|path| rules.grant_named(path, access))?;
    }
    Ok(())
}

/// The identity of a file. Paths cannot be compared instead: a rule attaches to the file, and links and mounts give one
/// file many paths.
#[derive(PartialEq, Eq, Hash)]
struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }
}

#[derive(Default)]
struct PrivateFiles {
    roots: HashSet<FileId>,
    except: Option<FileId>,
    /// The ancestors of each root, both as written and with links resolved. A process that could replace a link among
    /// them could point Kitbag at another home. A root that does not exist yet has its ancestors listed too.
    ancestors: HashSet<FileId>,
}

impl PrivateFiles {
    fn find(PrivatePaths { paths, except }: PrivatePaths<'_>) -> Result<Self> {
        let mut private = Self { except: except.and_then(FileId::at), ..Self::default() };
        for path in paths {
            let path = path::absolute(path).map_err(|error| unusable(path, error))?;
            private.roots.extend(FileId::at(&path));
            private.add_ancestors(&path, &mut HashSet::new());
        }
        Ok(private)
    }

    fn add_ancestors(&mut self, path: &Path, followed: &mut HashSet<FileId>) {
        for step in path.ancestors() {
            if let Ok(real) = step.canonicalize() {
                self.ancestors.extend(real.ancestors().filter_map(FileId::at));
            }
            if let (Ok(target), Ok(link)) = (step.read_link(), step.symlink_metadata())
                && followed.insert(FileId::of(&link))
            {
                self.add_ancestors(&step.with_file_name(target), followed);
            }
        }
    }

    /// Whether `real`, a path without links, is a root or lies under one.
    fn contains(&self, real: &Path) -> bool {
        let steps = real.ancestors().filter_map(FileId::at);
        steps.take_while(|id| Some(id) != self.except.as_ref()).any(|id| self.roots.contains(&id))
    }
}

struct Rules<'a> {
    ruleset: &'a mut RulesetCreated,
    abi: ABI,
    private: PrivateFiles,
}

impl Rules<'_> {
    /// Grants a path that the definition names, which has to exist and must not be private.
    fn grant_named(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Result<()> {
        let real = path.canonicalize().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                refusal(path, "does not exist").with_hint("create it, or take it out of `sandbox`")
            }
            _ => unusable(path, error),
        })?;
        if self.private.contains(&real) {
            return Err(refusal(path, "is among Kitbag's own files, which no sandboxed tool may read")
                .with_hint("keep what the tool needs in another folder"));
        }
        self.grant(&real, access).map_err(|error| unusable(path, error))
    }

    fn grant(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        // The check is made on the open file, so nothing can be swapped in between the check and the rule.
        let file = OpenOptions::new().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path)?;
        let metadata = file.metadata()?;
        let id = FileId::of(&metadata);
        // A link needs no rule: what counts is whether its target has one.
        if metadata.is_symlink() || self.private.roots.contains(&id) {
            return Ok(());
        }
        if self.private.ancestors.contains(&id) {
            return self.grant_entries(path, access);
        }
        let access = if metadata.is_dir() { access } else { access & AccessFs::from_file(self.abi) };
        self.ruleset.add_rule(PathBeneath::new(file, access)).map(drop).map_err(io::Error::other)
    }

    fn grant_entries(&mut self, folder: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            // An entry that has vanished or cannot be opened stays denied, which is safe.
            let _ = self.grant(&entry?.path(), access);
        }
        Ok(())
    }
}

fn unusable(path: &Path, error: io::Error) -> Error {
    refusal(path, format_args!("cannot be opened: {error}")).with_hint("check the path and its permissions")
}

fn refusal(path: &Path, fault: impl fmt::Display) -> Error {
    Error::new(ErrorCode::StartFailed, format!("the sandbox's path `{}` {fault}", path.display()))
}
