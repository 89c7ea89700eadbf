//! The processes that the soak has started, as Linux's `/proc` shows them.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Result, ensure};

use crate::{PATIENCE, eventually};

const WRITE_LOCK: &str = "state.redb.writer";

/// A process. Its start time tells it from a later one with the same id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Process {
    id: u32,
    start: u64,
}

impl Process {
    pub(crate) fn of(id: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
        Some(Self { id, start: fields.nth(18)?.parse().ok()? })
    }

    fn is_running(self) -> bool {
        Self::of(self.id) == Some(self)
    }

    pub(crate) fn command_line(self) -> String {
        fs::read_to_string(format!("/proc/{}/cmdline", self.id)).unwrap_or_default().replace('\0', " ")
    }

    /// Whether it is inside a write of the store's file.
    pub(crate) fn has_write_lock(self) -> bool {
        let entries = fs::read_dir(format!("/proc/{}/fd", self.id)).into_iter().flatten().flatten();
        let is_it = |path: PathBuf| path.ends_with(WRITE_LOCK);
        entries.filter(|entry| fs::read_link(entry.path()).is_ok_and(is_it)).any(|entry| {
            let info = format!("/proc/{}/fdinfo/{}", self.id, entry.file_name().display());
            fs::read_to_string(info).is_ok_and(|info| info.contains("lock:"))
        })
    }

    pub(crate) fn is_stopped(self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id)).unwrap_or_default();
        stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('T'))
    }

    /// Stops the process as soon as `is_time` holds, unless it ends first. The shell that sends the signal is started
    /// ahead, since starting it takes longer than a write does.
    pub(crate) fn stop_when(self, is_time: impl Fn(Self) -> bool) -> Result<()> {
        let mut kill = Command::new("sh");
        kill.args(["-c", r#"read -r _ && kill -s STOP "$0""#, &self.id.to_string()]).stderr(Stdio::null());
        let mut kill = kill.stdin(Stdio::piped()).spawn()?;
        let began = Instant::now();
        while self.is_running() && began.elapsed() < PATIENCE && !is_time(self) {
            std::thread::yield_now();
        }
        if let Some(mut input) = kill.stdin.take().filter(|_| self.is_running()) {
            input.write_all(b"\n")?;
        }
        kill.wait()?;
        eventually(|| Ok(self.is_stopped() || !self.is_running())).map(drop)
    }

    /// Sends a signal, and returns whether the process was there to get it.
    pub(crate) fn signal(self, name: &str) -> Result<bool> {
        let mut kill = Command::new("sh");
        kill.args(["-c", r#"kill -s "$0" "$1""#, name, &self.id.to_string()]).stderr(Stdio::null());
        Ok(self.is_running() && kill.status()?.success())
    }
}

/// The ids of a process's children, their children and so on, zombies included.
pub(crate) fn descendants(id: u32) -> Vec<u32> {
    let parent = |id: u32| {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse::<u32>().ok()
    };
    let parents: Vec<_> = ids().filter_map(|id| Some((id, parent(id)?))).collect();
    let mut found = vec![id];
    let mut next = 0;
    while let Some(&current) = found.get(next) {
        found.extend(parents.iter().filter(|(_, parent)| *parent == current).map(|(child, _)| child));
        next += 1;
    }
    found.split_off(1)
}

fn ids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// The processes that were seen below this one, and the orphans that still work in the scratch folder.
pub(crate) struct Family {
    folder: PathBuf,
    members: BTreeSet<Process>,
    /// What ran before any Kitbag did, such as the keeper of a database.
    earlier: Vec<u32>,
}

impl Family {
    pub(crate) fn of(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), members: BTreeSet::new(), earlier: descendants(std::process::id()) }
    }

    pub(crate) fn observe(&mut self) {
        self.members.retain(|member| member.is_running());
        let later = descendants(std::process::id()).into_iter().filter(|id| !self.earlier.contains(id));
        self.members.extend(later.filter_map(Process::of));
    }

    pub(crate) fn wait_until_gone(mut self) -> Result<()> {
        let works_here =
            |id: &u32| fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|it| it == self.folder);
        self.members.extend(ids().filter(works_here).filter_map(Process::of));
        eventually(|| Ok(!self.members.iter().any(|member| member.is_running())))?;
        self.observe();
        let left: Vec<_> =
            self.members.iter().map(|it| format!("{} `{}`", it.id, it.command_line())).collect();
        ensure!(left.is_empty(), "these processes are left: {}", left.join(", "));
        Ok(())
    }
}
