//! A loadout resolved against one revision.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use crate::{
    Action, ActionId, Catalog, ConnectionStatus, Error, ErrorCode, Exposure, Loadout, Offer, OfferingKind,
    Offerings, Result, Revision, Selector, Tool, ToolId,
    search::{self, Index},
    shown, suggest,
};

/// Past this many actions, a tool is searchable in the default loadout.
const DEFAULT_DIRECT_ACTIONS: usize = 50;

/// An action that a view shows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Visible {
    /// The action as the loadout shows it. Its tool has it as it is defined.
    pub action: Action,
    /// Its tool.
    pub tool: Arc<Tool>,
    /// `Direct` or `Search`.
    pub exposure: Exposure,
}

/// All that one agent may see and call. It never changes.
///
/// Hidden actions are dropped when it is made, so nothing that reads a view can give one away.
#[derive(Debug)]
pub struct View {
    revision: Revision,
    loadout: Arc<Loadout>,
    visible: Vec<Visible>,
    /// Granted actions of tools that could not run, kept only to say why.
    offline: Vec<(Action, ConnectionStatus)>,
    /// Tools that are granted whole, and could neither run nor be captured.
    uncaptured: Vec<(ToolId, ConnectionStatus)>,
    /// The tools whose resources or prompts are granted.
    offering_tools: Vec<Arc<Tool>>,
    offerings: OnceLock<Offerings>,
    by_id: OnceLock<HashMap<ActionId, usize>>,
    by_name: OnceLock<HashMap<Arc<str>, usize>>,
    index: OnceLock<Index>,
}

impl View {
    /// What `loadout` grants of the connected tools of `catalog`.
    pub fn resolve(catalog: &Catalog, loadout: impl Into<Arc<Loadout>>) -> Self {
        let loadout = loadout.into();
        let rules = loadout.rules();
        let (mut visible, mut offline, mut uncaptured) = (Vec::new(), Vec::new(), Vec::new());
        for tool in catalog.tools() {
            let status = catalog.status(tool.id());
            if tool.awaits_capture() && loadout.tool_ids.contains(&Selector::Tool(tool.id().clone())) {
                uncaptured.push((tool.id().clone(), status));
            }
            for action in tool.actions() {
                match (rules.exposure_of(action.id(), action.effect()), status) {
                    (None | Some(Exposure::Hidden), _) => {}
                    (Some(exposure), ConnectionStatus::Connected) => {
                        visible.push(Visible {
                            action: shown::action(action, tool, &loadout),
                            tool: tool.clone(),
                            exposure,
                        });
                    }
                    (Some(_), status) => offline.push((action.clone(), status)),
                }
            }
        }
        let offers = |tool: &&Arc<Tool>| {
            catalog.status(tool.id()) == ConnectionStatus::Connected
                && tool.definition().source.mcp().is_some()
                && (loadout.offers(tool, OfferingKind::Resource)
                    || loadout.offers(tool, OfferingKind::Prompt))
        };
        Self {
            offering_tools: catalog.tools().filter(offers).cloned().collect(),
            offerings: OnceLock::new(),
            revision: catalog.revision(),
            visible,
            offline,
            uncaptured,
            by_id: OnceLock::new(),
            by_name: OnceLock::new(),
            index: OnceLock::new(),
            loadout,
        }
    }

    /// Every connected tool, with its resources and prompts: direct, or searchable if it has more than 50 actions.
    pub fn of_everything(catalog: &Catalog) -> Self {
        let offering = Loadout { resources: Offer::On, prompts: Offer::On, ..Loadout::default() };
        let loadout = catalog.tools().fold(offering, |loadout, tool| {
            let selector = Selector::Tool(tool.id().clone());
            match tool.actions().len() > DEFAULT_DIRECT_ACTIONS {
                true => loadout.grant(selector.clone()).expose(selector, Exposure::Search),
                false => loadout.grant(selector),
            }
        });
        Self::resolve(catalog, loadout)
    }

    /// The part of this view that `selectors` name, for one task. Naming something outside it is an error.
    pub fn narrow(&self, selectors: &[Selector]) -> Result<Self> {
        let is_inside =
            |selector: &&Selector| self.visible.iter().any(|entry| selector.matches(entry.action.id()));
        match selectors.iter().find(|selector| !is_inside(selector)) {
            Some(outside) => {
                Err(Error::new(ErrorCode::UnknownAction, format!("`{outside}` is outside this view"))
                    .with_hint("name only what the view grants; it can be narrowed and never widened"))
            }
            None => Ok(self.within(selectors)),
        }
    }

    /// The same, where a selector that names nothing is passed over.
    #[must_use]
    pub fn within(&self, selectors: &[Selector]) -> Self {
        let is_named = |action: &Action| selectors.iter().any(|selector| selector.matches(action.id()));
        let visible: Vec<_> = self.visible.iter().filter(|entry| is_named(&entry.action)).cloned().collect();
        let is_left = |tool: &&Arc<Tool>| visible.iter().any(|entry| Arc::ptr_eq(&entry.tool, tool));
        Self {
            revision: self.revision,
            loadout: self.loadout.clone(),
            offline: self.offline.iter().filter(|(action, _)| is_named(action)).cloned().collect(),
            uncaptured: Vec::new(),
            offering_tools: self.offering_tools.iter().filter(is_left).cloned().collect(),
            offerings: OnceLock::new(),
            by_id: OnceLock::new(),
            by_name: OnceLock::new(),
            index: OnceLock::new(),
            visible,
        }
    }

    /// The revision that it was resolved against.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The loadout as it was then.
    pub fn loadout(&self) -> &Arc<Loadout> {
        &self.loadout
    }

    /// The direct and the searchable actions: by tool id, and then in their source's order.
    pub fn actions(&self) -> &[Visible] {
        &self.visible
    }

    /// The same, in one slice for each tool.
    pub fn actions_by_tool(&self) -> impl Iterator<Item = &[Visible]> {
        self.visible.chunk_by(|one, next| Arc::ptr_eq(&one.tool, &next.tool))
    }

    /// The resources, templates and prompts that it grants.
    pub fn offerings(&self) -> &Offerings {
        self.offerings.get_or_init(|| {
            let mut offerings = Offerings::default();
            for tool in &self.offering_tools {
                let [resources, prompts] = [OfferingKind::Resource, OfferingKind::Prompt]
                    .map(|kind| self.loadout.offers(tool, kind));
                let captured = tool.capture().into_iter().flat_map(|capture| &capture.offerings);
                let granted =
                    captured.filter(
                        |offering| if offering.kind == OfferingKind::Prompt { prompts } else { resources },
                    );
                granted.for_each(|offering| offerings.add(tool, offering, self.loadout.mark_untrusted));
            }
            offerings
        })
    }

    /// The tool of this id, if the view grants its resources, listed or not.
    pub fn resource_tool(&self, id: &ToolId) -> Option<&Arc<Tool>> {
        self.offering_tools
            .iter()
            .find(|tool| tool.id() == id)
            .filter(|_| self.loadout.resources != Offer::Off)
    }

    /// The granted tools that are left out because they could not run.
    pub fn offline_tools(&self) -> Vec<(&ToolId, ConnectionStatus)> {
        let mut tools: Vec<_> =
            self.offline.iter().map(|(action, status)| (action.id().tool(), *status)).collect();
        tools.dedup();
        tools.extend(self.uncaptured.iter().map(|(tool, status)| (tool, *status)));
        tools
    }

    /// Whether any action is reached by searching.
    pub fn has_searchable(&self) -> bool {
        self.visible.iter().any(|entry| entry.exposure == Exposure::Search)
    }

    /// Looks an action up by its id, or else by its exposed name.
    ///
    /// Hidden, not granted and unknown give the same error.
    pub fn find(&self, id_or_name: &str) -> Result<&Visible> {
        let by_id = self
            .by_id
            .get_or_init(|| self.visible.iter().map(|entry| entry.action.id().clone()).zip(0..).collect());
        let found = by_id.get(id_or_name).map(|&at| &self.visible[at]).or_else(|| self.named(id_or_name));
        found.ok_or_else(|| self.refusal(id_or_name))
    }

    /// Looks a direct action up by the name under which it is listed.
    pub fn find_listed(&self, name: &str) -> Result<&Visible> {
        self.named(name).filter(|entry| entry.exposure == Exposure::Direct).ok_or_else(|| self.refusal(name))
    }

    fn named(&self, name: &str) -> Option<&Visible> {
        let by_name = self
            .by_name
            .get_or_init(|| self.visible.iter().map(|entry| entry.action.shared_name()).zip(0..).collect());
        by_name.get(name).map(|&at| &self.visible[at])
    }

    fn refusal(&self, asked: &str) -> Error {
        let is_asked = |action: &Action| action.id().as_str() == asked || action.exposed_name() == asked;
        let offline = self.offline.iter().find(|(action, _)| is_asked(action));
        let tool_asked = asked.split_once('.').map(|(tool, _)| tool);
        let uncaptured = || self.uncaptured.iter().find(|(tool, _)| Some(tool.as_str()) == tool_asked);
        let off = offline
            .map(|(action, status)| (action.id().tool(), status))
            .or_else(|| uncaptured().map(|(tool, status)| (tool, status)));
        off.and_then(|(tool, status)| status.admit(tool).err()).unwrap_or_else(|| self.unknown(asked))
    }

    /// The one answer for an action that is hidden, not granted or unknown.
    pub fn unknown(&self, asked: &str) -> Error {
        let ids = self.visible.iter().map(|entry| entry.action.id().as_str());
        let names = self
            .visible
            .iter()
            .filter(|entry| entry.exposure == Exposure::Direct)
            .map(|entry| entry.action.exposed_name());
        let otherwise = "list or search the actions to see which there are";
        let hint = match asked.contains('.') {
            true => suggest::hint(asked, ids.filter(|id| *id != asked), otherwise),
            false => suggest::hint(asked, names.filter(|name| *name != asked), otherwise),
        };
        let shown = &asked[..asked.floor_char_boundary(200)];
        Error::new(ErrorCode::UnknownAction, format!("there is no action `{}`", shown.escape_debug()))
            .with_hint(hint)
    }

    /// The `limit` actions that fit `query` best, best first. The first search builds the index.
    pub fn search(&self, query: &str, limit: usize) -> Vec<&Visible> {
        self.search_with(query, &[], limit)
    }

    /// The same, joined with how near each of [`Self::actions`] is to the query in meaning: see
    /// [`Passages`](crate::Passages). `nearness` counts only if it has one number for each action.
    pub fn search_with(&self, query: &str, nearness: &[f32], limit: usize) -> Vec<&Visible> {
        let mut scores = self.index.get_or_init(|| Index::build(&self.visible)).scores(query);
        if nearness.len() == scores.len() {
            search::fuse(&mut scores, nearness);
        }
        let mut hits: Vec<_> = search::best(&scores, limit).into_iter().map(|at| &self.visible[at]).collect();
        // Whoever asks for an action by its id wants that one.
        let exact =
            Some(query.trim()).filter(|word| !word.contains(' ')).and_then(|word| self.find(word).ok());
        if let Some(exact) = exact {
            hits.retain(|hit| hit.action.id() != exact.action.id());
            hits.insert(0, exact);
            hits.truncate(limit);
        }
        hits
    }
}
