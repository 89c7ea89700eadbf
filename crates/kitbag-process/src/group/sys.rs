//! The system calls that the standard library does not offer.

#![allow(
    unsafe_code,
    reason = "signalling a group, setting limits and running code before `exec` have no safe form"
)]

use std::{
    io::{self, PipeWriter, Write},
    sync::{Arc, OnceLock},
};

use crate::start::BeforeExec;

/// Returns whether the group has a process to receive `signal`. Signal 0 only asks.
pub(super) fn signal_group(id: u32, signal: libc::c_int) -> bool {
    // 0 and 1 would mean our own group and every process.
    let Ok(id @ 2..) = libc::pid_t::try_from(id) else { return false };
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(-id, signal) == 0 }
}

/// The limit on open files as it was before it was raised.
static INHERITED_FILES: OnceLock<libc::rlimit> = OnceLock::new();

/// Raises the soft limit on open files toward `wanted`, and returns the limit now in force.
pub(super) fn raise_open_files(wanted: libc::rlim_t) -> Option<libc::rlim_t> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it writes only to `limit`.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) } != 0 {
        return None;
    }
    INHERITED_FILES.get_or_init(|| limit);
    // macOS can refuse a value below its hard limit, and does not say what it would accept, so halve until one works.
    let tries = std::iter::successors(Some(wanted.min(limit.rlim_max)), |most| Some(most / 2));
    let raised = tries.take_while(|most| *most > limit.rlim_cur).find(|most| {
        // SAFETY: it only reads the value that it is given.
        unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: *most, ..limit }) == 0 }
    });
    Some(raised.unwrap_or(limit.rlim_cur))
}

/// Gives the new process the limit on open files that Kitbag was started with. A program that uses `select` breaks on a
/// descriptor past 1,023, and a program that closes every possible descriptor gets slow.
///
/// This has to be the last step before `exec`, since the others may open a descriptor past that limit.
pub(super) fn restore_open_files() -> Option<BeforeExec> {
    let limit = *INHERITED_FILES.get()?;
    // SAFETY: the closure makes one system call, which only reads the closure's own copy of `limit`.
    Some(unsafe {
        BeforeExec::new(move || match libc::setrlimit(libc::RLIMIT_NOFILE, &limit) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        })
    })
}

/// Gives the process a session of its own, and no descriptor but its standard streams.
///
/// A session is a process group without a terminal, so a password prompt fails where it would hang.
pub(super) fn isolate() -> BeforeExec {
    // SAFETY: the closure makes system calls only.
    unsafe {
        BeforeExec::new(|| {
            if libc::setsid() == -1 {
                return Err(io::Error::last_os_error());
            }
            close_others_on_exec();
            Ok(())
        })
    }
}

/// Forks again and exits the parent, which orphans the new process. An agent that kills all the descendants of its MCP
/// server then misses it.
pub(super) fn leave_parent() -> BeforeExec {
    // SAFETY: the closure makes system calls only, in a copy of this process that has one thread.
    unsafe {
        BeforeExec::new(|| match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => Ok(()),
            _ => libc::_exit(0),
        })
    }
}

/// Makes the process write `LABEL PID` to `pipe` before its program starts.
pub(super) fn announce(label: u64, pipe: Arc<PipeWriter>) -> BeforeExec {
    let write_line = move || {
        let mut line = io::Cursor::new([0; 40]);
        writeln!(line, "{label} {}", std::process::id())?;
        (&*pipe).write_all(&line.get_ref()[..line.position() as usize])
    };
    // SAFETY: formatting integers on the stack and writing to a pipe neither allocate nor take a lock.
    unsafe { BeforeExec::new(write_line) }
}

/// Marks every descriptor but the standard streams as close-on-exec. Rust does that for the files that it opens, but
/// not for those that this process inherited or that C code opened.
fn close_others_on_exec() {
    #[cfg(target_os = "linux")]
    // SAFETY: `close_range` takes no pointers, and with this flag it closes nothing yet.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) } == 0 {
        return;
    }
    for descriptor in 3..1024 {
        // SAFETY: `F_SETFD` takes no pointers, and fails harmlessly on a descriptor that is not open.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}
