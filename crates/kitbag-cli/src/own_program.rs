//! The path by which an agent's config starts Kitbag. It has to outlast an upgrade, and the clearing of a cache.
//!
//! npm keeps a package wherever suits it: in its cache, or under a version of Node. So a Kitbag that came from npm is copied into
//! the home, and each later one that is run brings that copy up to date.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use kitbag::{Error, ErrorCode, Result};

fn name() -> String {
    format!("kitbag{}", env::consts::EXE_SUFFIX)
}

fn from_npm() -> Option<PathBuf> {
    env::current_exe().ok().filter(|this| this.components().any(|step| step.as_os_str() == "node_modules"))
}

/// The copy in `home`, or this program by its link on `PATH` if it has one: a package manager's link outlives an upgrade.
pub(crate) fn path(home: &Path) -> Result<PathBuf> {
    if from_npm().is_some() {
        return Ok(home.join("bin").join(name()));
    }
    let this = env::current_exe().map_err(|error| {
        Error::new(ErrorCode::Io, format!("this program's path is unknown: {error}"))
            .with_hint("add an entry that runs `kitbag serve` by hand")
    })?;
    let (real, path) = (this.canonicalize().ok(), env::var_os("PATH").unwrap_or_default());
    let mut links =
        env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join(name()));
    Ok(links.find(|link| real.is_some() && link.canonicalize().ok() == real).unwrap_or(this))
}

/// Sees that [`path`] is there.
pub(crate) fn provide(home: &Path) -> Result<()> {
    let Some(this) = from_npm() else { return Ok(()) };
    let folder = home.join("bin");
    copy_unless_older(&this, &folder).map_err(|error| {
        Error::new(ErrorCode::Io, format!("Kitbag cannot be copied to {}: {error}", folder.display()))
            .with_hint("check that you may write there")
    })
}

/// Brings a copy that is there up to date.
pub(crate) fn follow_upgrade(home: &Path) -> Result<()> {
    if from_npm().is_some() && home.join("bin").exists() { provide(home) } else { Ok(()) }
}

fn copy_unless_older(this: &Path, folder: &Path) -> io::Result<()> {
    let numbers = |version: &str| {
        version.trim().split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u64>>()
    };
    let (copy, stamp, own) = (folder.join(name()), folder.join("version"), env!("CARGO_PKG_VERSION"));
    let copied = fs::read_to_string(&stamp).unwrap_or_default();
    if copy.exists() && (copied == own || numbers(&copied) > numbers(own)) {
        return Ok(());
    }
    let mut folders = fs::DirBuilder::new();
    // This can be what makes the home, which only its owner may read.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)?;
    let [fresh, old] =
        [format!("new-{}", std::process::id()), "old".to_owned()].map(|name| folder.join(name));
    fs::copy(this, &fresh)?;
    // Windows replaces no program while it runs, but lets one be moved away.
    if cfg!(windows) && copy.exists() {
        fs::rename(&copy, old)?;
    }
    fs::rename(fresh, copy)?;
    fs::write(stamp, own)
}
