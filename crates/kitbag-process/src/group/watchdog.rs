//! One small process that kills every tool's group when this process ends, however it ends.
//!
//! The watchdog reads a pipe that only this process can write to, so the end of its input means that this process has
//! ended. The watchdog is a shell, because a library can neither run its host's binary again nor stay in a fork that
//! holds the host's memory. Its script is constant, and reads nothing but numbers.

use std::{
    collections::BTreeMap,
    io::{self, PipeReader, PipeWriter, Write},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use super::sys;
use crate::start::{Start, Started};

/// `TICKET GROUP` adds a group, and `TICKET` alone takes it away. Groups are taken away in batches, since each
/// sweep copies the whole list, which can have thousands.
const SCRIPT: &str = r#"trap '' HUP INT TERM
watched= ended=
sweep() {
  kept=
  for entry in $watched; do
    case "$ended " in *" ${entry%:*} "*) ;; *) kept="$kept $entry" ;; esac
  done
  watched=$kept ended=
}
while read -r ticket group; do
  if [ -n "$group" ]; then
    watched="$watched $ticket:$group"
  else
    ended="$ended $ticket"
    [ ${#ended} -lt 500 ] || sweep
  fi
done
sweep
for entry in $watched; do kill -9 "-${entry#*:}"; done"#;

/// Keeps a watchdog that dies at once from being restarted in a tight loop.
const RESTART_INTERVAL: Duration = Duration::from_millis(100);

static STATE: Mutex<State> = Mutex::new(State { channel: None, groups: BTreeMap::new(), last_ticket: 0 });

/// Identifies a watched group. A process id would not do, since a failed start does not return one.
pub(super) struct Ticket(u64);

struct State {
    channel: Option<Channel>,
    /// The watched groups by ticket, kept so that a replacement watchdog can be told of them.
    groups: BTreeMap<u64, u32>,
    last_ticket: u64,
}

/// The pipe to the current watchdog.
struct Channel {
    writer: Arc<PipeWriter>,
    /// Held so that writing to a watchdog that has just died raises no SIGPIPE.
    _reader: PipeReader,
}

/// Starts the leader of a new group.
///
/// The new process registers itself with the watchdog before its program starts, and holds the pipe open until then. So
/// there is no moment at which it runs unwatched.
pub(super) fn spawn(mut start: Start) -> io::Result<(Started, Ticket)> {
    let mut state = lock();
    let pipe = state.pipe().map_err(|error| {
        io::Error::other(format!("the watchdog that ends tools with Kitbag needs /bin/sh: {error}"))
    })?;
    state.last_ticket += 1;
    let ticket = state.last_ticket;
    // A start takes milliseconds, and the lock is also taken by threads that must not wait.
    drop(state);
    start.before_exec.extend([sys::isolate(), sys::announce(ticket, pipe.clone())]);
    start.before_exec.extend(sys::restore_open_files());
    let leader = start.spawn().inspect_err(|_| lock().forget(ticket))?;
    let id = leader.id;
    let mut state = lock();
    state.groups.insert(ticket, id);
    // If the watchdog was replaced meanwhile, the replacement does not know of this group yet.
    if let Some(newer) = state.pipe().ok().filter(|newest| !Arc::ptr_eq(newest, &pipe)) {
        let _ = (&*newer).write_all(format!("{ticket} {id}\n").as_bytes());
    }
    Ok((leader, Ticket(ticket)))
}

/// Stops watching a group that has ended.
pub(super) fn forget(ticket: Ticket) {
    lock().forget(ticket.0);
}

fn lock() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn forget(&mut self, ticket: u64) {
        self.groups.remove(&ticket);
        if let Some(channel) = &self.channel {
            // The pipe has a reader, so this cannot fail.
            let _ = (&*channel.writer).write_all(format!("{ticket}\n").as_bytes());
        }
    }

    /// The pipe to the watchdog, which is started if there is none.
    fn pipe(&mut self) -> io::Result<Arc<PipeWriter>> {
        if let Some(channel) = &self.channel {
            return Ok(channel.writer.clone());
        }
        let (reader, mut writer) = io::pipe()?;
        // The first groups are written before the watchdog starts, so that it never runs without them. Nobody reads the
        // pipe yet, so only as many are written as fit in any pipe's buffer.
        let mut known = self.groups.iter().map(|(ticket, id)| format!("{ticket} {id}\n"));
        known.by_ref().take(100).try_for_each(|entry| writer.write_all(entry.as_bytes()))?;
        let mut command = Command::new("/bin/sh");
        command.arg0("sh").args(["-c", SCRIPT, "kitbag-watchdog"]).env_clear().current_dir("/");
        command.stdin(reader.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
        sys::isolate().add_to(&mut command);
        let watchdog = command.spawn()?;
        thread::Builder::new().name("kitbag-watchdog".into()).spawn(move || replace_when_dead(watchdog))?;

        known.try_for_each(|entry| writer.write_all(entry.as_bytes()))?;
        let channel = self.channel.insert(Channel { writer: Arc::new(writer), _reader: reader });
        Ok(channel.writer.clone())
    }
}

fn replace_when_dead(mut watchdog: std::process::Child) {
    let started = Instant::now();
    let _ = watchdog.wait();
    thread::sleep(RESTART_INTERVAL.saturating_sub(started.elapsed()));
    let mut state = lock();
    state.channel = None;
    if !state.groups.is_empty() {
        // After a failure, the next start of a tool tries again and reports it.
        let _ = state.pipe();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn the_script_kills_the_groups_that_it_watches_and_spares_those_that_it_forgot() {
        let start = || Command::new("sleep").arg("600").process_group(0).spawn().unwrap();
        let (mut forgotten, mut watched) = (start(), start());
        let mut shell = Command::new("/bin/sh").args(["-c", SCRIPT]).stdin(Stdio::piped()).spawn().unwrap();
        write!(shell.stdin.take().unwrap(), "1 {}\n11 {}\n1\n", forgotten.id(), watched.id()).unwrap();
        shell.wait().unwrap();

        sys::signal_group(forgotten.id(), libc::SIGTERM);
        assert_eq!(forgotten.wait().unwrap().signal(), Some(libc::SIGTERM));
        assert_eq!(watched.wait().unwrap().signal(), Some(libc::SIGKILL));
    }
}
