//! The system calls that the standard library does not offer.

#![allow(unsafe_code, reason = "signalling a group and running code before `exec` have no safe form")]

use std::{
    io::{self, PipeWriter, Write},
    os::unix::process::CommandExt,
    process::Command,
    sync::Arc,
};

/// Returns whether the group has a process to receive `signal`. Signal 0 only asks.
pub(super) fn signal_group(id: u32, signal: libc::c_int) -> bool {
    // 0 and 1 would mean our own group and every process.
    let Ok(id @ 2..) = libc::pid_t::try_from(id) else { return false };
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(-id, signal) == 0 }
}

/// Gives the process a session of its own, and no descriptor but its standard streams.
///
/// A session is a process group without a terminal, so a password prompt fails where it would hang.
pub(super) fn isolate(command: &mut Command) {
    // SAFETY: the closure makes system calls only, which is allowed between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            if libc::setsid() == -1 {
                return Err(io::Error::last_os_error());
            }
            close_others_on_exec();
            Ok(())
        });
    }
}

/// Makes the process write `LABEL PID` to `pipe` before its program starts.
pub(super) fn announce(command: &mut Command, label: u64, pipe: Arc<PipeWriter>) {
    let write_line = move || {
        let mut line = io::Cursor::new([0; 40]);
        writeln!(line, "{label} {}", std::process::id())?;
        (&*pipe).write_all(&line.get_ref()[..line.position() as usize])
    };
    // SAFETY: formatting integers on the stack and writing to a pipe neither allocate nor take a lock.
    unsafe { command.pre_exec(write_line) };
}

/// Rust opens its own files this way, but not those that this process inherited or that C code opened.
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
