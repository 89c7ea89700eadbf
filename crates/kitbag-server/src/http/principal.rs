//! On whose behalf a request is served.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};
use kitbag_core::Result;
use kitbag_engine::LiveView;

use super::{App, reply::Refusal, sessions::Sessions};
use crate::mcp::{Listings, Session};

/// One loadout of one toolbox, with the clients that use it. Nothing of one principal is reachable from another.
pub(super) struct Principal {
    pub(super) listings: Arc<Listings>,
    /// Modern clients cannot be told apart, so they are one client of the engine.
    pub(super) modern: Arc<Session>,
    pub(super) legacy: Arc<Sessions>,
}

impl Principal {
    pub(super) async fn new(live: LiveView) -> Result<Arc<Self>> {
        let listings = Arc::new(Listings::new(live));
        let modern = Session::open_shared(Arc::clone(&listings)).await?;
        Ok(Arc::new(Self { listings, modern, legacy: Arc::default() }))
    }

    /// Ends all that would keep a connection open for ever.
    pub(super) fn wind_down(&self) {
        self.modern.end();
        self.legacy.all().iter().for_each(|legacy| legacy.session.end());
    }

    /// Cancels what is left, and returns when its clients' servers are gone.
    pub(super) async fn close(&self) {
        self.legacy.remove_all();
        if let Some(client) = self.modern.dismiss() {
            client.close().await;
        }
    }
}

/// How a request finds its principal.
pub(super) enum Access {
    /// Everybody is the same one.
    Open(Arc<Principal>),
}

impl Access {
    pub(super) fn principals(&self) -> impl Iterator<Item = Arc<Principal>> + use<> {
        let Self::Open(principal) = self;
        std::iter::once(Arc::clone(principal))
    }
}

/// The principal of a request. A route that takes it is closed to those who have none.
pub(super) struct Admitted(pub(super) Arc<Principal>);

impl FromRequestParts<Arc<App>> for Admitted {
    type Rejection = Refusal;

    async fn from_request_parts(_: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let Access::Open(principal) = &app.access;
        Ok(Self(Arc::clone(principal)))
    }
}
