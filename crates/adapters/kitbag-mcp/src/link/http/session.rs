//! The session of a legacy server: opened, renewed when the server forgets it, and ended.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_net::{Bytes, Method};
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
/// How long a stop waits for the server to take the end of the session.
const FAREWELL: Duration = Duration::from_secs(2);
/// How long requests wait for the GET stream. Some servers and proxies send no headers before its first event.
const HEAD_START: Duration = Duration::from_millis(500);

pub(super) struct Session {
    /// A stateless server gives none.
    pub(super) id: Option<String>,
    pub(super) version: String,
    pub(super) route: Route,
    /// The `initialize` that opened it.
    greeting: Bytes,
    /// Set once the GET stream has been answered in any way, or has had its head start.
    ready: SetOnce<()>,
}

impl Session {
    pub(super) fn set_ready(&self) {
        let _ = self.ready.set(());
    }

    /// A server may put a call's questions on the GET stream, and drops them if that is not open yet.
    pub(super) async fn until_ready(&self) {
        if !self.ready.initialized() && timeout(HEAD_START, self.ready.wait()).await.is_err() {
            self.set_ready();
        }
    }
}

/// What a rejected request says of its session.
pub(super) enum Standing {
    Known,
    /// The server rejected the request for that reason, and so ran nothing.
    LostBeforeTheRequest,
    /// The server no longer knows it, and may have rejected the request for another reason.
    Lost,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Agreement {
    protocol_version: String,
}

impl Remote {
    pub(super) async fn open_session(&self, post: &Post) -> Result<(), Failure> {
        let (session, reply) = self.greet(&post.message, &self.latest_credentials()).await?;
        self.session.send_replace(Some(session));
        self.inbox.receive_for(post.id, &reply);
        Ok(())
    }

    /// Gives the session and the server's whole reply.
    async fn greet(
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
        let agreement: Agreement = serde_json::from_str(result.as_str()).map_err(|_| malformed())?;
        let (version, greeting) = (agreement.protocol_version, greeting.clone());
        Ok((Arc::new(Session { id, version, route, greeting, ready: SetOnce::new() }), reply))
    }

    /// Servers word a forgotten session in many ways, so a doubtful rejection is tested with a ping.
    pub(super) async fn standing(
        &self,
        rejection: &Rejection,
        session: &Session,
        credentials: &Credentials,
    ) -> Standing {
        let blames_session = match rejection {
            Rejection::UnknownSession => return Standing::LostBeforeTheRequest,
            Rejection::Doubtful { blames_session, .. } => *blames_session,
            Rejection::Other(_) => return Standing::Known,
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
                let _ = self.read(response, None, |it| std::future::ready(reply_in(&it).is_some())).await;
                Standing::Known
            }
            Err(Rejection::Other(_)) => Standing::Known,
            Err(_) if blames_session => Standing::LostBeforeTheRequest,
            Err(_) => Standing::Lost,
        }
    }

    /// Replaces `lost`, once for all who find it lost.
    pub(super) async fn renew_session(
        &self,
        lost: &Arc<Session>,
        credentials: &Credentials,
    ) -> Result<Arc<Session>> {
        let _turn = self.renewal.lock().await;
        if let Some(newer) = self.current_session().filter(|current| !Arc::ptr_eq(current, lost)) {
            return Ok(newer);
        }
        let error = match self.greet_again(lost, credentials).await {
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

    async fn greet_again(&self, lost: &Session, credentials: &Credentials) -> Result<Arc<Session>> {
        let (session, _) = self.greet(&lost.greeting, credentials).await?;
        self.tell(&encode::notification(INITIALIZED, json!({})).into(), credentials, Some(&session)).await?;
        let settings: Vec<_> = {
            let said = self.said();
            said.log_level.iter().chain(said.subscriptions.values()).cloned().collect()
        };
        for setting in settings {
            // Calls go ahead whatever the answer is.
            if let Ok(response) = self.tell(&setting, credentials, Some(&session)).await {
                let _ = self
                    .read(response, None, |message| std::future::ready(reply_in(&message).is_some()))
                    .await;
            }
        }
        Ok(session)
    }

    pub(super) async fn end_session(&self) {
        if let Some(session) = self.current_session().filter(|session| session.id.is_some())
            && let Ok(request) = self.request(Method::DELETE, &self.latest_credentials(), Some(&session))
        {
            let _ = self.send(request.with_timeout(FAREWELL)).await;
        }
    }
}
