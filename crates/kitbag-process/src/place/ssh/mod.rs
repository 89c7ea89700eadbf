//! Runs a program on another machine, through the user's own `ssh`.
//!
//! The command that `ssh` is given is constant, so no login shell reads an argument, and no command line holds a
//! secret. That command starts `/bin/sh`, which reads a [script](script) from its input. A shell may read ahead, so
//! each further part of that input is sent only once the shell has acted on the part before.

mod script;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use kitbag_core::{Process, Result};
use tokio::{
    io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream},
    sync::oneshot,
    time::timeout,
};

use super::{Place, Relay};
use crate::{
    Exit, Pipes, Program, Reader,
    environment::Environment,
    lookup::Lookup,
    start::{Start, Started},
};

/// These options override the user's config. Each `ssh` gets a connection of its own: a connection shared through a
/// control master stays open when `ssh` is killed, and the remote program would then live on.
const OPTIONS: &[&str] = &[
    "BatchMode=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    "EscapeChar=none",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "ControlPath=none",
    "LogLevel=ERROR",
    "ConnectTimeout=20",
    "ServerAliveInterval=10",
];
const BUFFER_BYTES: usize = 64 << 10;
/// How long to wait for the rest of the remote output and the exit status, after `ssh` has ended.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Ssh<'a> {
    pub(super) host: &'a str,
}

impl Place for Ssh<'_> {
    fn locate(&self, program: &Program) -> Result<PathBuf> {
        let found = Lookup::new(&program.inherited(), Path::new("")).find("ssh");
        found.map_err(|error| error.with_hint("install OpenSSH's client, which `runOn` needs"))
    }

    fn plan(&self, program: &Program) -> Result<(Start, Relay)> {
        let mut own = program.inherited();
        for name in Process::SSH_VARIABLES {
            if let Some(value) = program.variable(name) {
                own.set(name, value);
            }
        }
        let options = OPTIONS.iter().flat_map(|option| ["-o", option]);
        let args = options.chain(["--", self.host, "exec /bin/sh"]).map(str::to_owned).collect();
        let start = Start {
            file: self.locate(program)?,
            args,
            env: own.into_variables().collect(),
            ..Start::default()
        };
        let script =
            script::of(program, program.add_secrets(program.add_own_variables(Environment::default()))?)?;
        Ok((start, Box::new(|ssh| relay(ssh, script))))
    }
}

/// How far the start on the other machine has come.
#[derive(Clone, Copy)]
enum Stage {
    /// The shell has not answered, so nothing can have run.
    Unreached,
    /// The shell has answered, and may have received the script.
    Instructed,
    /// The script has reported that it is starting the program.
    Running,
}

fn relay(ssh: Started, script: String) -> Started {
    let [(stdin, input), (stdout, output), (stderr, errors)] = [(); 3].map(|()| io::duplex(BUFFER_BYTES));
    let (tell_stage, stage) = oneshot::channel();
    tokio::spawn(converse(ssh.pipes, script, (input, output), tell_stage));
    let status = tokio::spawn(read_stderr(ssh.stderr, errors));
    let exit = async move {
        ssh.exit.await;
        match timeout(LINGER, async { (stage.await, status.await) }).await {
            Ok((Ok(Stage::Running), Ok(Some(code)))) => Exit::Code(code),
            Ok((Ok(Stage::Unreached), _) | (Ok(Stage::Instructed), Ok(Some(_)))) => Exit::NeverStarted,
            _ => Exit::Lost,
        }
    };
    let pipes = Pipes { stdin: Box::new(stdin), stdout: Box::new(stdout) };
    Started { id: ssh.id, pipes, stderr: Box::new(stderr), exit: Box::pin(exit) }
}

/// Makes the remote shell start the program, and then relays the program's input and output.
async fn converse(
    Pipes { mut stdin, stdout }: Pipes,
    script: String,
    (mut input, mut output): (DuplexStream, DuplexStream),
    tell_stage: oneshot::Sender<Stage>,
) {
    let (mut stdout, mut stage) = (BufReader::new(stdout), Stage::Unreached);
    let greeting = format!("echo {}\n", script::CONNECTED);
    for (text, answer, next) in
        [(greeting, script::CONNECTED, Stage::Instructed), (script, script::RUNNING, Stage::Running)]
    {
        if stdin.write_all(text.as_bytes()).await.is_err() || !skip_to(answer, &mut stdout).await {
            let _ = tell_stage.send(stage);
            return;
        }
        stage = next;
    }
    let _ = tell_stage.send(stage);
    let feeding = tokio::spawn(async move { io::copy(&mut input, &mut stdin).await });
    let _ = io::copy_buf(&mut stdout, &mut output).await;
    drop(output);
    // A program can close its output and keep reading, so its input is relayed until either side closes it.
    let _ = feeding.await;
}

/// Skips whatever a login script prints before the line `mark`. Returns whether that line came.
async fn skip_to(mark: &str, stdout: &mut BufReader<Reader>) -> bool {
    let mut line = Vec::new();
    while let Ok(1..) = (&mut *stdout).take(BUFFER_BYTES as u64).read_until(b'\n', &mut line).await {
        if line.trim_ascii_end().ends_with(mark.as_bytes()) {
            return true;
        }
        line.clear();
    }
    false
}

/// Relays the program's stderr, or the error of `ssh` if no session began, and returns the program's exit status. What
/// the login prints before the script's first NUL is dropped.
async fn read_stderr(stderr: Reader, mut errors: DuplexStream) -> Option<i32> {
    let (mut stderr, mut part, mut is_login) = (BufReader::new(stderr), Vec::new(), true);
    while let Ok(1..) = (&mut stderr).take(BUFFER_BYTES as u64).read_until(0, &mut part).await {
        let is_whole = part.pop_if(|last| *last == 0).is_some();
        let status = str::from_utf8(&part).ok().and_then(|it| it.strip_prefix(script::EXITED)?.parse().ok());
        if status.is_some() && is_whole {
            return status;
        }
        if !(is_login && is_whole) {
            let _ = errors.write_all(&part).await;
        }
        is_login &= !is_whole;
        part.clear();
    }
    None
}
