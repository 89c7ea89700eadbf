//! What happens to running servers, for an embedding program to follow.

use std::{sync::Arc, time::Duration};

use kitbag_core::{Drift, Error, Tool, ToolId};
use tokio::sync::broadcast::{
    self,
    error::{RecvError, TryRecvError},
};

use super::Supervisor;

/// How many events a subscriber may fall behind before it loses the oldest.
const BACKLOG: usize = 256;

/// Something that happened to a server of this process.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerEvent {
    /// Its tool.
    pub tool: ToolId,
    /// What happened.
    pub kind: ServerEventKind,
}

/// What happened to a server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ServerEventKind {
    /// It is being started.
    Starting,
    /// It runs.
    Started,
    /// It could not be started.
    StartFailed(Error),
    /// It ended by itself.
    Ended(Error),
    /// It will be started again.
    #[non_exhaustive]
    Recovering {
        /// Which attempt that is, from 1.
        attempt: u32,
        /// How long until then.
        delay: Duration,
    },
    /// Recovery has failed. The next call tries again.
    GaveUp,
    /// Kitbag stopped it.
    Stopped,
    /// It differs from its capture in a new way. An empty drift says that it no longer does.
    Drifted(Arc<Drift>),
}

/// The events of a toolbox's servers. A reader that falls 256 behind loses the oldest.
#[derive(Debug)]
pub struct ServerEvents(broadcast::Receiver<ServerEvent>);

impl ServerEvents {
    /// Waits for the next event. There is none once the toolbox is gone.
    pub async fn next(&mut self) -> Option<ServerEvent> {
        loop {
            match self.0.recv().await {
                Err(RecvError::Lagged(_)) => {}
                received => return received.ok(),
            }
        }
    }

    /// The next event, if it has happened already.
    pub fn try_next(&mut self) -> Option<ServerEvent> {
        loop {
            match self.0.try_recv() {
                Err(TryRecvError::Lagged(_)) => {}
                received => return received.ok(),
            }
        }
    }
}

pub(super) struct Events(broadcast::Sender<ServerEvent>);

impl Default for Events {
    fn default() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }
}

impl Supervisor {
    /// Records an event in the tool's health, and sends it to subscribers. Only MCP tools have a server to report on.
    pub(super) fn report(&self, tool: &Arc<Tool>, kind: ServerEventKind) {
        if tool.definition().source.mcp().is_some() {
            self.health.note(tool, &kind);
            let _ = self.events.0.send(ServerEvent { tool: tool.id().clone(), kind });
        }
    }

    pub(crate) fn events(&self) -> ServerEvents {
        ServerEvents(self.events.0.subscribe())
    }
}
