//! Following a loadout from revision to revision, as a server does.

use std::sync::Arc;

use kitbag_core::{ErrorCode, JsonText, LoadoutName, PersonId, Result, Revision, Selector, ToolResult};
use kitbag_ports::{Caller, LoggerExt, Manifest, fields};
use parking_lot::Mutex;

use crate::{
    CallRequest, ManagePolicy, OfferingRequest, PreparedView, ResultQuery, Toolbox, Weight, gate,
    results::Shape, supervisor::POLL, view::Grants,
};

/// The newest view of one loadout, whichever process edits the catalog.
#[derive(Clone)]
pub struct LiveView {
    toolbox: Toolbox,
    newest: Arc<Mutex<Newest>>,
    /// The selectors of each call of [`Self::narrow`] that led to this view.
    within: Vec<Arc<[Selector]>>,
    /// The terms on which its callers may manage the catalog, if they may.
    pub(crate) policy: Option<ManagePolicy>,
}

#[derive(Clone)]
struct Newest {
    view: PreparedView,
    /// What the view was made from, so that the next is made from the difference.
    manifest: Option<Arc<Manifest>>,
}

impl Toolbox {
    /// Follows a named loadout, or else every connected tool.
    pub async fn follow(&self, loadout: Option<LoadoutName>) -> Result<LiveView> {
        let (manifest, grants) = (self.manifest().await?, Grants::of(loadout));
        let view = self.aside(Weight::Heavy, self.prepare_from(&manifest, grants, None, None)).await?;
        let first = Newest { view, manifest: Some(manifest) };
        Ok(LiveView {
            toolbox: self.clone(),
            newest: Arc::new(Mutex::new(first)),
            within: Vec::new(),
            policy: None,
        })
    }
}

impl LiveView {
    /// Its toolbox.
    pub fn toolbox(&self) -> &Toolbox {
        &self.toolbox
    }

    /// The same loadout for a person who has signed in. Its calls use their own accounts, and its keys, approvals, results and
    /// runs are theirs. Whoever serves it has to check [the person](Toolbox::person) at each request. The gate checks them
    /// again after a call has waited, and at each call of their scripts and sub-agents.
    #[must_use]
    pub fn acting_for(self, person: PersonId) -> Self {
        let Newest { view, manifest } = self.newest.lock().clone();
        Self {
            newest: Arc::new(Mutex::new(Newest { view: view.acting_for(Some(person)), manifest })),
            ..self
        }
    }

    pub(crate) fn person(&self) -> Option<PersonId> {
        self.newest.lock().view.0.person.clone()
    }

    /// Follows only the part of this view that `selectors` name. Naming something outside it is an error.
    /// The part does not manage.
    pub async fn narrow(&self, selectors: &[Selector]) -> Result<Self> {
        let first = Newest { view: self.current().await?.narrow(selectors)?, manifest: None };
        let within = self.within.iter().cloned().chain([selectors.into()]).collect();
        Ok(Self { toolbox: self.toolbox.clone(), newest: Arc::new(Mutex::new(first)), within, policy: None })
    }

    /// The view at the newest revision. It is empty while the loadout does not exist.
    pub async fn current(&self) -> Result<PreparedView> {
        self.at(&self.toolbox.manifest().await?).await
    }

    /// Waits for a revision after `since`, and gives the view at it. A store that fails is asked again.
    pub async fn changed(&self, since: Revision) -> PreparedView {
        let mut found = self.toolbox.0.state.subscribe();
        loop {
            match self.current().await {
                Ok(view) if view.revision() > since => return view,
                Ok(_) => {}
                Err(error) => self
                    .toolbox
                    .logger()
                    .warn("the catalog cannot be read", fields![error = error.to_string()]),
            }
            // An edit by this process ends the wait at once. An edit by another process is found at the next poll.
            let _ = tokio::time::timeout(POLL, found.changed()).await;
        }
    }

    /// Runs one call through the gate, on the newest view. Dropping the future cancels it.
    pub async fn call(&self, request: CallRequest) -> Result<ToolResult> {
        let (view, manifest) = self.newest().await?;
        gate::call(view, manifest, request).await
    }

    /// Reads a resource, gets a prompt or completes an argument, through the gate and on the newest view.
    pub async fn request(&self, request: OfferingRequest) -> Result<JsonText> {
        let (view, manifest) = self.newest().await?;
        Ok(gate::request(view, manifest, request, Shape::Native).await?.0)
    }

    /// Reads a resource or gets a prompt as a tool's result, for a client that only knows tools.
    pub async fn request_as_result(&self, request: OfferingRequest) -> Result<ToolResult> {
        let (view, manifest) = self.newest().await?;
        ToolResult::from_json(gate::request(view, manifest, request, Shape::ToolResult).await?.0)
    }

    pub(crate) fn grants(&self) -> Grants {
        self.newest.lock().view.0.grants.clone()
    }

    /// Reads a page of a result that was past the budget. The page is within the budget too.
    pub async fn read_result(&self, query: &ResultQuery, caller: &dyn Caller) -> Result<ToolResult> {
        self.current().await?.read_result(query, caller).await
    }

    pub(crate) async fn newest(&self) -> Result<(PreparedView, Arc<Manifest>)> {
        let manifest = self.toolbox.manifest().await?;
        Ok((self.at(&manifest).await?, manifest))
    }

    async fn at(&self, manifest: &Arc<Manifest>) -> Result<PreparedView> {
        let known = self.newest.lock().view.clone();
        if known.revision() >= manifest.revision {
            return Ok(known);
        }
        drop(known);
        self.toolbox.aside(Weight::Heavy, Box::pin(self.advance_to(manifest))).await
    }

    async fn advance_to(&self, manifest: &Arc<Manifest>) -> Result<PreparedView> {
        // Another caller may have done it while this one waited for its turn.
        let Newest { view: known, manifest: its_manifest } = self.newest.lock().clone();
        if known.revision() >= manifest.revision {
            return Ok(known);
        }
        let grants = &known.0.grants;
        let mut earlier = its_manifest.as_deref().map(|it| (&known, it));
        // If the loadout did not exist, the earlier view is only a placeholder, and the new one cannot be derived from it.
        earlier.take_if(|(_, its)| grants.name().is_some_and(|name| !its.loadouts.contains_key(name)));
        let view = match self.toolbox.prepare_from(manifest, grants.clone(), None, earlier).await {
            Err(error) if error.code() == ErrorCode::UnknownLoadout => {
                self.toolbox.empty_view(manifest.revision, grants.clone())
            }
            prepared => prepared?,
        };
        let view = view.acting_for(known.0.person.clone());
        let view = self.within.iter().fold(view, |view, selectors| view.showing(view.within(selectors)));
        let mut newest = self.newest.lock();
        if view.revision() > newest.view.revision() {
            view.index_in_background();
            *newest = Newest { view, manifest: Some(manifest.clone()) };
        }
        Ok(newest.view.clone())
    }
}
