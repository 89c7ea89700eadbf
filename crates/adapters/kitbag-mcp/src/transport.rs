//! rmcp's view of an [`Exchange`].
//!
//! rmcp's requests take their ids from the exchange like all others, so two handshakes can share one link.

use std::{future::ready, sync::Arc};

use kitbag_core::{JsonText, Limits, ObjectWriter, count_values};
use kitbag_wire::{Closed, Message, RpcError, code, encode};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use serde_json::json;
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    exchange::{Exchange, Failure},
    question,
    router::{Listener, ServerRequest},
};

/// Requests of the server that may wait for an answer at once.
const QUEUED_REQUESTS: usize = 256;

pub(crate) struct RmcpTransport {
    exchange: Arc<Exchange>,
    requests: mpsc::Receiver<ServerRequest>,
    /// Each gives the reply to one of rmcp's requests, or `None` if the connection has ended.
    replies: JoinSet<Option<ServerJsonRpcMessage>>,
}

impl RmcpTransport {
    /// A transport, and what to give the router so that the server's requests reach it.
    pub(crate) fn new(exchange: Arc<Exchange>) -> (Self, mpsc::Sender<ServerRequest>) {
        let (sender, requests) = mpsc::channel(QUEUED_REQUESTS);
        (Self { exchange, requests, replies: JoinSet::new() }, sender)
    }

    fn forward(&mut self, message: &ClientJsonRpcMessage) -> Result<(), Closed> {
        let mut line = serde_json::to_vec(message).map_err(|_| Closed)?;
        let Ok(Message::Request { id, method, params }) = Message::parse(&line) else {
            line.push(b'\n');
            // A closed link is reported by the router, with its cause.
            let _ = self.exchange.send(line);
            return Ok(());
        };
        let mut params = params.map_or_else(|| JsonText::from_value(&json!({})), JsonText::from);
        if method == "initialize" {
            // rmcp's types would drop the members of a capability that it does not know.
            let capabilities =
                question::capabilities(&self.exchange.router.declared, question::Extensions::FOR_LISTING);
            let rest = ObjectWriter::default().with_members(&params, &["capabilities"]);
            params = rest.with("capabilities", &capabilities).finish();
        }
        let pending = self
            .exchange
            .request(&method, Listener::Nobody, None, |_| params)
            .map_err(|_| Closed)?
            .without_cancelling();
        let (id, exchange) = (id.to_owned(), Arc::clone(&self.exchange));
        self.replies.spawn(async move {
            let error = match pending.reply().await {
                Ok(result) if has_too_many_values(&result) => {
                    RpcError::new(code::PARSE_ERROR, "the answer has too many values for a handshake")
                }
                Ok(result) => match serde_json::from_slice(&encode::result(&id, result)) {
                    Ok(message) => return Some(message),
                    Err(error) => RpcError::new(code::PARSE_ERROR, error.to_string()),
                },
                Err(Failure::Refused(mut error)) => {
                    error.data.take_if(|data| has_too_many_values(data));
                    error
                }
                Err(Failure::Unanswered(_)) if exchange.router.ended().is_some() => return None,
                Err(Failure::Unanswered(error)) => RpcError::new(code::INTERNAL_ERROR, error.message()),
            };
            serde_json::from_slice(&encode::error(&id, &error)).ok()
        });
        Ok(())
    }
}

/// rmcp parses a message into a tree, which for millions of values would take gigabytes.
fn has_too_many_values(json: &JsonText) -> bool {
    count_values(json.as_str().as_bytes()) > Limits::default().input_values
}

impl Transport<RoleClient> for RmcpTransport {
    type Error = Closed;

    fn send(
        &mut self,
        item: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Closed>> + Send + 'static {
        ready(self.forward(&item))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let ServerRequest { id, text } = tokio::select! {
                Some(reply) = self.replies.join_next() => return reply.ok().flatten(),
                Some(request) = self.requests.recv() => request,
                else => return None,
            };
            if let Some(request) = text.and_then(|text| serde_json::from_str(text.as_str()).ok()) {
                return Some(request);
            }
            let error = RpcError::new(code::INVALID_REQUEST, "the request is malformed or too large");
            let _ = self.exchange.send(encode::error(id, &error));
        }
    }

    /// The link belongs to the connection, and outlives a handshake that is given up.
    async fn close(&mut self) -> Result<(), Closed> {
        Ok(())
    }
}
