//! The parent's side: starts a worker for each script, and talks to it.

use std::{path::PathBuf, time::Duration};

use kitbag_core::{Error, ErrorCode, Limits, Process, Result};
use kitbag_ports::{
    async_trait,
    script::{Delivery, Event, RunningScript, Script, ScriptEngine},
};
use kitbag_process::{Child, Pipes, Program, Reader, Writer};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::{
    protocol::{Advance, Start, WORKER_ARGUMENT},
    worker,
};

/// A [`ScriptEngine`] that runs each script in a process of its own.
#[derive(Clone, Debug)]
pub struct QuickJs {
    program: PathBuf,
}

impl QuickJs {
    /// The engine whose workers are this program. Call it at the start of `main`: if this process is such a worker, it
    /// runs its script here, and exits.
    pub fn in_this_program() -> Self {
        if std::env::args_os().nth(1).is_some_and(|argument| argument == WORKER_ARGUMENT) {
            std::process::exit(worker::run());
        }
        Self::in_program(kitbag_process::this_program())
    }

    /// The engine whose workers are another program that calls [`Self::in_this_program`], such as the `kitbag` binary of
    /// the same version. It is for tests, and for programs whose `main` is not theirs to change.
    pub fn in_program(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into() }
    }
}

#[async_trait]
impl ScriptEngine for QuickJs {
    async fn start(
        &self,
        Script { code, input, time, seed, limits, .. }: Script,
    ) -> Result<Box<dyn RunningScript>> {
        let mut process = Process::new(self.program.to_string_lossy(), [WORKER_ARGUMENT]);
        // Fix the time zone, since a replay may run in another one. The other variables are those that a program may
        // need in order to load.
        process.env.insert("TZ".to_owned(), "UTC0".to_owned());
        process.pass_env =
            ["LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "SystemRoot"].map(String::from).into();
        let started = Program::new(&process).without_inherited_env().spawn();
        let (child, Pipes { stdin, stdout, .. }) =
            started.map_err(|error| error.context("a script cannot be run"))?;
        let mut worker = Worker { child, stdin, stdout: BufReader::new(stdout), limits };
        let (time, memory_bytes) = (time.as_millisecond(), limits.script_memory_bytes);
        let (out_of_memory, out_of_time) =
            (limits.script_out_of_memory().into(), limits.script_out_of_time().into());
        worker.send(&Start { code, input, time, seed, memory_bytes, out_of_memory, out_of_time }).await?;
        Ok(Box::new(worker))
    }
}

struct Worker {
    child: Child,
    stdin: Writer,
    stdout: BufReader<Reader>,
    limits: Limits,
}

impl Worker {
    async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message).map_err(broken)?;
        line.push(b'\n');
        match self.stdin.write_all(&line).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.ended().await),
        }
    }

    async fn ended(&mut self) -> Error {
        broken(format_args!("it {}", self.child.wait().await))
    }
}

#[async_trait]
impl RunningScript for Worker {
    async fn advance(&mut self, delivery: Option<Delivery>, time_left: Duration) -> Result<()> {
        self.send(&Advance { delivery, millis_left: time_left.as_millis().try_into().unwrap_or(u64::MAX) })
            .await
    }

    async fn next_event(&mut self) -> Result<Event> {
        let (mut line, max_bytes) = (Vec::new(), self.limits.message_bytes);
        (&mut self.stdout).take(max_bytes as u64).read_until(b'\n', &mut line).await.map_err(broken)?;
        match line.last() {
            Some(b'\n') => serde_json::from_slice(&line).map_err(broken),
            _ if line.len() == max_bytes => Ok(Event::Failed(
                self.limits.message_too_large("the script's value, or a call's input,").into(),
            )),
            _ => Err(self.ended().await),
        }
    }
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Io, format!("the process that runs the script has failed: {cause}"))
        .with_hint("check that the machine has memory to spare, and try again")
}
