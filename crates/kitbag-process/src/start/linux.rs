//! Starts a process without copying this one.
//!
//! The standard library has to `fork` when code runs before `exec`. That copies the page tables, and then makes every
//! thread fault on each page that it writes. In a server with thousands of calls in flight, such a start takes 30 ms
//! and holds up all other callers. Here, as in `posix_spawn`, the new process borrows our memory until its program
//! starts, and only the calling thread waits for that.

#![allow(unsafe_code, reason = "`clone` and what follows it have no safe form")]

use std::{
    convert::Infallible,
    ffi::{CString, OsStr, c_char, c_int, c_void},
    io,
    mem::MaybeUninit,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::{ffi::OsStrExt, process::ExitStatusExt},
    },
    process::ExitStatus,
    ptr,
    sync::{
        LazyLock,
        atomic::{AtomicI32, Ordering},
    },
};

use tokio::{
    io::{Interest, unix::AsyncFd},
    process::{ChildStderr, ChildStdin, ChildStdout},
};

use super::{BeforeExec, Start, Started};

/// The size of the new process's stack, of which it uses a few kilobytes.
const STACK_WORDS: usize = 8 << 10;

/// Whether the kernel has pidfds, by which a process can be awaited. Linux has them from 5.3.
pub(super) fn is_supported() -> bool {
    static IS_SUPPORTED: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: neither call takes a pointer, and the descriptor that is closed is the one that was just opened.
        unsafe {
            let descriptor = libc::syscall(libc::SYS_pidfd_open, libc::getpid(), 0);
            descriptor >= 0 && libc::close(descriptor as RawFd) == 0
        }
    });
    *IS_SUPPORTED
}

/// What the new process reads from our memory, and where it leaves the cause of a failure.
struct Plan<'a> {
    /// This list and `envp` each end in a null pointer. The first argument is the executable.
    argv: Vec<*const c_char>,
    envp: Vec<*const c_char>,
    cwd: Option<CString>,
    streams: [RawFd; 3],
    before_exec: &'a [BeforeExec],
    signal_mask: libc::sigset_t,
    errno: AtomicI32,
}

pub(super) fn spawn(Start { file, args, env, cwd, before_exec }: Start) -> io::Result<Started> {
    let c_string = |text: &OsStr| CString::new(text.as_bytes());
    let args = [file.as_os_str()].into_iter().chain(args.iter().map(OsStr::new)).map(c_string);
    let env =
        env.iter().map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()));
    let (args, env) = (args.collect::<Result<Vec<_>, _>>()?, env.collect::<Result<Vec<_>, _>>()?);
    let pointers = |all: &[CString]| all.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect();

    let ((its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    let streams = (
        ChildStdin::from_std(OwnedFd::from(stdin).into())?,
        ChildStdout::from_std(OwnedFd::from(stdout).into())?,
        ChildStderr::from_std(OwnedFd::from(stderr).into())?,
    );
    let mut plan = Plan {
        argv: pointers(&args),
        envp: pointers(&env),
        cwd: cwd.as_deref().map(|folder| c_string(folder.as_os_str())).transpose()?,
        streams: [its_stdin.as_raw_fd(), its_stdout.as_raw_fd(), its_stderr.as_raw_fd()],
        before_exec: &before_exec,
        // SAFETY: all zeros are the empty set.
        signal_mask: unsafe { std::mem::zeroed() },
        errno: AtomicI32::new(0),
    };
    let (child, descriptor) = clone(&mut plan)?;
    if let errno @ 1.. = plan.errno.into_inner() {
        child.reap();
        return Err(io::Error::from_raw_os_error(errno));
    }
    // SAFETY: the `AsyncFd` owns the descriptor, so it stays open for as long as it is registered.
    let ended = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?;
    let id = child.0.unsigned_abs();
    Ok(Started::new(id, streams, async move {
        let _ready = ended.readable().await.ok()?;
        child.reap()
    }))
}

/// Returns when the new process has started its program, or has ended.
fn clone(plan: &mut Plan<'_>) -> io::Result<(Unreaped, OwnedFd)> {
    const FLAGS: c_int = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PIDFD | libc::SIGCHLD;
    let (mut stack, mut descriptor) = (Box::<[u128]>::new_uninit_slice(STACK_WORDS), -1);
    let mut all_signals = MaybeUninit::uninit();
    // SAFETY: this thread is suspended for as long as the new process uses `stack` and `plan`. Signals are blocked
    // until that process has dropped our handlers, which would otherwise run there on our memory.
    unsafe {
        libc::sigfillset(all_signals.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all_signals.as_ptr(), &raw mut plan.signal_mask);
        let top = stack.as_mut_ptr_range().end.cast();
        let id = checked(libc::clone(run, top, FLAGS, ptr::from_mut(plan).cast(), &raw mut descriptor));
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const plan.signal_mask, ptr::null_mut());
        Ok((Unreaped(id?), OwnedFd::from_raw_fd(descriptor)))
    }
}

/// The entry point of the new process. It returns only if the program could not be started.
extern "C" fn run(plan: *mut c_void) -> c_int {
    // SAFETY: `clone` passes its plan, which nothing else touches meanwhile.
    let plan = unsafe { &*plan.cast::<Plan<'_>>() };
    let Err(error) = exec(plan);
    plan.errno.store(error.raw_os_error().unwrap_or(libc::EINVAL), Ordering::Relaxed);
    127
}

fn exec(plan: &Plan<'_>) -> io::Result<Infallible> {
    // SAFETY: these are all system calls, on values of this stack and on the plan's strings and lists, which end in zeros.
    unsafe {
        for signal in 1..=libc::SIGRTMAX() {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, ptr::null(), &raw mut action);
            // Rust ignores SIGPIPE, and other programs expect to be ended by it.
            if ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction) || signal == libc::SIGPIPE {
                libc::signal(signal, libc::SIG_DFL);
            }
        }
        for (number, stream) in (0..).zip(plan.streams) {
            checked(libc::dup2(stream, number))?;
        }
        if let Some(cwd) = &plan.cwd {
            checked(libc::chdir(cwd.as_ptr()))?;
        }
        plan.before_exec.iter().try_for_each(|step| step.0())?;
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const plan.signal_mask, ptr::null_mut());
        libc::execve(*plan.argv.as_ptr(), plan.argv.as_ptr(), plan.envp.as_ptr());
    }
    Err(io::Error::last_os_error())
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// A child that has not been reaped, so its id cannot be reused. Dropping this kills and reaps it.
struct Unreaped(libc::pid_t);

impl Unreaped {
    /// Waits for the process to end, blocking the thread if it is still running.
    fn reap(self) -> Option<ExitStatus> {
        wait(std::mem::ManuallyDrop::new(self).0)
    }
}

impl Drop for Unreaped {
    fn drop(&mut self) {
        let id = self.0;
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(id, libc::SIGKILL) };
        let _ = std::thread::Builder::new().spawn(move || wait(id));
    }
}

fn wait(id: libc::pid_t) -> Option<ExitStatus> {
    let mut status = 0;
    loop {
        // SAFETY: it writes only to `status`.
        match checked(unsafe { libc::waitpid(id, &raw mut status, 0) }) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            waited => return waited.ok().map(|_| ExitStatus::from_raw(status)),
        }
    }
}
