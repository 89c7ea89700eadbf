//! Turns a sandbox's paths into Landlock rules that leave the private paths out.
//!
//! A rule covers all that lies under its folder, and none can take a part away. So a folder on the way to
//! a private path gets no rule, and its other entries each get one.

use std::{
    collections::HashSet,
    env, fmt,
    fs::{self, Metadata, OpenOptions},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{self, Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Result, Sandbox};
use landlock::{ABI, Access, AccessFs, BitFlags, PathBeneath, RulesetCreated, RulesetCreatedAttr};

use super::Hidden;

/// What programs need in order to start. `/etc/resolv.conf` is often a link out of `/etc`.
#[rustfmt::skip]
const SYSTEM_READ: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/etc/resolv.conf", "/opt",
    "/nix/store", "/gnu/store",
    "/proc", "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage",
    "/dev/random", "/dev/urandom",
];
const SYSTEM_WRITE: &[&str] = &["/dev/null", "/dev/zero", "/dev/full"];

/// Adds a rule for all that the process may touch.
pub(super) fn allow(
    ruleset: &mut RulesetCreated,
    abi: ABI,
    sandbox: &Sandbox,
    program: &Path,
    private: Hidden<'_>,
) -> Result<()> {
    let read = AccessFs::from_read(abi);
    let write = AccessFs::from_all(abi) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut rules = Rules { ruleset, abi, private: Private::find(private)? };
    for (paths, access) in [(SYSTEM_READ, read), (SYSTEM_WRITE, write)] {
        for path in paths.iter().filter_map(|path| fs::canonicalize(path).ok()) {
            if !rules.private.holds(&path) {
                rules.grant(&path, access).map_err(|error| unusable(&path, error))?;
            }
        }
    }
    rules.grant_named(program, read)?;
    for (paths, access) in [(&sandbox.read, read), (&sandbox.write, write)] {
        paths.iter().try_for_each(|path| rules.grant_named(&expand(path)?, access))?;
    }
    Ok(())
}

/// A rule belongs to a file and not to a name, and links and mounts give a file many names.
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
struct Private {
    roots: HashSet<FileId>,
    except: Option<FileId>,
    /// The folders on the way to a root, as written and as resolved: a process that could replace a link
    /// on that way could give Kitbag another home. A root that does not exist yet has them too.
    above: HashSet<FileId>,
}

impl Private {
    fn find(Hidden { paths, except }: Hidden<'_>) -> Result<Self> {
        let mut private = Self { except: except.and_then(FileId::at), ..Self::default() };
        for path in paths {
            let path = path::absolute(path).map_err(|error| unusable(path, error))?;
            private.roots.extend(FileId::at(&path));
            private.mark_way(&path, &mut HashSet::new());
        }
        Ok(private)
    }

    fn mark_way(&mut self, path: &Path, followed: &mut HashSet<FileId>) {
        for step in path.ancestors() {
            if let Ok(real) = step.canonicalize() {
                self.above.extend(real.ancestors().filter_map(FileId::at));
            }
            if let (Ok(target), Ok(link)) = (step.read_link(), step.symlink_metadata())
                && followed.insert(FileId::of(&link))
            {
                self.mark_way(&step.with_file_name(target), followed);
            }
        }
    }

    /// Whether `real`, a path without links, is a root or lies under one.
    fn holds(&self, real: &Path) -> bool {
        let steps = real.ancestors().filter_map(FileId::at);
        steps.take_while(|id| Some(id) != self.except.as_ref()).any(|id| self.roots.contains(&id))
    }
}

struct Rules<'a> {
    ruleset: &'a mut RulesetCreated,
    abi: ABI,
    private: Private,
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
        if self.private.holds(&real) {
            return Err(refusal(path, "is among Kitbag's own files, which no sandboxed tool may read")
                .with_hint("keep what the tool needs in another folder"));
        }
        self.grant(&real, access).map_err(|error| unusable(path, error))
    }

    fn grant(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        // What is checked is the open file, so nothing can be swapped in between the check and the rule.
        let file = OpenOptions::new().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path)?;
        let metadata = file.metadata()?;
        let id = FileId::of(&metadata);
        // A link needs no rule: what counts is whether its target has one.
        if metadata.is_symlink() || self.private.roots.contains(&id) {
            return Ok(());
        }
        if self.private.above.contains(&id) {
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

fn expand(path: &Path) -> Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path.to_owned()) };
    env::home_dir().map(|home| home.join(rest)).ok_or_else(|| {
        refusal(path, "starts with `~`, and this user has no home").with_hint("write the path in full")
    })
}

fn unusable(path: &Path, error: io::Error) -> Error {
    refusal(path, format_args!("cannot be opened: {error}")).with_hint("check the path and its permissions")
}

fn refusal(path: &Path, fault: impl fmt::Display) -> Error {
    Error::new(ErrorCode::StartFailed, format!("the sandbox's path `{}` {fault}", path.display()))
}
