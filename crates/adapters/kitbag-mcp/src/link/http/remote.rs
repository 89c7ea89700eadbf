//! The server's address, and what each request to it carries.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use kitbag_core::{Endpoint, Error, ErrorCode, Limits, McpSource, McpTransport, Result};
use kitbag_net::{Bytes, Method, Net, Request, Response, StatusCode, Url};
use kitbag_ports::{Credentials, ExposeSecret, Launch, Logger};
use tokio::sync::watch;

use super::{route::Route, session::Session};
use crate::link::Inbox;

pub(super) const JSON: &str = "application/json";
pub(super) const EVENTS: &str = "text/event-stream";
pub(super) const VERSION_HEADER: &str = "MCP-Protocol-Version";

pub(in crate::link) struct Remote {
    pub(super) net: Net,
    pub(super) endpoint: Endpoint,
    /// Whether the server speaks the older HTTP+SSE transport.
    pub(super) is_sse: bool,
    /// The URL to which an HTTP+SSE server wants messages posted, once it has named one.
    pub(super) post_url: watch::Sender<Option<Url>>,
    /// The route of requests outside a legacy session. Each session has a route of its own.
    pub(super) route: Route,
    /// How long a message that no caller waits for may take.
    pub(super) patience: Duration,
    pub(super) limits: Limits,
    pub(super) inbox: Arc<dyn Inbox>,
    pub(super) logger: Arc<dyn Logger>,
    /// The credentials of the latest call, which are used for requests that belong to no call.
    pub(super) credentials: watch::Sender<Arc<Credentials>>,
    /// The current session, once a legacy server has accepted `initialize`.
    pub(super) session: watch::Sender<Option<Arc<Session>>>,
    pub(super) renewal: tokio::sync::Mutex<()>,
    sent_settings: Mutex<SentSettings>,
}

/// What we have told the server, and have to repeat in later requests or in a new session.
#[derive(Default)]
pub(super) struct SentSettings {
    pub(super) modern_version: Option<String>,
    pub(super) log_level: Option<Bytes>,
    /// Each `resources/subscribe` that is in force, by URI.
    pub(super) subscriptions: BTreeMap<String, Bytes>,
}

impl Remote {
    pub(in crate::link) fn new(
        endpoint: &Endpoint,
        source: &McpSource,
        launch: &Launch,
        net: &Net,
        inbox: Arc<dyn Inbox>,
    ) -> Self {
        Self {
            net: net.clone(),
            endpoint: endpoint.clone(),
            route: Route::default(),
            is_sse: matches!(source.transport, McpTransport::Sse(_)),
            post_url: watch::Sender::new(None),
            patience: source.start_timeout,
            limits: launch.limits,
            inbox,
            logger: Arc::clone(&launch.logger),
            credentials: watch::Sender::new(Arc::clone(&launch.credentials)),
            session: watch::Sender::new(None),
            renewal: tokio::sync::Mutex::default(),
            sent_settings: Mutex::default(),
        }
    }

    pub(super) fn sent_settings(&self) -> MutexGuard<'_, SentSettings> {
        self.sent_settings.lock().unwrap_or_else(PoisonError::into_inner)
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

    /// A request for the tool's own URL.
    pub(super) fn authorized(&self, method: Method, credentials: &Credentials) -> Result<Request> {
        let token = credentials.access_token.as_ref().map(ExposeSecret::expose_secret);
        Request::to_endpoint(method, &self.endpoint, |name| Ok(credentials.get(name)?.expose_secret()), token)
    }

    pub(super) fn request(
        &self,
        method: Method,
        credentials: &Credentials,
        session: Option<&Session>,
    ) -> Result<Request> {
        let route = session.map_or(&self.route, |session| &session.route);
        let mut request = route.direct(self.authorized(method, credentials)?)?;
        let Some(Session { id, version, .. }) = session else { return Ok(request) };
        if let Some(id) = id {
            request = request.with_secret_header("Mcp-Session-Id", id)?;
        }
        request.with_portable_header(VERSION_HEADER, version)
    }

    pub(super) fn post(
        &self,
        message: &Bytes,
        credentials: &Credentials,
        session: Option<&Session>,
    ) -> Result<Request> {
        with_message(self.request(Method::POST, credentials, session)?, message)
    }

    /// A GET for the session's events, from after the one with the id `after`.
    pub(super) async fn events(&self, session: &Session, after: Option<&str>) -> Result<Response> {
        let mut request = self.request(Method::GET, &self.latest_credentials(), Some(session))?;
        if let Some(id) = after {
            request = request.with_header("Last-Event-ID", id)?;
        }
        self.send(request.with_header("Accept", EVENTS)?).await
    }

    pub(super) async fn send(&self, request: Request) -> Result<Response> {
        let response = self.net.follow(request).await?.refuse_redirect()?;
        // If the endpoint itself has moved, the GET after a 302 opens an event stream on which the reply never comes.
        if response.referral().is_some_and(|it| it.status == StatusCode::FOUND)
            && response.media_type() != JSON
        {
            let message = format!("{} answered with HTTP 302, which does not lead to a reply", self.origin());
            return Err(Error::new(ErrorCode::RedirectRefused, message).with_hint(
                "it may have run, so check its effect; if the server has moved, change the tool's URL",
            ));
        }
        Ok(response)
    }

    /// Sends a handshake request, and records in `route` where it was answered. The request changes nothing, so it
    /// follows every kind of redirect.
    pub(super) async fn send_opening(&self, request: Request, route: &Route) -> Result<Response> {
        let asked = request.url.clone();
        let response = self.send(request.repeatable()).await?;
        route.settle(&asked, &response);
        Ok(response)
    }
}

pub(super) fn with_message(request: Request, message: &Bytes) -> Result<Request> {
    request.with_body(JSON, message.clone()).with_header("Accept", "application/json, text/event-stream")
}
