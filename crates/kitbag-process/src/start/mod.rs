//! Makes a new process, with pipes for its standard streams.

#[cfg(unix)]
mod before_exec;
#[cfg(target_os = "linux")]
mod linux;

use std::{
    ffi::OsString,
    io,
    path::PathBuf,
    pin::Pin,
    process::{ExitStatus, Stdio},
};

#[cfg(unix)]
pub(crate) use before_exec::BeforeExec;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use crate::{Exit, Pipes, Reader};

/// All that a new process is given.
#[derive(Default)]
pub(crate) struct Start {
    pub(crate) file: PathBuf,
    pub(crate) args: Vec<String>,
    /// Its whole environment.
    pub(crate) env: Vec<(String, OsString)>,
    pub(crate) cwd: Option<PathBuf>,
    /// These run in order.
    #[cfg(unix)]
    pub(crate) before_exec: Vec<BeforeExec>,
}

/// A running process.
pub(crate) struct Started {
    pub(crate) id: u32,
    pub(crate) pipes: Pipes,
    pub(crate) stderr: Reader,
    /// Reaps the process once it has ended.
    pub(crate) exit: Pin<Box<dyn Future<Output = Exit> + Send>>,
}

impl Started {
    /// `status` resolves to `None` if other code has reaped the process.
    fn new(
        id: u32,
        (stdin, stdout, stderr): (ChildStdin, ChildStdout, ChildStderr),
        status: impl Future<Output = Option<ExitStatus>> + Send + 'static,
    ) -> Self {
        let pipes = Pipes { stdin: Box::new(stdin), stdout: Box::new(stdout) };
        Self { id, pipes, stderr: Box::new(stderr), exit: Box::pin(async { Exit::of(status.await) }) }
    }
}

impl Start {
    #[cfg(unix)]
    pub(crate) fn spawn(self) -> io::Result<Started> {
        #[cfg(target_os = "linux")]
        if linux::is_supported() {
            return linux::spawn(self);
        }
        self.into_command().spawn()?.try_into()
    }

    pub(crate) fn into_command(self) -> Command {
        let mut command = Command::new(self.file);
        command.args(self.args).env_clear().envs(self.env);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(cwd) = self.cwd {
            command.current_dir(cwd);
        }
        #[cfg(unix)]
        self.before_exec.into_iter().for_each(|step| step.add_to(command.as_std_mut()));
        command
    }
}

impl TryFrom<Child> for Started {
    type Error = io::Error;

    fn try_from(mut child: Child) -> io::Result<Self> {
        let (Some(id), Some(stdin), Some(stdout), Some(stderr)) =
            (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("its standard streams are not open"));
        };
        Ok(Self::new(id, (stdin, stdout, stderr), async move { child.wait().await.ok() }))
    }
}
