//! Reads a client's messages, and hands each to whoever answers it.

use std::{io, sync::Arc};

use kitbag_core::Limits;
use kitbag_wire::{Frame, FrameReader, Message, Outbox, RpcError, code, encode};
use rmcp::model::JsonRpcMessage;
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::{io::AsyncRead, task::JoinSet, time::timeout};

use super::{DRAIN, calls::Calls, transport::Protocol};
use crate::mcp::{
    Lifecycle, RawMethod, RawRequest, Session, announce_changes, cancelled_id, check_values, refusal,
    typed_request,
};

/// While this much waits to be written, no further request is read.
const MAX_BACKLOG: usize = 32 << 20;

pub(super) struct Router {
    session: Arc<Session>,
    outbox: Outbox,
    limits: Limits,
    calls: Calls,
    protocol: Protocol,
    /// Holds the task that tells a legacy client of changes, once there is such a client.
    announcer: JoinSet<()>,
}

impl Router {
    pub(super) fn new(session: Arc<Session>, outbox: Outbox, limits: Limits) -> Self {
        session.link().attach(Arc::new(outbox.clone()));
        Self {
            calls: Calls::new(Arc::clone(&session), outbox.clone()),
            protocol: Protocol::start(Lifecycle::new(Arc::clone(&session)), outbox.clone()),
            announcer: JoinSet::new(),
            session,
            outbox,
            limits,
        }
    }

    /// Serves until the input ends and all that was asked has its answer in the outbox.
    pub(super) async fn run(mut self, reader: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut frames = FrameReader::new(reader, self.limits.message_bytes);
        let outcome = loop {
            self.outbox.drained_to(MAX_BACKLOG).await;
            let frame = tokio::select! {
                biased;
                () = self.calls.reap(), if !self.calls.is_empty() => continue,
                frame = frames.next() => frame,
            };
            match frame {
                Ok(Some(Frame::Line(line))) => self.route(line).await,
                Ok(Some(Frame::Oversized(oversized))) => {
                    let error = refusal(code::INVALID_REQUEST, &self.limits.message_too_large("the message"));
                    if let Some(id) = oversized.id.as_ref().filter(|_| !oversized.is_request) {
                        self.session.link().answered(id.as_raw(), Err(error.clone()));
                    }
                    self.refuse(oversized.id.filter(|_| oversized.is_request), &error);
                }
                Ok(None) => break Ok(()),
                Err(error) => break Err(error),
            }
        };
        self.announcer.abort_all();
        self.session.end();
        let _ = tokio::join!(self.calls.drain(DRAIN), timeout(DRAIN, self.protocol.finish()));
        outcome
    }

    async fn route(&mut self, line: &[u8]) {
        // A line cannot have more values than bytes, so nearly every message skips the count.
        let excess =
            (line.len() > self.limits.input_values).then(|| check_values(line, &self.limits).err()).flatten();
        match Message::parse(line) {
            Ok(Message::Request { id, .. }) if let Some(error) = &excess => self.refuse(id, error),
            Ok(Message::Notification { .. }) if excess.is_some() => {}
            Ok(Message::Request { id, method, params }) => match RawMethod::named(&method) {
                Some(method) => match RawRequest::parse(method, params, &self.session) {
                    Ok(request) => self.calls.start(id.into(), request),
                    Err(error) => self.refuse(id, &error),
                },
                None => {
                    if method == "initialize" {
                        self.session.greet(params);
                    }
                    self.pass_request(id, &method, line).await;
                }
            },
            Ok(Message::Notification { method, params }) => {
                if method == "notifications/cancelled"
                    && cancelled_id(params).is_some_and(|id| self.calls.cancel(&id))
                {
                    return;
                }
                if method == "notifications/roots/list_changed" {
                    return self.session.roots_changed();
                }
                if let Ok(message @ JsonRpcMessage::Notification(_)) = serde_json::from_slice(line) {
                    self.protocol.forward(message).await;
                }
            }
            Ok(Message::Response { id, result }) => self.session.link().answered(id, Ok(result.into())),
            Ok(Message::Error { id: Some(id), error }) => {
                self.session.link().answered(id, Err(RpcError::parse(error)))
            }
            Ok(Message::Error { id: None, .. }) => {}
            Err(malformed) => self.refuse(malformed.id, &malformed.error),
        }
    }

    async fn pass_request(&mut self, id: &RawValue, method: &str, line: &[u8]) {
        let message = match typed_request(line) {
            Ok(message) => message,
            Err(error) => return self.refuse(id, &error),
        };
        match method {
            // Wait for these two, since they affect later requests that the client may already have sent.
            "initialize" | "logging/setLevel" => self.protocol.forward_and_wait(message).await,
            _ => self.protocol.forward(message).await,
        }
        if self.announcer.is_empty() && self.session.negotiated().is_some() {
            self.announcer.spawn(announce_changes(&self.session, Arc::new(self.outbox.clone())));
        }
    }

    fn refuse(&self, id: impl Serialize, error: &RpcError) {
        // A closed outbox ends serving by itself.
        let _ = self.outbox.send(encode::error(id, error));
    }
}
