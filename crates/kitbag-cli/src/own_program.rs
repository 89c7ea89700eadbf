//! The path that an agent's config uses to start Kitbag. It has to survive upgrades and cleared caches.
//!
//! npm may keep a package in its cache, or under one version of Node. So a Kitbag from npm copies itself into the home, and
//! each later version updates that copy when it runs.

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

/// For npm, the copy in `home`. Otherwise this program, preferably by its link on `PATH`, since a package manager's link
/// survives an upgrade.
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

/// Makes sure that the program at [`path`] exists.
pub(crate) fn provide(home: &Path) -> Result<()> {
    let Some(this) = from_npm() else { return Ok(()) };
    let folder = home.join("bin");
    copy_unless_older(&this, &folder).map_err(|error| {
        Error::new(ErrorCode::Io, format!("Kitbag cannot be copied to {}: {error}", folder.display()))
            .with_hint("check that you may write there")
    })
}

/// Updates the copy in `home`, if there is one.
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
    // This may create the home folder, which only its owner may read.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)?;
    let [fresh, old] =
        [format!("new-{}", std::process::id()), "old".to_owned()].map(|name| folder.join(name));
    fs::copy(this, &fresh)?;
    // Windows cannot overwrite a running program, but can rename it.
    if cfg!(windows) && copy.exists() {
        fs::rename(&copy, old)?;
    }
    fs::rename(fresh, copy)?;
    fs::write(stamp, own)
}
