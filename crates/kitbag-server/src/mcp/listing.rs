//! The answer to `tools/list`: rendered once for each view, and watched for changes.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use kitbag_core::{Era, JsonText, ObjectWriter, Result};
use kitbag_engine::{LiveView, PreparedView};

use super::{builtin, entry};

/// A loadout's listings. Sessions that serve the same loadout can share one.
pub(crate) struct Listings {
    live: LiveView,
    newest: Mutex<Option<Arc<Listing>>>,
}

impl Listings {
    pub(crate) fn new(live: LiveView) -> Self {
        Self { live, newest: Mutex::default() }
    }

    pub(super) fn live(&self) -> &LiveView {
        &self.live
    }

    pub(super) async fn current(&self) -> Result<Arc<Listing>> {
        Ok(self.of(self.live.current().await?))
    }

    fn of(&self, view: PreparedView) -> Arc<Listing> {
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        match &*newest {
            Some(listing) if listing.view.revision() == view.revision() => Arc::clone(listing),
            _ => {
                let listing = Listing { view, legacy: OnceLock::new(), modern: OnceLock::new() };
                Arc::clone(newest.insert(Arc::new(listing)))
            }
        }
    }
}

/// One view's listing. Each era's form is rendered when it is first wanted.
pub(super) struct Listing {
    view: PreparedView,
    legacy: OnceLock<JsonText>,
    modern: OnceLock<JsonText>,
}

impl Listing {
    pub(super) fn result(&self, era: Era) -> &JsonText {
        let tools = || {
            let mut tools = builtin::entries(&self.view);
            tools.extend(self.view.actions_by_tool().flat_map(|actions| entry::of_tool(actions, era)));
            ObjectWriter::default().with("tools", &tools)
        };
        match era {
            Era::Legacy => self.legacy.get_or_init(|| tools().finish()),
            // A grant can be withdrawn at any moment, and is one agent's own: nobody may keep the list.
            Era::Modern => self.modern.get_or_init(|| {
                tools()
                    .with("resultType", "complete")
                    .with("ttlMs", &0)
                    .with("cacheScope", "private")
                    .finish()
            }),
        }
    }
}

/// One subscriber's place among a loadout's listings.
pub(crate) struct Changes {
    listings: Arc<Listings>,
    seen: Arc<Listing>,
}

impl Changes {
    pub(super) fn since(listings: Arc<Listings>, seen: Arc<Listing>) -> Self {
        Self { listings, seen }
    }

    /// Waits for a revision whose listing differs. An edit that the client cannot see is not announced.
    pub(crate) async fn next(&mut self, era: Era) {
        loop {
            let view = self.listings.live.changed(self.seen.view.revision()).await;
            let before = std::mem::replace(&mut self.seen, self.listings.of(view));
            if before.result(era) != self.seen.result(era) {
                return;
            }
        }
    }
}
