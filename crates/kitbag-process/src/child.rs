//! A started program, with all the processes that it starts in turn.

use std::{fmt, pin::pin, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::watch,
    time::{sleep, timeout},
};

use crate::{group::Group, start::Started, stderr::Stderr};

/// How long a program has to act on the end of its input, and then on SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
/// How long to keep reading a stream after the group has ended. By then only a detached process can hold it open.
const LINGER: Duration = Duration::from_millis(250);
/// How often to check that a killed group is gone. Processes that are not our children can only be polled. The number
/// of polls is bounded, since their zombies may never be reaped.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const POLLS: usize = 100;

/// A stream to a program.
pub type Writer = Box<dyn AsyncWrite + Send + Sync + Unpin>;
/// A stream from a program.
pub type Reader = Box<dyn AsyncRead + Send + Sync + Unpin>;

/// The standard input and output of a [`Child`]. Dropping `stdin` closes the program's input.
#[non_exhaustive]
pub struct Pipes {
    /// What the program reads.
    pub stdin: Writer,
    /// What the program writes.
    pub stdout: Reader,
}

impl fmt::Debug for Pipes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipes").finish_non_exhaustive()
    }
}

/// A started program and its descendants. Dropping it kills them all, as does the program's own exit.
///
/// Every method takes `&self`, so that tasks can share it in an `Arc`.
pub struct Child {
    id: u32,
    group: Arc<Group>,
    stderr: Arc<Stderr>,
    exit: watch::Receiver<Option<Exit>>,
}

impl Child {
    /// How much of stderr is kept.
    pub const STDERR_BYTES: usize = 16 << 10;

    pub(crate) fn supervise(leader: Started, group: Group, stderr: Stderr) -> (Self, Pipes) {
        let Started { id, pipes, stderr: stderr_pipe, exit: ended } = leader;
        let (report, exit) = watch::channel(None);
        let child = Self { id, group: Arc::new(group), stderr: Arc::new(stderr), exit };
        let (group, stderr) = (child.group.clone(), child.stderr.clone());
        let mut drain = tokio::spawn(async move { stderr.drain(stderr_pipe).await });
        tokio::spawn(async move {
            let exit = ended.await;
            group.kill();
            if timeout(LINGER, &mut drain).await.is_err() {
                drain.abort();
            }
            report.send_replace(Some(exit));
        });
        (child, pipes)
    }

    /// The process id of the program.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// How the program ended, if [`Self::wait`] would return at once.
    pub fn exit(&self) -> Option<Exit> {
        *self.exit.borrow()
    }

    /// Returns once the program has ended, the rest of its tree was killed, and its stderr was read.
    ///
    /// Dropping the future changes nothing.
    pub async fn wait(&self) -> Exit {
        self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|exit| *exit).unwrap_or(Exit::Unknown)
    }

    /// Like [`Self::wait`], while `streams` feeds or reads the program's pipes. Once the tree has ended, `streams` gets only
    /// a moment more, since a detached process could hold a pipe open for ever.
    pub async fn wait_with(&self, streams: impl Future) -> Exit {
        let mut streams = pin!(streams);
        tokio::select! {
            _ = &mut streams => self.wait().await,
            exit = self.wait() => {
                let _ = timeout(LINGER, streams).await;
                exit
            }
        }
    }

    /// Ends the tree gently, and returns when it is gone. Drop [`Pipes::stdin`] first.
    ///
    /// The program has a second to act on the end of its input. Then [`Self::terminate`] follows.
    pub async fn stop(&self) -> Exit {
        let _ = timeout(GRACE, self.wait()).await;
        self.terminate().await
    }

    /// Sends SIGTERM to the tree, kills what is left a second later, and returns when it is gone.
    pub async fn terminate(&self) -> Exit {
        self.group.terminate();
        let _ = timeout(GRACE, self.wait()).await;
        self.kill().await
    }

    /// Kills the tree at once, and returns when it is gone.
    pub async fn kill(&self) -> Exit {
        self.group.kill();
        let exit = self.wait().await;
        for _ in (0..POLLS).take_while(|_| self.group.has_members()) {
            sleep(POLL_INTERVAL).await;
        }
        exit
    }

    /// What the program has written to stderr so far, not redacted. If that is longer than `max_bytes` or
    /// [`Self::STDERR_BYTES`], the middle is left out.
    pub fn stderr(&self, max_bytes: usize) -> String {
        self.stderr.printed.ends(max_bytes.min(Self::STDERR_BYTES)).text.trim_end().to_owned()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.group.kill();
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child").field("id", &self.id).field("exit", &self.exit()).finish_non_exhaustive()
    }
}

/// How a program ended. It prints as the rest of a sentence: `exited with status 3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// It was ended by this signal.
    Signal(i32),
    /// Other code reaped the process, so its status is lost.
    Unknown,
    /// It provably never ran: its machine was out of reach, or could not start it. Its stderr says why.
    NeverStarted,
    /// The connection to its machine ended first, so it may have done anything.
    Lost,
}

impl Exit {
    /// Whether the status is zero.
    pub fn is_success(self) -> bool {
        self == Self::Code(0)
    }

    /// The exit status, if the program exited by itself.
    pub fn code(self) -> Option<i32> {
        if let Self::Code(code) = self { Some(code) } else { None }
    }

    /// The signal that ended the program.
    pub fn signal(self) -> Option<i32> {
        if let Self::Signal(signal) = self { Some(signal) } else { None }
    }

    pub(crate) fn of(status: Option<std::process::ExitStatus>) -> Self {
        #[cfg(unix)]
        if let Some(signal) = status.as_ref().and_then(std::os::unix::process::ExitStatusExt::signal) {
            return Self::Signal(signal);
        }
        status.and_then(|status| status.code()).map_or(Self::Unknown, Self::Code)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was ended by signal {signal}"),
            Self::Unknown => f.write_str("ended with an unknown status"),
            Self::NeverStarted => f.write_str("could not be started on its machine"),
            Self::Lost => f.write_str("was cut off when the connection to its machine was lost"),
        }
    }
}
