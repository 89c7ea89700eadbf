//! Another machine, through the user's own `ssh`.
//!
//! The command that `ssh` is given is constant, so no login shell reads an argument, and no command line holds a secret.
//! It starts `/bin/sh`, which reads a [script](script) from its input. A shell may read ahead, so each further part of
//! that input is sent only once the shell has acted on the last.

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

/// These beat the user's config. Each `ssh` has a connection of its own, since one that a master shares stays open when
/// that `ssh` is killed, and the program would then live on.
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
/// How long the last words of the other machine are awaited, after `ssh` has ended.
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
            program.variable(name).into_iter().for_each(|value| own.set(name, value));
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

/// How far the other machine has come.
#[derive(Clone, Copy)]
enum Stage {
    Unreached,
    /// It may have the script.
    Instructed,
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

/// Has the program started, and then passes its input and output on.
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
    // A program can close its output and read on, so its input ends only when either side has closed that.
    let _ = feeding.await;
}

/// Passes over whatever a login script has printed before the line `mark`.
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

/// Passes on what the program writes, or else why `ssh` has failed, and gives the program's status.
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
