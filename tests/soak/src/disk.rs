//! A small file system for the home, which only the soak and its children see.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

use anyhow::{Context, Result, bail, ensure};

/// Set for the soak that runs inside the namespace.
const IS_INSIDE: &str = "KITBAG_SOAK_HAS_MOUNTS";

/// Runs the soak again where it may mount without being root, unless this is that run.
pub(crate) fn run_with_own_mounts() -> Result<Option<ExitStatus>> {
    if std::env::var_os(IS_INSIDE).is_some() {
        return Ok(None);
    }
    let mut again = Command::new("unshare");
    again
        .args(["--map-root-user", "--mount"])
        .arg(std::env::current_exe()?)
        .args(std::env::args_os().skip(1));
    again.env(IS_INSIDE, "1").status().map(Some).context("a small disk needs `unshare`")
}

/// The small file system. It is unmounted when this is dropped.
pub(crate) struct Disk(PathBuf);

impl Disk {
    pub(crate) fn mount(folder: PathBuf) -> Result<Self> {
        fs::create_dir(&folder)?;
        let mut mount = Command::new("mount");
        let status = mount.args(["-t", "tmpfs", "-o", "size=256m,mode=700", "soak"]).arg(&folder).status()?;
        ensure!(status.success(), "the small disk cannot be mounted");
        Ok(Self(folder))
    }

    /// Leaves no free space during `work`, apart from what Kitbag itself frees.
    pub(crate) fn while_full<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let ballast = self.0.join("ballast");
        let outcome = match io::copy(&mut io::repeat(0), &mut File::create(&ballast)?) {
            Err(error) if error.kind() == ErrorKind::StorageFull => work(),
            other => bail!("the disk did not fill: {other:?}"),
        };
        fs::remove_file(ballast)?;
        outcome
    }

    /// Copies the disk's files to `folder`, since they would vanish with the mount namespace.
    pub(crate) fn copy_to(&self, folder: &Path) {
        let _ = Command::new("cp").arg("-a").arg(&self.0).arg(folder).status();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
