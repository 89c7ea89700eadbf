//! What a tool's processes cost.

use std::{fs, path::Path};

/// The bytes of memory of the [`Child`](crate::Child) with this id and of all that it has started, each shared page
/// divided among its users. It is known only on Linux.
pub fn memory_of_tree(id: u32) -> Option<u64> {
    let is_member = |folder: &Path| {
        let stat = fs::read_to_string(folder.join("stat")).ok()?;
        // After the name come the state, the parent, the group and the session.
        (stat.rsplit_once(')')?.1.split_whitespace().nth(3)?.parse() == Ok(id)).then_some(())
    };
    let bytes = |folder: &Path| {
        let sums = fs::read_to_string(folder.join("smaps_rollup")).ok()?;
        let line = sums.lines().find_map(|line| line.strip_prefix("Pss:"))?;
        Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    };
    let folders = fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path());
    folders
        .filter_map(|folder| is_member(&folder).and_then(|()| bytes(&folder)))
        .reduce(|sum, more| sum + more)
}
