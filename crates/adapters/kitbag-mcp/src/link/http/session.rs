//! The session of a legacy server: opened, renewed when the server forgets it, and ended.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_net::{Bytes, Method, Response};
use kitbag_ports::{Credentials, LoggerExt};
use kitbag_wire::encode;
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::SetOnce, time::timeout};

use super::{
    answer::{Rejection, accepted, reply_in},
    post::Post,
    remote::{Remote, with_message},
    route::Route,
};
use crate::exchange::Failure;

pub(super) const INITIALIZED: &str = "notifications/initialized";
/// How long a stop waits for the server to answer the DELETE that ends the session.
const END_SESSION_TIMEOUT: Duration = Duration::from_secs(2);
/// How long requests wait for the GET stream. Some servers and proxies send no headers before its first event.
const HEAD_START: Duration = Duration::from_millis(500);

pub(super) struct Session {
    /// `None` for a stateless server.
    pub(super) id: Option<String>,
    pub(super) version: String,
    pub(super) route: Route,
    /// The `initialize` request that opened the session, which is sent again to renew it.
    greeting: Bytes,
    /// Set once the server has answered the request for the GET stream in any way, or [`HEAD_START`] has passed.
    ready: SetOnce<()>,
}

impl Session {
    pub(super) fn set_ready(&self) {
        let _ = self.ready.set(());
    }

    /// Waits for the GET stream to open. A server may send a call's questions on it, and drops them if it is not open
    /// yet.
    pub(super) async fn until_ready(&self) {
        if !self.ready.initialized() && timeout(HEAD_START, self.ready.wait()).await.is_err() {
            self.set_ready();
        }
    }
}

/// What a rejected request says of its session.
pub(super) enum SessionStatus {
    Known,
    /// The server rejected the request because it had forgotten the session, and so ran nothing.
    LostBeforeTheRequest,
    /// The server has forgotten the session, but may have rejected the request for another reason.
    Lost,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InitializeResult {
    protocol_version: String,
}

impl Remote {
    pub(super) async fn open_session(&self, post: &Post) -> Result<(), Failure> {
        let (session, reply) = self.initialize(&post.message, &self.latest_credentials()).await?;
        self.session.send_replace(Some(session));
        self.inbox.receive_for(post.id, &reply);
        Ok(())
    }

    /// Sends `initialize`, and returns the new session and the server's whole reply.
    async fn initialize(
        &self,
        greeting: &Bytes,
        credentials: &Credentials,
    ) -> Result<(Arc<Session>, Vec<u8>), Failure> {
        let route = Route::default();
        let request = with_message(route.direct(self.authorized(Method::POST, credentials)?)?, greeting)?;
        let response = self.send_opening(request.with_timeout(self.patience), &route).await?;
        let response = accepted(response, None).await?;
        let id = response.header("mcp-session-id").map(str::to_owned);
        let mut found = None;
        self.read(response, None, |message| {
            found = reply_in(&message).map(|outcome| (outcome, message));
            std::future::ready(found.is_some())
        })
        .await?;
        let malformed =
            || Error::new(ErrorCode::Upstream, "the reply to `initialize` names no protocol version");
        let (outcome, reply) = found.ok_or_else(malformed)?;
        let result = outcome.map_err(Failure::Refused)?;
        let agreement: InitializeResult = serde_json::from_str(result.as_str()).map_err(|_| malformed())?;
        let (version, greeting) = (agreement.protocol_version, greeting.clone());
        Ok((Arc::new(Session { id, version, route, greeting, ready: SetOnce::new() }), reply))
    }

    /// Finds out whether the server still knows the session. Servers report a forgotten one in many ways, so an unclear
    /// rejection is tested with a ping.
    pub(super) async fn session_status(
        &self,
        rejection: &Rejection,
        session: &Session,
        credentials: &Credentials,
    ) -> SessionStatus {
        let blames_session = match rejection {
            Rejection::UnknownSession => return SessionStatus::LostBeforeTheRequest,
            Rejection::MaybeUnknownSession { blames_session, .. } => *blames_session,
            Rejection::Other(_) => return SessionStatus::Known,
        };
        // Pings can overlap, and each needs an id of its own.
        static PINGS: AtomicU64 = AtomicU64::new(0);
        let id = format!("ping-{}", PINGS.fetch_add(1, Ordering::Relaxed));
        let ping = Bytes::from(json!({ "jsonrpc": "2.0", "id": id, "method": "ping" }).to_string());
        let answer = async {
            let request = self.post(&ping, credentials, Some(session))?.with_timeout(self.patience);
            accepted(self.send(request).await?, Some(session)).await
        };
        match answer.await {
            Ok(response) => {
                // Some servers fail if the stream of a reply is closed before they have written to it.
                self.discard_reply(response).await;
                SessionStatus::Known
            }
            Err(Rejection::Other(_)) => SessionStatus::Known,
            Err(_) if blames_session => SessionStatus::LostBeforeTheRequest,
            Err(_) => SessionStatus::Lost,
        }
    }

    /// Opens a session in place of `lost`. Concurrent requests that find it lost share one new session.
    pub(super) async fn renew_session(
        &self,
        lost: &Arc<Session>,
        credentials: &Credentials,
    ) -> Result<Arc<Session>> {
        let _turn = self.renewal.lock().await;
        if let Some(newer) = self.current_session().filter(|current| !Arc::ptr_eq(current, lost)) {
            return Ok(newer);
        }
        let error = match self.initialize_again(lost, credentials).await {
            Ok(session) => {
                self.logger.debug("an MCP server forgot its session, and a new one was opened", &[]);
                self.session.send_replace(Some(Arc::clone(&session)));
                return Ok(session);
            }
            Err(error) if error.code() == ErrorCode::Unauthorized => return Err(error),
            Err(error) => error,
        };
        Err((error
            .with_code(ErrorCode::NotSent)
            .context("the server forgot its session and opens no new one"))
        .with_remedy_in(Remedy::Refresh, |step| {
            format!("check that the server is running; if it has changed, {step}")
        }))
    }

    async fn initialize_again(&self, lost: &Session, credentials: &Credentials) -> Result<Arc<Session>> {
        let (session, _) = self.initialize(&lost.greeting, credentials).await?;
        self.tell(&encode::notification(INITIALIZED, json!({})).into(), credentials, Some(&session)).await?;
        let settings: Vec<_> = {
            let sent_settings = self.sent_settings();
            sent_settings.log_level.iter().chain(sent_settings.subscriptions.values()).cloned().collect()
        };
        for setting in settings {
            // Calls go ahead whatever the answer is.
            if let Ok(response) = self.tell(&setting, credentials, Some(&session)).await {
                self.discard_reply(response).await;
            }
        }
        Ok(session)
    }

    /// Reads a response up to its reply, and ignores both the reply and any failure.
    async fn discard_reply(&self, response: Response) {
        let _ = self.read(response, None, |message| std::future::ready(reply_in(&message).is_some())).await;
    }

    pub(super) async fn end_session(&self) {
        if let Some(session) = self.current_session().filter(|session| session.id.is_some())
            && let Ok(request) = self.request(Method::DELETE, &self.latest_credentials(), Some(&session))
        {
            let _ = self.send(request.with_timeout(END_SESSION_TIMEOUT)).await;
        }
    }
}
