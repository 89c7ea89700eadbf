//! Sends one message, and sees a request through to its reply.

use std::sync::{Arc, OnceLock};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_net::{Bytes, Response};
use kitbag_ports::{Credentials, LoggerExt, fields};
use kitbag_wire::{aside, meta};
use serde_json::Value;

use super::{
    answer::{Rejection, accepted, reply_in},
    remote::{Remote, VERSION_HEADER},
    session::{Session, SessionStatus},
};
use crate::{
    exchange::Failure,
    link::{Outgoing, Subject},
    mirror,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Initialize,
    Probe,
    /// A request that changes how later requests are served, and so must not be overtaken.
    Setting,
    Subscription,
    Other,
}

pub(super) struct Post {
    pub(super) id: u64,
    pub(super) kind: Kind,
    pub(super) message: Bytes,
    /// The modern protocol revision of the request. `None` in the legacy era.
    pub(super) version: Option<String>,
    headers: Vec<(String, String)>,
    pub(super) credentials: Option<Arc<Credentials>>,
    pub(super) has_left: Arc<OnceLock<bool>>,
}

impl Post {
    pub(super) fn new(Outgoing { id, method, message, origin }: Outgoing<'_>, remote: &Remote) -> Self {
        let kind = match method {
            "initialize" => Kind::Initialize,
            "server/discover" => Kind::Probe,
            "logging/setLevel" => Kind::Setting,
            "subscriptions/listen" => Kind::Subscription,
            _ => Kind::Other,
        };
        let (message, mut sent_settings) = (Bytes::from(message), remote.sent_settings());
        if kind == Kind::Probe {
            let probe: Value = serde_json::from_slice(&message).unwrap_or_default();
            sent_settings.modern_version =
                probe["params"]["_meta"][meta::PROTOCOL_VERSION].as_str().map(str::to_owned);
        } else if kind == Kind::Setting {
            sent_settings.log_level = Some(message.clone());
        }
        let subject = origin.and_then(|origin| origin.subject);
        match (method, subject) {
            ("resources/subscribe", Some(Subject::Named(uri))) => {
                sent_settings.subscriptions.insert(uri.to_owned(), message.clone());
            }
            ("resources/unsubscribe", Some(Subject::Named(uri))) => {
                drop(sent_settings.subscriptions.remove(uri))
            }
            _ => {}
        }
        let is_modern = kind != Kind::Initialize && remote.current_session().is_none();
        let version = sent_settings.modern_version.clone().filter(|_| is_modern && !remote.is_sse);
        drop(sent_settings);
        let mut headers = Vec::new();
        if let Some(version) = &version {
            headers.push((VERSION_HEADER.to_owned(), version.clone()));
            headers.push(("Mcp-Method".to_owned(), method.to_owned()));
            match subject {
                Some(Subject::Call(call)) => headers.extend(mirror::headers(call)),
                Some(Subject::Named(name)) => headers.push(mirror::name(name)),
                None => {}
            }
        }
        if let Some(trace) = origin.and_then(|origin| origin.trace) {
            headers.extend(trace.headers().map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        let credentials = origin.map(|origin| Arc::clone(origin.credentials));
        Self { id, kind, message, version, headers, credentials, has_left: Arc::default() }
    }
}

impl Remote {
    /// Sends a request. When this returns, its reply or failure has been delivered, or an HTTP+SSE server has accepted
    /// it.
    pub(super) async fn run(&self, post: Post) {
        let outcome = match post.kind {
            _ if self.is_sse => self.offer_sse(&post).await,
            Kind::Initialize => self.open_session(&post).await,
            Kind::Subscription => self.subscribe(&post).await,
            _ => self.exchange(&post).await,
        };
        match outcome {
            Ok(()) => {}
            Err(Failure::Unanswered(error))
                if matches!(post.kind, Kind::Initialize | Kind::Probe) && ends_handshake(&error) =>
            {
                self.inbox.lost(error);
            }
            Err(failure) => self.inbox.fail(post.id, failure),
        }
    }

    pub(super) async fn exchange(&self, post: &Post) -> Result<(), Failure> {
        let mut session = self.current_session().filter(|_| post.version.is_none());
        if let Some(session) = &session {
            session.until_ready().await;
        }
        if !post.has_left.get_or_init(|| true) {
            return Ok(());
        }
        let credentials = post.credentials.clone().unwrap_or_else(|| self.latest_credentials());
        let mut answer = self.offer(post, &credentials, session.as_deref()).await;
        if let (Err(rejection), Some(old)) = (&answer, &session) {
            match self.session_status(rejection, old, &credentials).await {
                SessionStatus::Known => {}
                SessionStatus::LostBeforeTheRequest => {
                    let renewed = self.renew_session(old, &credentials).await;
                    let renewed = renewed.inspect_err(|error| self.give_up(post.id, error))?;
                    renewed.until_ready().await;
                    session = Some(renewed);
                    answer = self.offer(post, &credentials, session.as_deref()).await;
                }
                // This request keeps its own failure. If no new session opens, the next one tries again.
                SessionStatus::Lost => drop(self.renew_session(old, &credentials).await),
            }
        }
        let take = |message: Vec<u8>| {
            let (inbox, id, kind) = (Arc::clone(&self.inbox), post.id, post.kind);
            aside(message.len(), move || {
                inbox.receive_for(id, &message);
                match kind {
                    // Nobody waits for its reply, but later requests must.
                    Kind::Setting => reply_in(&message).is_some(),
                    _ => !inbox.is_waiting(id),
                }
            })
        };
        Ok(self.read(answer?, session.as_deref(), take).await?)
    }

    /// Fails a request whose session could not be renewed. If no other call is in flight, the server is reported as
    /// lost: it may have changed its era, which only a new handshake can find out.
    fn give_up(&self, id: u64, error: &Error) {
        // Failing the request first keeps it from counting as lost in flight.
        self.inbox.fail(id, error.clone().into());
        if error.code() != ErrorCode::Unauthorized && !self.inbox.has_calls() {
            self.inbox.lost(error.clone());
        }
    }

    async fn offer(
        &self,
        post: &Post,
        credentials: &Credentials,
        session: Option<&Session>,
    ) -> Result<Response, Rejection> {
        let request = self.post(&post.message, credentials, session)?;
        let request = post
            .headers
            .iter()
            .try_fold(request, |it, (name, value)| it.with_portable_header(name, value))?;
        let response = match post.kind {
            Kind::Probe => self.send_opening(request, &self.route).await?,
            _ => self.send(request).await?,
        };
        accepted(response, session).await
    }

    /// Sends a notification, or the answer to a request of the server.
    pub(super) async fn notify(&self, message: Vec<u8>) {
        let (message, session) = (Bytes::from(message), self.current_session());
        if let Err(error) = self.tell(&message, &self.latest_credentials(), session.as_deref()).await {
            self.logger.warn("an MCP server did not take a message", fields![code = error.code().as_str()]);
        }
    }

    pub(super) async fn tell(
        &self,
        message: &Bytes,
        credentials: &Credentials,
        session: Option<&Session>,
    ) -> Result<Response> {
        if self.is_sse {
            return self.post_sse(message, credentials).await?.require_success().await;
        }
        let request = self.post(message, credentials, session)?.with_timeout(self.patience);
        self.send(request).await?.require_success().await
    }
}

/// Whether the other era's handshake would fail in the same way, and so is not worth trying.
fn ends_handshake(error: &Error) -> bool {
    use ErrorCode::{
        AddressRefused, Disconnected, InvalidDefinition, NotSent, RedirectRefused, Unauthorized,
    };
    matches!(
        error.code(),
        NotSent | AddressRefused | Unauthorized | RedirectRefused | Disconnected | InvalidDefinition
    )
}
