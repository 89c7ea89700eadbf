//! What is remembered of one client between its requests.

use std::{collections::HashMap, sync::Arc};

use kitbag_core::{JsonText, Result};
use kitbag_engine::{ClientHandle, LiveView};
use kitbag_ports::{Caller, ClientId};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{
    Listings, Version,
    link::Link,
    listing::{Changes, List, Listing},
    parking::Parking,
    terms::{abilities, who},
};
use crate::task::Task;

/// One of the engine's clients: a stream, a legacy HTTP session, or all modern HTTP clients of a principal.
pub(crate) struct Session {
    listings: Arc<Listings>,
    link: Arc<Link>,
    /// Whether a single agent makes all of the session's requests.
    pub(super) is_sole: bool,
    pub(super) parking: Arc<Parking>,
    /// For each URI that a legacy client has subscribed to, the task that passes its updates on.
    pub(super) subscriptions: Mutex<HashMap<String, Task>>,
    state: Mutex<State>,
    has_ended: watch::Sender<bool>,
}

struct State {
    client: Option<ClientHandle>,
    negotiated: Option<Version>,
    who: Arc<str>,
    /// For each list, the listing that the client last fetched, or else the one from when the session opened.
    shown: [Arc<Listing>; List::ALL.len()],
}

impl Session {
    pub(crate) async fn open(listings: Arc<Listings>) -> Result<Arc<Self>> {
        Self::new(listings, true).await
    }

    /// A session of clients that cannot be told apart.
    pub(crate) async fn open_shared(listings: Arc<Listings>) -> Result<Arc<Self>> {
        Self::new(listings, false).await
    }

    async fn new(listings: Arc<Listings>, is_sole: bool) -> Result<Arc<Self>> {
        let listing = listings.current().await?;
        let client = listings.live().toolbox().client();
        let shown = List::ALL.map(|_| Arc::clone(&listing));
        Ok(Arc::new(Self {
            listings,
            link: Arc::new(Link::new(client.id())),
            is_sole,
            parking: Arc::default(),
            subscriptions: Mutex::default(),
            state: Mutex::new(State { client: Some(client), negotiated: None, who: who(""), shown }),
            has_ended: watch::Sender::new(false),
        }))
    }

    /// Keeps the capabilities in the params of `initialize` as they were written.
    pub(crate) fn greet(&self, params: Option<&RawValue>) {
        #[derive(Deserialize)]
        struct Hello {
            capabilities: JsonText,
            #[serde(rename = "clientInfo")]
            info: Option<JsonText>,
        }
        if let Some(Ok(Hello { capabilities, info })) =
            params.map(|params| serde_json::from_str(params.get()))
        {
            self.link.declare(abilities(capabilities.as_str()));
            self.state.lock().who = who(info.as_ref().map_or("", JsonText::as_str));
        }
    }

    /// The client's name, as it gave it in `initialize`.
    pub(super) fn who(&self) -> Arc<str> {
        Arc::clone(&self.state.lock().who)
    }

    pub(super) fn audit_name(&self, who: &Arc<str>) -> Arc<str> {
        self.listings.audit_name(who)
    }

    pub(crate) fn client(&self) -> ClientId {
        self.link.client()
    }

    /// The revision that `initialize` agreed on. A modern client has none.
    pub(crate) fn negotiated(&self) -> Option<Version> {
        self.state.lock().negotiated
    }

    pub(crate) fn link(&self) -> &Arc<Link> {
        &self.link
    }

    pub(crate) fn live(&self) -> &LiveView {
        self.listings.live()
    }

    /// Tells the client's servers that its folders have changed.
    pub(crate) fn roots_changed(&self) {
        if let Some(client) = &self.state.lock().client {
            client.roots_changed();
        }
    }

    /// Ends all that waits for the client: subscriptions, questions and parked calls. Other calls go on.
    pub(crate) fn end(&self) {
        self.has_ended.send_replace(true);
        self.link.end();
        self.parking.cancel_all();
        self.subscriptions.lock().clear();
    }

    pub(crate) async fn ended(&self) {
        // The sender is in `self`, so the wait cannot fail.
        let _ = self.has_ended.subscribe().wait_for(|has_ended| *has_ended).await;
    }

    /// Ends the session, and returns the engine's client. The client's servers stop when that is closed or dropped.
    pub(crate) fn dismiss(&self) -> Option<ClientHandle> {
        self.end();
        self.state.lock().client.take()
    }

    /// Watches for changes to the lists, starting from those that the client has now.
    pub(super) fn changes(&self) -> Changes {
        Changes::since(Arc::clone(&self.listings), self.state.lock().shown.clone())
    }

    /// Returns the newest listing, and records that the client has seen its `list`.
    pub(super) async fn show(&self, list: List) -> Result<Arc<Listing>> {
        let listing = self.listings.current().await?;
        self.state.lock().shown[list as usize] = Arc::clone(&listing);
        Ok(listing)
    }

    pub(super) fn set_negotiated(&self, version: Option<Version>) {
        self.state.lock().negotiated = version;
    }
}
