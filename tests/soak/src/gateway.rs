//! A `kitbag serve`, which is started again whenever it has been killed.

use std::{
    collections::HashMap,
    fmt,
    io::{self, BufRead, BufReader, Write},
    process::{Child, ChildStdin, ChildStdout, Stdio},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    client::{Client, Era},
    eventually,
    ledger::Ledger,
    processes::Process,
    stage::{LOADOUT, Stage},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transport {
    Stdio(Era),
    /// Without tokens, on one thread.
    Http,
    Team,
}

impl Transport {
    pub(crate) fn eras(self) -> &'static [Era] {
        match self {
            Self::Stdio(Era::Legacy) => &[Era::Legacy],
            Self::Stdio(Era::Modern) => &[Era::Modern],
            Self::Http | Self::Team => &[Era::Legacy, Era::Modern],
        }
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stdio(Era::Legacy) => "legacy stdio",
            Self::Stdio(Era::Modern) => "modern stdio",
            Self::Http => "HTTP",
            Self::Team => "team server",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// One process for the whole run, whose levels are measured.
    Steady,
    Doomed,
}

pub(crate) struct Gateway {
    pub(crate) transport: Transport,
    pub(crate) fate: Fate,
    life: Mutex<Arc<Life>>,
}

impl Gateway {
    pub(crate) fn start(stage: &Stage, transport: Transport, fate: Fate) -> Result<Self> {
        Ok(Self { transport, fate, life: Mutex::new(Life::begin(stage, transport)?) })
    }

    pub(crate) fn life(&self) -> Arc<Life> {
        Arc::clone(&locked(&self.life))
    }

    pub(crate) fn kill_and_start(&self, stage: &Stage) -> Result<()> {
        let mut life = locked(&self.life);
        life.kill()?;
        *life = Life::begin(stage, self.transport)?;
        Ok(())
    }

    /// Ends the process. A doomed one is killed, while a steady one is asked to end and has to.
    pub(crate) fn end(&self) -> Result<()> {
        let life = self.life();
        match (self.fate, &life.door) {
            (Fate::Doomed, _) => return life.kill(),
            (Fate::Steady, Door::Pipe(pipe)) => drop(locked(&pipe.input).take()),
            (Fate::Steady, Door::Address(_)) => {
                Process::of(life.id).context("Kitbag ended by itself")?.signal("TERM")?;
            }
        }
        let has_ended = eventually(|| Ok(locked(&life.child).try_wait()?.is_some()))?;
        ensure!(has_ended, "Kitbag on {} does not end", self.transport);
        Ok(())
    }
}

/// One process of a gateway, from its start until it is killed or ends.
pub(crate) struct Life {
    pub(crate) id: u32,
    pub(crate) door: Door,
    /// The value of `Authorization`, which only a team server looks at.
    pub(crate) bearer: String,
    child: Mutex<Child>,
    was_killed: AtomicBool,
}

pub(crate) enum Door {
    Pipe(Arc<Pipe>),
    Address(String),
}

impl Life {
    fn begin(stage: &Stage, transport: Transport) -> Result<Arc<Self>> {
        let mut command = stage.kitbag(match transport {
            Transport::Stdio(_) => &["serve", "--loadout", LOADOUT],
            Transport::Http => &["serve", "--loadout", LOADOUT, "--http", "0", "--no-auth"],
            Transport::Team => &["serve", "--http", "0"],
        })?;
        let (child, door) = if matches!(transport, Transport::Http | Transport::Team) {
            let notes = stage.folder().join("stderr.log");
            let mut child = command.stderr(Stdio::piped()).spawn()?;
            let mut stderr = BufReader::new(child.stderr.take().context("no stderr")?);
            let first = (&mut stderr).lines().map_while(Result::ok).find(|line| line.contains("http://"));
            let address = first.as_deref().and_then(|line| line.split_once("http://")?.1.split('/').next());
            let address = address.context("Kitbag ended before it served HTTP")?.to_owned();
            let mut log = std::fs::File::options().append(true).open(notes)?;
            thread::spawn(move || io::copy(&mut stderr, &mut log));
            (child, Door::Address(address))
        } else {
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
            let pipe = Arc::new(Pipe {
                input: Mutex::new(child.stdin.take()),
                waiting: Mutex::new(Some(HashMap::new())),
            });
            let (output, ledger) = (child.stdout.take().context("no stdout")?, Arc::clone(&stage.ledger));
            let reader = Arc::clone(&pipe);
            thread::spawn(move || reader.deliver(output, &ledger));
            (child, Door::Pipe(pipe))
        };
        let life = Arc::new(Self {
            id: child.id(),
            door,
            bearer: format!("Bearer {}", stage.token),
            child: Mutex::new(child),
            was_killed: false.into(),
        });
        if let Transport::Stdio(era) = transport {
            Client::new(Arc::clone(&life), era).greet()?;
        }
        Ok(life)
    }

    pub(crate) fn was_killed(&self) -> bool {
        self.was_killed.load(Ordering::SeqCst)
    }

    fn kill(&self) -> Result<()> {
        let mut child = locked(&self.child);
        let early = child.try_wait()?;
        self.was_killed.store(true, Ordering::SeqCst);
        child.kill()?;
        child.wait()?;
        ensure!(early.is_none(), "Kitbag ended by itself");
        Ok(())
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

/// Standard streams, which several callers use at once.
pub(crate) struct Pipe {
    input: Mutex<Option<ChildStdin>>,
    /// By request id, which is also the progress token. `None` once the output has ended.
    waiting: Mutex<Option<HashMap<u64, Sender<Value>>>>,
}

impl Pipe {
    pub(crate) fn send(&self, message: &Value) -> Result<()> {
        let line = format!("{message}\n");
        Ok(locked(&self.input).as_mut().context("the input is closed")?.write_all(line.as_bytes())?)
    }

    pub(crate) fn expect(&self, id: u64) -> Receiver<Value> {
        let (sender, receiver) = mpsc::channel();
        if let Some(waiting) = locked(&self.waiting).as_mut() {
            waiting.insert(id, sender);
        }
        receiver
    }

    fn deliver(&self, output: ChildStdout, ledger: &Ledger) {
        let (mut output, mut line) = (BufReader::new(output), Vec::new());
        // A kill may cut the last line short.
        while output.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            if self.route(&line).is_none() {
                ledger.breach(format!("nobody waits for {:.300}", String::from_utf8_lossy(&line)));
            }
            line.clear();
        }
        locked(&self.waiting).take();
    }

    fn route(&self, line: &[u8]) -> Option<()> {
        let message: Value = serde_json::from_slice(line).ok()?;
        let mut waiting = locked(&self.waiting);
        let sender = match message["method"].as_str() {
            None => waiting.as_mut()?.remove(&message["id"].as_u64()?)?,
            Some("notifications/progress") => {
                waiting.as_ref()?.get(&message["params"]["progressToken"].as_u64()?)?.clone()
            }
            Some(_) => return Some(()),
        };
        // A caller that cancelled listens no more.
        let _ = sender.send(message);
        Some(())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
