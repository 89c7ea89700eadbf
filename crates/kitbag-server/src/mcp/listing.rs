//! The answers to the list requests: rendered once for each view, and watched for changes.

use std::sync::Arc;

use kitbag_core::{Era, JsonText, ObjectWriter, Offered, OfferingKind, Result};
use kitbag_engine::{LiveView, OwnTools, PreparedView, Toolbox, Weight};
use kitbag_wire::aside;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{apps, entry, result::uncached};

/// Roughly how many bytes one action adds to a listing.
const ENTRY_BYTES: usize = 500;

/// What a client can list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
}

impl List {
    pub(super) const ALL: [Self; 4] = [Self::Tools, Self::Resources, Self::Templates, Self::Prompts];

    /// The method of the notification that this list has changed.
    fn announcement(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Resources | Self::Templates => "notifications/resources/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
        }
    }
}

/// A loadout's listings. Sessions that serve the same loadout can share one.
pub(crate) struct Listings {
    live: LiveView,
    identity: Option<Arc<str>>,
    newest: Mutex<Option<Arc<Listing>>>,
}

impl Listings {
    pub(crate) fn new(live: LiveView) -> Self {
        Self { live, identity: None, newest: Mutex::default() }
    }

    /// Sets the authenticated token or person behind all sessions that use these listings.
    pub(crate) fn with_identity(self, identity: Option<Arc<str>>) -> Self {
        Self { identity, ..self }
    }

    /// The audit log's name for a client that calls itself `who`.
    pub(super) fn audit_name(&self, who: &Arc<str>) -> Arc<str> {
        self.identity
            .as_ref()
            .map_or_else(|| Arc::clone(who), |identity| [identity, "/", who].concat().into())
    }

    pub(super) fn live(&self) -> &LiveView {
        &self.live
    }

    pub(super) async fn current(&self) -> Result<Arc<Listing>> {
        Ok(self.of(self.live.current().await?))
    }

    fn of(&self, view: PreparedView) -> Arc<Listing> {
        let mut newest = self.newest.lock();
        match &*newest {
            Some(listing) if listing.view.revision() == view.revision() => Arc::clone(listing),
            _ => {
                let listing = Listing {
                    toolbox: self.live.toolbox().clone(),
                    own_tools: self.live.own_tools(view.clone()),
                    view,
                    legacy: Default::default(),
                    modern: Default::default(),
                    with_apps: Default::default(),
                };
                Arc::clone(newest.insert(Arc::new(listing)))
            }
        }
    }
}

/// One view's lists. Each is rendered separately for each era, on first use.
pub(super) struct Listing {
    toolbox: Toolbox,
    view: PreparedView,
    own_tools: OwnTools,
    legacy: [OnceCell<JsonText>; List::ALL.len()],
    modern: [OnceCell<JsonText>; List::ALL.len()],
    /// The tools for a client that shows apps, in each era.
    with_apps: [OnceCell<JsonText>; 2],
}

impl Listing {
    /// A long list is rendered on another thread, so that calls go on meanwhile.
    pub(super) async fn result_for(self: &Arc<Self>, list: List, era: Era, shows_apps: bool) -> JsonText {
        let (listing, with_apps) =
            (Arc::clone(self), shows_apps && list == List::Tools && self.view.has_apps());
        let render = move || match era {
            Era::Legacy => listing.render(list, era, with_apps).finish(),
            Era::Modern => {
                uncached(listing.render(list, era, with_apps).with("resultType", "complete")).finish()
            }
        };
        // A short list can still have large schemas.
        let rendering =
            || self.toolbox.aside(Weight::Heavy, aside(self.view.actions().len() * ENTRY_BYTES, render));
        self.slot(list, era, with_apps).get_or_init(rendering).await.clone()
    }

    fn slot(&self, list: List, era: Era, with_apps: bool) -> &OnceCell<JsonText> {
        match era {
            _ if with_apps => &self.with_apps[usize::from(era == Era::Modern)],
            Era::Legacy => &self.legacy[list as usize],
            Era::Modern => &self.modern[list as usize],
        }
    }

    fn render(&self, list: List, era: Era, with_apps: bool) -> ObjectWriter {
        let offered = |kind| self.view.offerings().of_kind(kind).map(Offered::listing).collect();
        let (member, entries): (_, Vec<_>) = match list {
            List::Tools => {
                let mut tools: Vec<_> = self.own_tools.list().into_iter().map(entry::of_own).collect();
                tools.extend(
                    self.view.tools_with_direct_actions().flat_map(|actions| entry::of_tool(actions, era)),
                );
                ("tools", if with_apps { apps::tools(&self.view, &tools, era) } else { tools })
            }
            List::Resources => ("resources", offered(OfferingKind::Resource)),
            List::Templates => ("resourceTemplates", offered(OfferingKind::Template)),
            List::Prompts => ("prompts", offered(OfferingKind::Prompt)),
        };
        ObjectWriter::default().with(member, &entries)
    }
}

/// Tracks which listings one subscriber has seen.
pub(super) struct Changes {
    listings: Arc<Listings>,
    seen: [Arc<Listing>; List::ALL.len()],
}

impl Changes {
    pub(super) fn since(listings: Arc<Listings>, seen: [Arc<Listing>; List::ALL.len()]) -> Self {
        Self { listings, seen }
    }

    /// Waits for a revision in which one of `lists` differs, and gives the notifications that say so.
    /// An edit that the client cannot see is not announced. It is cancel-safe.
    pub(super) async fn next(&mut self, lists: &[List], era: Era) -> Vec<&'static str> {
        loop {
            let oldest = lists.iter().map(|&list| self.seen[list as usize].view.revision()).min();
            let Some(oldest) = oldest else { return std::future::pending().await };
            let newest = self.listings.of(self.listings.live.changed(oldest).await);
            let announcements = newest.toolbox.aside(Weight::Heavy, self.move_to(&newest, lists, era)).await;
            if !announcements.is_empty() {
                return announcements;
            }
        }
    }

    async fn move_to(&mut self, newest: &Arc<Listing>, lists: &[List], era: Era) -> Vec<&'static str> {
        let mut announcements = Vec::new();
        for &list in lists {
            // Compare the lists with apps, since they are supersets of the lists without.
            if self.seen[list as usize].result_for(list, era, true).await
                != newest.result_for(list, era, true).await
            {
                announcements.push(list.announcement());
            }
        }
        lists.iter().for_each(|&list| self.seen[list as usize] = Arc::clone(newest));
        announcements.dedup();
        announcements
    }
}
