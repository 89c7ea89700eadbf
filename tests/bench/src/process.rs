//! Processes that end when they are dropped or their time is up, in a scratch home.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use crate::http::loopback;

const POLL: Duration = Duration::from_micros(250);
const START_TIME: Duration = Duration::from_secs(60);
const STOP_TIME: Duration = Duration::from_secs(5);

/// A command that sees nothing of the user's: no catalog, keychain, proxy or log filter.
pub(crate) fn isolated(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir(home);
    command.envs(["PATH", "SYSTEMROOT"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
        .env("HOME", home)
        .env("KITBAG_HOME", home.join("kitbag"))
        .env("KITBAG_VAULT_KEY", "5a".repeat(32));
    command
}

pub(crate) fn this_program() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find this program")
}

pub(crate) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind(loopback(0))?.local_addr()?.port())
}

/// Ends this process when its parent does.
pub(crate) fn exit_with_stdin() {
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(0);
    });
}

pub(crate) struct Process {
    child: Arc<Mutex<Child>>,
    stderr: NamedTempFile,
    /// Dropping it dismisses the watchdog.
    _watched: mpsc::Sender<()>,
}

impl Process {
    /// Starts a process that is killed after `lifetime`, which also ends any wait for its output.
    pub(crate) fn spawn(command: &mut Command, lifetime: Duration) -> Result<Self> {
        let stderr = NamedTempFile::new()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(stderr.path())?);
        let child =
            command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let (child, (watched, dismissed)) = (Arc::new(Mutex::new(child)), mpsc::channel());
        let overdue = child.clone();
        thread::spawn(move || {
            if dismissed.recv_timeout(lifetime) == Err(mpsc::RecvTimeoutError::Timeout) {
                let _ = overdue.lock().unwrap_or_else(PoisonError::into_inner).kill();
            }
        });
        Ok(Self { child, stderr, _watched: watched })
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn id(&self) -> u32 {
        self.child().id()
    }

    pub(crate) fn pipes(&self) -> Result<(ChildStdin, ChildStdout)> {
        let mut child = self.child();
        child.stdin.take().zip(child.stdout.take()).context("the pipes are taken")
    }

    pub(crate) fn wait_for_port(&self, port: u16) -> Result<()> {
        let began = Instant::now();
        while TcpStream::connect(loopback(port)).is_err() {
            if let Some(status) = self.child().try_wait()? {
                bail!("it ended with {status}");
            }
            ensure!(began.elapsed() < START_TIME, "it did not listen within {START_TIME:?}");
            thread::sleep(POLL);
        }
        Ok(())
    }

    /// Adds the end of the process's stderr to an error.
    pub(crate) fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let stderr = std::fs::read_to_string(self.stderr.path()).unwrap_or_default();
        match stderr.trim().lines().collect::<Vec<_>>().rchunks(3).next() {
            Some(last) => anyhow::anyhow!("{error:#} (stderr: {:.400})", last.join(" ")),
            None => error,
        }
    }
}

impl Drop for Process {
    /// Sends `SIGTERM` before it kills, since a Kitbag that was killed would have to repair its store at the next start.
    fn drop(&mut self) {
        let (mut child, began) = (self.child(), Instant::now());
        drop(child.stdin.take());
        if matches!(child.try_wait(), Ok(None)) && ask_to_end(&child) {
            while matches!(child.try_wait(), Ok(None)) && began.elapsed() < STOP_TIME {
                thread::sleep(POLL);
            }
        }
        let _ = child.kill();
        let _ = child.wait();
    }
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "std sends no signal but SIGKILL")]
fn ask_to_end(child: &Child) -> bool {
    // SAFETY: `kill` takes no pointers, and the id is ours until the child has been waited for.
    unsafe { libc::kill(child.id().cast_signed(), libc::SIGTERM) == 0 }
}

#[cfg(not(unix))]
fn ask_to_end(_: &Child) -> bool {
    false
}
