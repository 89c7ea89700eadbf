//! A link over the standard streams of a process.

use std::{io, sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, Process, Result};
use kitbag_ports::{ExposeSecret, Launch, Level, LoggerExt, async_trait, fields};
use kitbag_process::{Child, Program};
use kitbag_wire::{Closed, Frame, FrameReader, Outbox, Receipt, aside, is_large};
use tokio::{io::AsyncRead, sync::watch, task::JoinHandle, time::timeout};

use super::{InFlightRequest, Inbox, Link, Manner, Outgoing, may_quote};

/// How long the exit and the end of the output wait for each other. They come together, unless the server
/// closed a stream and lives on, or a detached process holds the pipe.
const LINGER: Duration = Duration::from_millis(500);

pub(super) struct StdioLink {
    outbox: Outbox,
    child: Arc<Child>,
    /// Its receiver is dropped when the processes are gone.
    ending: watch::Sender<Option<Manner>>,
}

impl StdioLink {
    pub(super) fn open(process: &Process, launch: &Launch, inbox: Arc<dyn Inbox>) -> Result<Self> {
        let mut program = Program::new(process)
            .with_secrets(|name| Ok(launch.credentials.get(name)?.expose_secret().to_owned()))?
            .with_env(&launch.extra_env)
            .with_private_paths(&launch.private_paths)
            .with_workspace(launch.workspace.clone())
            .with_variables_of_another(launch.variables.clone())
            .with_search_path(launch.search_path.as_deref());
        if launch.logger.enabled(Level::Debug) && may_quote(launch) {
            let logger = Arc::clone(&launch.logger);
            program = program.on_stderr_line(move |line| {
                logger.debug("an MCP server wrote to stderr", fields![line = line])
            });
        }
        let (child, pipes) = program.spawn()?;
        let child = Arc::new(child);
        let (outbox, pump) = Outbox::new(pipes.stdin);
        let (ending, is_ending) = watch::channel(None);
        let frames = FrameReader::new(pipes.stdout, launch.limits.message_bytes);
        let supervisor = Supervisor {
            child: Arc::clone(&child),
            outbox: outbox.clone(),
            writer: tokio::spawn(pump),
            reader: tokio::spawn(read(frames, Arc::clone(&inbox))),
            inbox,
            is_ending,
        };
        tokio::spawn(supervisor.run());
        Ok(Self { outbox, child, ending })
    }
}

#[async_trait]
impl Link for StdioLink {
    fn send(&self, message: Vec<u8>) -> Result<(), Closed> {
        self.outbox.send(message).map(drop)
    }

    fn request(&self, request: Outgoing<'_>) -> Result<Box<dyn InFlightRequest>, Closed> {
        Ok(Box::new(Queued { receipt: self.outbox.send(request.message)?, outbox: self.outbox.clone() }))
    }

    fn explain(&self, error: Error) -> Error {
        with_stderr(error, &self.child)
    }

    fn process_id(&self) -> Option<u32> {
        Some(self.child.id())
    }

    fn end(&self, manner: Manner) {
        self.ending.send_modify(|ending| *ending = Some(manner).max(*ending));
        self.outbox.close();
    }

    async fn gone(&self) {
        self.ending.closed().await;
    }
}

pub(super) struct Queued {
    pub(super) outbox: Outbox,
    pub(super) receipt: Receipt,
}

impl InFlightRequest for Queued {
    fn withdraw(&self) -> bool {
        if !self.outbox.has_left(self.receipt) {
            self.outbox.abort();
        }
        !self.outbox.has_left(self.receipt)
    }

    fn abandon(&self) -> bool {
        true
    }
}

pub(super) async fn read(mut frames: FrameReader<impl AsyncRead + Unpin>, inbox: Arc<dyn Inbox>) {
    while let Ok(Some(frame)) = frames.next().await {
        match frame {
            Frame::Line(line) if is_large(line.len()) => {
                let (bytes, line, inbox) = (line.len(), frames.take_line(), Arc::clone(&inbox));
                aside(bytes, move || inbox.receive(Frame::Line(line.as_bytes()))).await;
            }
            frame => inbox.receive(frame),
        }
    }
}

/// Waits for the first sign of the end, and then ends the rest.
struct Supervisor {
    child: Arc<Child>,
    outbox: Outbox,
    writer: JoinHandle<io::Result<()>>,
    reader: JoinHandle<()>,
    inbox: Arc<dyn Inbox>,
    is_ending: watch::Receiver<Option<Manner>>,
}

impl Supervisor {
    async fn run(mut self) {
        let is_lost = tokio::select! {
            biased;
            _ = self.is_ending.wait_for(Option::is_some) => false,
            _ = self.child.wait() => true,
            _ = &mut self.reader => true,
            Ok(Err(_)) = &mut self.writer => true,
        };
        if is_lost {
            self.report_loss().await;
        } else {
            tokio::select! {
                biased;
                _ = self.is_ending.wait_for(|ending| *ending == Some(Manner::Abrupt)) => {}
                _ = self.child.stop() => {}
            }
        }
        self.child.kill().await;
        self.reader.abort();
        self.writer.abort();
    }

    async fn report_loss(&mut self) {
        self.outbox.abort();
        let how = match timeout(LINGER, self.child.wait()).await {
            Ok(exit) => exit.to_string(),
            Err(_) => "closed its standard input or output".to_owned(),
        };
        // Answers that it wrote before it ended still count.
        if !self.reader.is_finished() {
            let _ = timeout(LINGER, &mut self.reader).await;
        }
        let cause = Error::new(ErrorCode::Upstream, format!("the server {how}"))
            .with_hint("call it again, which starts a new server");
        self.inbox.lost(with_stderr(cause, &self.child));
    }
}

fn with_stderr(error: Error, child: &Child) -> Error {
    let tail = child.stderr(4096);
    if tail.is_empty() {
        return error;
    }
    let explained = Error::new(error.code(), format!("{}; its stderr: {tail}", error.message()));
    explained.with_hint_of(&error)
}
