//! The identity on whose behalf a request is served, with its MCP sessions.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};
use kitbag_core::Result;
use kitbag_engine::{LiveView, Toolbox};
use tokio::sync::watch;

use super::{
    App,
    members::Members,
    oauth::{self, sign_ins::Audience},
    problem::Problem,
    sessions::Sessions,
    share::OwnerUsage,
};
use crate::mcp::{Listings, Session};

/// One loadout of one toolbox, with the clients that use it. Nothing of one principal is reachable from another.
pub(super) struct Principal {
    pub(super) listings: Arc<Listings>,
    /// Modern clients cannot be told apart, so they are one client of the engine.
    pub(super) modern: Arc<Session>,
    pub(super) legacy: Arc<Sessions>,
    /// The owner's usage, which the owner's other principals count towards too.
    pub(super) share: Arc<OwnerUsage>,
    is_revoked: watch::Sender<bool>,
}

impl Principal {
    /// In the audit log, `identity` is put before the name that each client gives itself.
    pub(super) async fn new(
        live: LiveView,
        identity: Option<Arc<str>>,
        share: Arc<OwnerUsage>,
    ) -> Result<Arc<Self>> {
        let listings = Arc::new(Listings::new(live).with_identity(identity));
        let modern = Session::open_shared(Arc::clone(&listings)).await?;
        Ok(Arc::new(Self {
            listings,
            modern,
            legacy: Arc::default(),
            share,
            is_revoked: watch::Sender::new(false),
        }))
    }

    /// Whether a request is in flight or a stream is open. Each of those holds the principal or a session guard.
    pub(super) fn is_in_use(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1 || self.legacy.has_visits()
    }

    /// Cancels the principal's requests in flight.
    pub(super) fn revoke(&self) {
        self.is_revoked.send_replace(true);
    }

    pub(super) fn is_revoked(&self) -> bool {
        *self.is_revoked.borrow()
    }

    /// The outcome of `work`, which is dropped if the principal is revoked first.
    pub(super) async fn unless_revoked<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut is_revoked = self.is_revoked.subscribe();
        tokio::select! {
            biased;
            _ = is_revoked.wait_for(|is_revoked| *is_revoked) => None,
            outcome = work => Some(outcome),
        }
    }

    /// Ends the subscriptions and questions that would keep connections open for ever.
    pub(super) fn wind_down(&self) {
        self.modern.end();
        self.legacy.all().iter().for_each(|legacy| legacy.session.end());
    }

    /// Cancels the remaining requests, and returns once the clients' servers have stopped.
    pub(super) async fn close(&self) {
        self.legacy.remove_all();
        if let Some(client) = self.modern.dismiss() {
            client.close().await;
        }
    }
}

/// How a request finds its principal.
pub(super) enum Access {
    /// There is no authentication, and all requests share one principal.
    Open(Arc<Principal>),
    /// Each token and each sign-in has its own principal.
    Tokens(Box<Members>),
}

impl Access {
    pub(super) fn principals(&self) -> Vec<Arc<Principal>> {
        match self {
            Self::Open(principal) => vec![Arc::clone(principal)],
            Self::Tokens(members) => members.principals(),
        }
    }

    pub(super) fn toolboxes(&self) -> Vec<Toolbox> {
        match self {
            Self::Open(principal) => vec![principal.modern.live().toolbox().clone()],
            Self::Tokens(members) => members.toolboxes(),
        }
    }
}

/// Extracts a request's principal. A route that takes this refuses unauthenticated requests.
pub(super) struct Admitted(pub(super) Arc<Principal>);

impl FromRequestParts<Arc<App>> for Admitted {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        Ok(Self(match &app.access {
            Access::Open(principal) => Arc::clone(principal),
            Access::Tokens(members) => match members.admit(parts, &app.limits, Audience::Mcp).await {
                Ok((member, _)) => Arc::clone(&member.principal),
                Err(problem) => return Err(problem.challenging(oauth::challenge(app, &parts.headers))),
            },
        }))
    }
}
