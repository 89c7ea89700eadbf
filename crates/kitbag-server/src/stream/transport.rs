//! Runs rmcp for the messages that Kitbag does not answer itself.

use std::future::ready;

use kitbag_wire::{Closed, Outbox};
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use crate::mcp::Lifecycle;

/// How many messages can wait for rmcp before reading pauses.
const QUEUE: usize = 32;

/// A message, and a sender that is dropped once the message has been answered.
type Delivery = (ClientJsonRpcMessage, Option<oneshot::Sender<()>>);

/// A running rmcp service. Dropping it stops the service.
pub(super) struct Protocol {
    inbox: mpsc::Sender<Delivery>,
    service: JoinSet<()>,
}

impl Protocol {
    pub(super) fn start(lifecycle: Lifecycle, outbox: Outbox) -> Self {
        let (inbox, deliveries) = mpsc::channel(QUEUE);
        let mut service = JoinSet::new();
        service.spawn(async move {
            let transport = Relay { deliveries, outbox: outbox.clone(), awaited: None };
            match rmcp::serve_server(lifecycle, transport).await {
                Ok(running) => drop(running.waiting().await),
                // rmcp has sent the client the error, and will answer nothing more, so we stop serving.
                Err(rmcp::service::ServerInitializeError::InitializeFailed(_)) => outbox.close(),
                // A modern client can come and go without rmcp ever seeing a request.
                Err(_) => {}
            }
        });
        Self { inbox, service }
    }

    /// Passes a message to rmcp.
    pub(super) async fn forward(&self, message: ClientJsonRpcMessage) {
        let _ = self.inbox.send((message, None)).await;
    }

    /// Passes a request to rmcp, and waits until its answer is in the outbox.
    pub(super) async fn forward_and_wait(&self, request: ClientJsonRpcMessage) {
        let (pending, answered) = oneshot::channel();
        let _ = self.inbox.send((request, Some(pending))).await;
        let _ = answered.await;
    }

    /// Waits until all that was handed over has been answered.
    pub(super) async fn finish(self) {
        let Self { inbox, mut service } = self;
        drop(inbox);
        service.join_next().await;
    }
}

/// rmcp's transport. It reads from the router, and writes to the same outbox as Kitbag's own answers.
struct Relay {
    deliveries: mpsc::Receiver<Delivery>,
    outbox: Outbox,
    awaited: Option<(RequestId, oneshot::Sender<()>)>,
}

impl Transport<RoleServer> for Relay {
    type Error = Closed;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), Closed>> + 'static {
        let sent = serde_json::to_vec(&message).map_err(|_| Closed).and_then(|mut line| {
            line.push(b'\n');
            self.outbox.send(line)
        });
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        self.awaited.take_if(|(id, _)| Some(&*id) == answered);
        ready(sent.map(drop))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let (message, pending) = self.deliveries.recv().await?;
        if let (JsonRpcMessage::Request(request), Some(pending)) = (&message, pending) {
            self.awaited = Some((request.id.clone(), pending));
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), Closed> {
        Ok(())
    }
}
