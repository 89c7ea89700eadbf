//! The server's address, and what each request to it carries.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use kitbag_core::{Endpoint, Limits, McpSource, McpTransport, Result};
use kitbag_net::{Bytes, Method, Net, Request, Response, StatusCode, Url};
use kitbag_ports::{Credentials, ExposeSecret, Launch, Logger};
use tokio::sync::watch;

use super::session::Session;
use crate::link::Inbox;

pub(super) const JSON: &str = "application/json";
pub(super) const EVENTS: &str = "text/event-stream";
pub(super) const VERSION_HEADER: &str = "MCP-Protocol-Version";

pub(super) struct Remote {
    pub(super) net: Net,
    pub(super) endpoint: Endpoint,
    /// Whether it speaks HTTP+SSE.
    pub(super) is_sse: bool,
    /// Where such a server takes messages, once it has said so.
    pub(super) post_url: watch::Sender<Option<Url>>,
    /// Whether the server wants the path with its last slash added or taken away.
    flips_slash: AtomicBool,
    /// How long a message that no caller waits for may take.
    pub(super) patience: Duration,
    pub(super) limits: Limits,
    pub(super) inbox: Arc<dyn Inbox>,
    pub(super) logger: Arc<dyn Logger>,
    /// Those of the latest call, for what belongs to no call.
    pub(super) credentials: watch::Sender<Arc<Credentials>>,
    /// It is there once a legacy server has accepted `initialize`.
    pub(super) session: watch::Sender<Option<Arc<Session>>>,
    pub(super) renewal: tokio::sync::Mutex<()>,
    said: Mutex<Said>,
}

/// What later requests, or a new session, have to repeat.
#[derive(Default)]
pub(super) struct Said {
    pub(super) modern_version: Option<String>,
    pub(super) log_level: Option<Bytes>,
    /// Each `resources/subscribe` that is in force, by URI.
    pub(super) subscriptions: BTreeMap<String, Bytes>,
}

impl Remote {
    pub(super) fn new(
        endpoint: &Endpoint,
        source: &McpSource,
        launch: &Launch,
        net: &Net,
        inbox: Arc<dyn Inbox>,
    ) -> Self {
        Self {
            net: net.clone(),
            endpoint: endpoint.clone(),
            flips_slash: AtomicBool::new(false),
            is_sse: matches!(source.transport, McpTransport::Sse(_)),
            post_url: watch::Sender::new(None),
            patience: source.start_timeout,
            limits: launch.limits,
            inbox,
            logger: Arc::clone(&launch.logger),
            credentials: watch::Sender::new(Arc::clone(&launch.credentials)),
            session: watch::Sender::new(None),
            renewal: tokio::sync::Mutex::default(),
            said: Mutex::default(),
        }
    }

    pub(super) fn said(&self) -> MutexGuard<'_, Said> {
        self.said.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn origin(&self) -> String {
        self.endpoint.url.origin()
    }

    pub(super) fn note_credentials(&self, credentials: &Arc<Credentials>) {
        self.credentials.send_replace(Arc::clone(credentials));
    }

    pub(super) fn latest_credentials(&self) -> Arc<Credentials> {
        Arc::clone(&self.credentials.borrow())
    }

    pub(super) fn current_session(&self) -> Option<Arc<Session>> {
        self.session.borrow().clone()
    }

    pub(super) fn request(
        &self,
        method: Method,
        credentials: &Credentials,
        session: Option<&Session>,
    ) -> Result<Request> {
        let token = credentials.access_token.as_ref().map(ExposeSecret::expose_secret);
        let mut request = Request::to_endpoint(
            method,
            &self.endpoint,
            |name| Ok(credentials.get(name)?.expose_secret()),
            token,
        )?;
        if self.flips_slash.load(Ordering::Relaxed) {
            request.url.set_path(&flipped(&request.url));
        }
        let Some(Session { id, version, .. }) = session else { return Ok(request) };
        if let Some(id) = id {
            request = request.with_secret_header("Mcp-Session-Id", id)?;
        }
        request.with_header(VERSION_HEADER, version)
    }

    pub(super) fn post(
        &self,
        message: &Bytes,
        credentials: &Credentials,
        session: Option<&Session>,
    ) -> Result<Request> {
        (self.request(Method::POST, credentials, session)?.with_body(JSON, message.clone()))
            .with_header("Accept", "application/json, text/event-stream")
    }

    /// A GET for the session's events, from after the one with the id `after`.
    pub(super) async fn events(&self, session: &Session, after: Option<&str>) -> Result<Response> {
        let request = self.request(Method::GET, &self.latest_credentials(), Some(session))?;
        let request = after.into_iter().try_fold(request, |it, id| it.with_header("Last-Event-ID", id))?;
        self.send(request.with_header("Accept", EVENTS)?).await
    }

    /// Follows one kind of redirect: the one by which web frameworks add or drop a last slash.
    pub(super) async fn send(&self, mut request: Request) -> Result<Response> {
        let response = self.net.send(request.clone()).await?;
        let keeps_method =
            matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let is_slash = |to: &Url| to.origin() == request.url.origin() && to.path() == flipped(&request.url);
        let Some(target) = response.redirect().filter(|to| keeps_method && is_slash(to)) else {
            return response.refuse_redirect();
        };
        request.url.set_path(target.path());
        let response = self.net.send(request).await?.refuse_redirect()?;
        self.flips_slash.store(true, Ordering::Relaxed);
        Ok(response)
    }
}

fn flipped(url: &Url) -> String {
    url.path().strip_suffix('/').map_or_else(|| format!("{}/", url.path()), str::to_owned)
}
