//! Measures the memory that a tool's processes use.

use std::{fs, path::Path};

/// The bytes of memory used by the [`Child`](crate::Child) with this id and all its descendants. A shared page is
/// divided among the processes that map it. Returns `None` on any system but Linux.
pub fn memory_of_tree(id: u32) -> Option<u64> {
    let folders = fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path());
    let members = folders.filter(|folder| session_of(folder) == Some(id));
    members.filter_map(|folder| proportional_bytes(&folder)).reduce(|sum, more| sum + more)
}

/// The session id of the process with this `folder` in `/proc`. Each child leads a session of its own.
fn session_of(folder: &Path) -> Option<u32> {
    let stat = fs::read_to_string(folder.join("stat")).ok()?;
    // After the name come the state, the parent, the group and the session.
    stat.rsplit_once(')')?.1.split_whitespace().nth(3)?.parse().ok()
}

/// The proportional set size of the process with this `folder` in `/proc`.
fn proportional_bytes(folder: &Path) -> Option<u64> {
    let sums = fs::read_to_string(folder.join("smaps_rollup")).ok()?;
    let kilobytes = sums.lines().find_map(|line| line.strip_prefix("Pss:"))?.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? << 10)
}
