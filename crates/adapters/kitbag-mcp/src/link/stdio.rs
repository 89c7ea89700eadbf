//! A link over the standard streams of a process.

use std::{io, sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, Process, Result};
use kitbag_ports::{ExposeSecret, Launch, Level, LoggerExt, async_trait, fields};
use kitbag_process::{Child, Program};
use kitbag_wire::{Closed, Frame, FrameReader, Outbox, Receipt, aside, is_large};
use tokio::{io::AsyncRead, sync::watch, task::JoinHandle, time::timeout};

use super::{EndMode, InFlightRequest, Inbox, Link, Outgoing, may_quote};

/// How long to wait for the process's exit after its output ends, and the other way round. They come together, unless
/// the server closed a stream and keeps running, or a detached process holds the pipe.
const LINGER: Duration = Duration::from_millis(500);

pub(super) struct StdioLink {
    outbox: Outbox,
    child: Arc<Child>,
    /// Tells the supervisor to end the server. The channel closes when the server's processes are gone.
    ending: watch::Sender<Option<EndMode>>,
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
        Queued::send(&self.outbox, request)
    }

    fn explain(&self, error: Error) -> Error {
        with_stderr(error, &self.child)
    }

    fn process_id(&self) -> Option<u32> {
        Some(self.child.id())
    }

    fn end(&self, mode: EndMode) {
        mode.signal(&self.ending);
        self.outbox.close();
    }

    async fn gone(&self) {
        self.ending.closed().await;
    }
}

/// A request in the outbox of a byte stream.
pub(super) struct Queued {
    outbox: Outbox,
    receipt: Receipt,
}

impl Queued {
    pub(super) fn send(outbox: &Outbox, request: Outgoing<'_>) -> Result<Box<dyn InFlightRequest>, Closed> {
        Ok(Box::new(Self { receipt: outbox.send(request.message)?, outbox: outbox.clone() }))
    }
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

/// Waits until the link is ended, the process exits or a stream closes, and then shuts down everything else.
struct Supervisor {
    child: Arc<Child>,
    outbox: Outbox,
    writer: JoinHandle<io::Result<()>>,
    reader: JoinHandle<()>,
    inbox: Arc<dyn Inbox>,
    is_ending: watch::Receiver<Option<EndMode>>,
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
                _ = self.is_ending.wait_for(|ending| *ending == Some(EndMode::Abrupt)) => {}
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
        // Replies that the server wrote before it ended are still delivered.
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
