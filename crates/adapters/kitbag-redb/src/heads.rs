//! Caches each owner's head, so that most reads need no transaction, which takes file locks and ten times as long.
//!
//! The store counts its commits to catalogs. Before each commit, the writer puts the coming count in a small file
//! beside the store. So while that file holds the count at which the heads were read, no commit has begun since. A
//! writer that dies leaves a count that the store never reached, which only costs cache misses.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use kitbag_core::{OwnerId, Result, Revision};

use crate::create::private_file;

/// How long the cache is trusted at most, in case the small file has been deleted or the store upgraded.
const TRUSTED_FOR: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Heads(Mutex<Option<Cache>>);

struct Cache {
    notice: File,
    commits: u64,
    since: Instant,
    heads: HashMap<OwnerId, Revision>,
}

fn notice_path(store: &Path) -> PathBuf {
    store.with_added_extension("commits")
}

/// Says that commit number `commits` is about to be made. The caller holds the store's write lock.
pub(crate) fn give_notice(store: &Path, commits: u64) -> io::Result<()> {
    private_file().write(true).create(true).open(notice_path(store))?.write_all(&commits.to_le_bytes())
}

impl Cache {
    fn is_fresh(&self) -> bool {
        let mut noticed = [0; 8];
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(&self.notice, &mut noticed, 0);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(&self.notice, &mut noticed, 0);
        matches!(read, Ok(8)) && noticed == self.commits.to_le_bytes() && self.since.elapsed() < TRUSTED_FOR
    }
}

impl Heads {
    /// The owner's head. On a cache miss, `read` returns the head and the count of commits, from one transaction.
    pub(crate) fn get(
        &self,
        store: &Path,
        owner: &OwnerId,
        read: impl FnOnce() -> Result<(Revision, u64)>,
    ) -> Result<Revision> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|cache| !cache.is_fresh());
        if let Some(head) = slot.as_ref().and_then(|cache| cache.heads.get(owner)) {
            return Ok(*head);
        }
        let (head, commits) = read()?;
        if slot.as_ref().is_none_or(|cache| cache.commits != commits) {
            let notice = File::open(notice_path(store)).ok();
            *slot =
                notice.map(|notice| Cache { notice, commits, since: Instant::now(), heads: HashMap::new() });
        }
        if let Some(cache) = &mut *slot {
            cache.heads.insert(owner.clone(), head);
        }
        Ok(head)
    }
}
