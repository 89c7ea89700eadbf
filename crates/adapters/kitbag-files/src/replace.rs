//! Replaces a file's content atomically.

use std::{
    hash::{BuildHasher, RandomState},
    io::{self, Write},
};

use cap_std::fs::{File, Metadata, OpenOptions};
use kitbag_core::Result;

use crate::{
    fault::{failed, invalid, shown},
    folder::Place,
    job::Job,
};

/// Writes `content` beside the file at `place`, and renames it. `old` is the file that is there now.
pub(crate) fn replace(job: &Job, mut place: Place<'_>, old: Option<&Metadata>, content: &[u8]) -> Result<()> {
    let path = place.path();
    let explain = |error| failed(&path, &error);
    // A rename would succeed on a read-only file, so check that here.
    if old.is_some_and(|old| old.permissions().readonly()) {
        return Err(invalid(format!("`{}` is read-only", shown(&path)), "ask the user to make it writable"));
    }
    job.cancellation.check()?;
    let name = place.create_parents()?;
    let dir = place.dir();
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    if old.is_some() {
        // Create the new file as private, so that users who cannot read the old one cannot open it before its mode is
        // set.
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        if let Err(error) = dir.open_with(&name, &for_writing()) {
            return Err(explain(error));
        }
    }
    let temporary = format!(".kitbag-{:016x}.tmp", RandomState::new().hash_one(&name));
    let file = dir.open_with(&temporary, options.write(true).create_new(true)).map_err(explain)?;
    let outcome = (fill(file, old, content).map_err(explain))
        .and_then(|()| job.cancellation.check())
        .and_then(|()| dir.rename(&temporary, dir, &name).map_err(explain));
    if outcome.is_err() {
        let _ = dir.remove_file(&temporary);
    }
    outcome
}

/// Options that open a file only to learn whether this user may write to it.
#[cfg(unix)]
fn for_writing() -> OpenOptions {
    use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
    let mut options = OpenOptions::new();
    options.write(true).follow(FollowSymlinks::No).nonblock(true);
    options
}

fn fill(mut file: File, old: Option<&Metadata>, content: &[u8]) -> io::Result<()> {
    file.write_all(content)?;
    if let Some(old) = old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::fchown;

            use cap_std::fs::MetadataExt;
            // Only root can change a file's owner, so fall back to the group, which any member of that group can set.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(&file, None, Some(old.gid())));
        }
        file.set_permissions(old.permissions())?;
    }
    file.sync_all()
}
