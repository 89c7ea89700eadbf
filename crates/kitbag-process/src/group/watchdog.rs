//! One small process that kills every tool's group when this process ends, however it ends.
//!
//! It reads a pipe that only this process can write to, so the end of its input is the end of this
//! process. It is a shell, because a library can neither run its host's binary again nor stay in a fork
//! that holds the host's memory. The script is constant, and reads nothing but numbers.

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

static STATE: Mutex<State> = Mutex::new(State { line: None, groups: BTreeMap::new(), last_ticket: 0 });

/// Names a watched group. A process id could not: a start that fails never reveals its own.
pub(super) struct Ticket(u64);

struct State {
    line: Option<Line>,
    /// The watched groups by ticket, to tell a new watchdog.
    groups: BTreeMap<u64, u32>,
    last_ticket: u64,
}

/// The pipe to the current watchdog.
struct Line {
    writer: Arc<PipeWriter>,
    /// Held so that writing to a watchdog that has just died raises no SIGPIPE.
    _reader: PipeReader,
}

/// Starts the leader of a new group.
///
/// The new process announces itself before its program starts, and holds the pipe open until then. So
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
    // A watchdog that has taken over meanwhile has not heard of it.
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
        if let Some(line) = &self.line {
            // The pipe has a reader, so this cannot fail.
            let _ = (&*line.writer).write_all(format!("{ticket}\n").as_bytes());
        }
    }

    /// The pipe to the watchdog, which is started if there is none.
    fn pipe(&mut self) -> io::Result<Arc<PipeWriter>> {
        if let Some(line) = &self.line {
            return Ok(line.writer.clone());
        }
        let (reader, mut writer) = io::pipe()?;
        // Told before it starts, so that it is never there without knowing. Any pipe holds this many.
        let mut known = self.groups.iter().map(|(ticket, id)| format!("{ticket} {id}\n"));
        known.by_ref().take(100).try_for_each(|entry| writer.write_all(entry.as_bytes()))?;
        let mut command = Command::new("/bin/sh");
        command.arg0("sh").args(["-c", SCRIPT, "kitbag-watchdog"]).env_clear().current_dir("/");
        command.stdin(reader.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
        sys::isolate().add_to(&mut command);
        let watchdog = command.spawn()?;
        thread::Builder::new().name("kitbag-watchdog".into()).spawn(move || replace_when_dead(watchdog))?;

        known.try_for_each(|entry| writer.write_all(entry.as_bytes()))?;
        let line = self.line.insert(Line { writer: Arc::new(writer), _reader: reader });
        Ok(line.writer.clone())
    }
}

fn replace_when_dead(mut watchdog: std::process::Child) {
    let started = Instant::now();
    let _ = watchdog.wait();
    thread::sleep(RESTART_INTERVAL.saturating_sub(started.elapsed()));
    let mut state = lock();
    state.line = None;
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
