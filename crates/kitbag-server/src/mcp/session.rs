//! What is remembered of one client between its requests.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kitbag_core::Result;
use kitbag_engine::LiveView;
use kitbag_ports::{ClientId, LogLevel};
use tokio::sync::watch;

use super::{
    Listings, Version,
    listing::{Changes, Listing},
};

pub(crate) struct Session {
    listings: Arc<Listings>,
    client: ClientId,
    state: Mutex<State>,
    has_ended: watch::Sender<bool>,
}

struct State {
    negotiated: Option<Version>,
    log_level: LogLevel,
    /// The listing that the client last took, or else the one that it would have had on arrival.
    shown: Arc<Listing>,
}

impl Session {
    pub(crate) async fn open(listings: Arc<Listings>, client: ClientId) -> Result<Self> {
        let state = State { negotiated: None, log_level: LogLevel::Info, shown: listings.current().await? };
        Ok(Self { listings, client, state: Mutex::new(state), has_ended: watch::Sender::new(false) })
    }

    /// The revision that `initialize` agreed on. A modern client has none.
    pub(crate) fn negotiated(&self) -> Option<Version> {
        self.state().negotiated
    }

    /// Follows the listing, from the one that the client knows now.
    pub(crate) fn changes(&self) -> Changes {
        Changes::since(Arc::clone(&self.listings), Arc::clone(&self.state().shown))
    }

    /// Ends the client's subscriptions.
    pub(crate) fn end(&self) {
        self.has_ended.send_replace(true);
    }

    pub(super) async fn ended(&self) {
        // The sender is in `self`, so the wait cannot fail.
        let _ = self.has_ended.subscribe().wait_for(|has_ended| *has_ended).await;
    }

    /// The newest listing, which the client is about to be shown.
    pub(super) async fn show_listing(&self) -> Result<Arc<Listing>> {
        let listing = self.listings.current().await?;
        self.state().shown = Arc::clone(&listing);
        Ok(listing)
    }

    pub(super) fn live(&self) -> &LiveView {
        self.listings.live()
    }

    pub(super) fn client(&self) -> ClientId {
        self.client
    }

    pub(super) fn set_negotiated(&self, version: Option<Version>) {
        self.state().negotiated = version;
    }

    pub(super) fn log_level(&self) -> LogLevel {
        self.state().log_level
    }

    pub(super) fn set_log_level(&self, level: LogLevel) {
        self.state().log_level = level;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
