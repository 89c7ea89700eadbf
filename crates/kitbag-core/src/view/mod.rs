//! A loadout resolved against one revision.

mod actions;
mod apps;
mod section;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::{Arc, OnceLock},
};

pub use self::actions::Visible;
use self::{
    actions::VisibleActions,
    section::{Section, Summary},
};
use crate::{
    Action, Catalog, ConnectionStatus, Effect, Error, ErrorCode, Exposure, Loadout, Offer, OfferingKind,
    Offerings, Result, Revision, Selector, Tool, ToolId,
    search::{Index, SearchQuery},
    suggest,
};

/// Past this many actions, a tool is searchable in the default loadout.
pub(crate) const DEFAULT_DIRECT_ACTIONS: usize = 50;

/// All that one agent may see and call. It never changes.
///
/// Hidden actions are dropped when it is made, so nothing that reads a view can give one away.
#[derive(Debug)]
pub struct View {
    revision: Revision,
    loadout: Arc<Loadout>,
    origin: Origin,
    /// One for each tool, by id.
    sections: Vec<Arc<Section>>,
    /// How many actions there are in each section and those before it.
    ends: Vec<usize>,
    /// The sections whose exposed names do not say which tool they belong to.
    unprefixed: Vec<Arc<Section>>,
    summary: Summary,
    offerings: OnceLock<Offerings>,
    index: Arc<OnceLock<Index>>,
}

/// How a view was made: from a given loadout, from the default loadout, or by narrowing another view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Loadout,
    Everything,
    Narrowing,
}

impl View {
    /// What `loadout` grants of the connected tools of `catalog`.
    pub fn resolve(catalog: &Catalog, loadout: impl Into<Arc<Loadout>>) -> Self {
        Self::resolve_as(catalog, loadout.into(), Origin::Loadout)
    }

    /// Every connected tool, with its resources and prompts: direct, or searchable if it has more than 50 actions.
    pub fn of_everything(catalog: &Catalog) -> Self {
        Self::resolve_as(catalog, everything_in(catalog.tools()), Origin::Everything)
    }

    fn resolve_as(catalog: &Catalog, loadout: Arc<Loadout>, origin: Origin) -> Self {
        let sections = sections_of(catalog, &loadout).collect();
        Self::of(catalog.revision(), loadout, origin, sections)
    }

    /// Whether this is the whole view of `loadout`, or of the default loadout for `None`.
    #[doc(hidden)]
    pub fn is_of(&self, loadout: Option<&Loadout>) -> bool {
        match loadout {
            None => self.origin == Origin::Everything,
            // Equality does not see the order of pins, which decides between two patterns.
            Some(loadout) => {
                self.origin == Origin::Loadout
                    && *loadout == *self.loadout
                    && loadout.pin.keys().eq(self.loadout.pin.keys())
            }
        }
    }

    /// The view of the same loadout at a later revision. Only the tools in `changed` are resolved again, so `catalog`
    /// needs to hold only those. A changed tool that it lacks is left out of the view.
    #[must_use]
    #[doc(hidden)]
    pub fn successor(&self, catalog: &Catalog, changed: &BTreeSet<ToolId>) -> Self {
        let mut sections = self.sections.clone();
        let own =
            if self.origin == Origin::Everything { &everything_in(catalog.tools()) } else { &self.loadout };
        let mut renewed: BTreeMap<_, _> =
            sections_of(catalog, own).map(|it| (it.tool.id().clone(), it)).collect();
        let (mut has_changed, mut has_other_default) = (false, false);
        for id in changed {
            let (before, after) =
                match (sections.binary_search_by(|it| it.tool.id().cmp(id)), renewed.remove(id)) {
                    (Ok(at), Some(new)) => {
                        (Some(std::mem::replace(&mut sections[at], new.clone())), Some(new))
                    }
                    (Ok(at), None) => (Some(sections.remove(at)), None),
                    (Err(at), Some(new)) => {
                        sections.insert(at, new.clone());
                        (None, Some(new))
                    }
                    (Err(_), None) => continue,
                };
            let default =
                |section: Option<Arc<Section>>| section.map(|it| is_searchable_by_default(&it.tool));
            has_changed = true;
            has_other_default |= default(before) != default(after);
        }
        let loadout = if self.origin == Origin::Everything && has_other_default {
            everything_in(sections.iter().map(|section| &section.tool))
        } else {
            self.loadout.clone()
        };
        let view = Self::of(catalog.revision(), loadout, self.origin, sections);
        if has_changed { view } else { Self { index: self.index.clone(), ..view } }
    }

    fn of(revision: Revision, loadout: Arc<Loadout>, origin: Origin, sections: Vec<Arc<Section>>) -> Self {
        let ends = sections.iter().scan(0, |count, section| {
            *count += section.visible.len();
            Some(*count)
        });
        Self {
            revision,
            loadout,
            origin,
            ends: ends.collect(),
            unprefixed: sections.iter().filter(|section| !section.tool.is_prefixed()).cloned().collect(),
            summary: sections.iter().map(|section| section.summary).fold(Summary::default(), Summary::and),
            sections,
            offerings: OnceLock::new(),
            index: Arc::default(),
        }
    }

    fn section(&self, tool: &str) -> Option<&Arc<Section>> {
        let at = self.sections.binary_search_by(|section| section.tool.id().as_str().cmp(tool)).ok()?;
        self.sections.get(at)
    }

    /// The action at this position of [`Self::actions`].
    fn action_at(&self, position: usize) -> &Visible {
        let at = self.ends.partition_point(|&end| end <= position);
        let visible = &self.sections[at].visible;
        &visible[visible.len() - (self.ends[at] - position)]
    }

    /// Where the actions of `tool` are in [`Self::actions`].
    fn positions_of(&self, tool: &ToolId) -> Range<usize> {
        let at = self.sections.iter().position(|section| section.tool.id() == tool);
        at.map_or(0..0, |at| self.ends[at] - self.sections[at].visible.len()..self.ends[at])
    }

    /// Looks up a tool of which the view shows at least one action. A tool whose actions are all hidden is reported
    /// as unknown.
    pub fn find_tool(&self, id: &str) -> Result<&ToolId> {
        let shown = || self.actions_by_tool().map(|actions| actions[0].tool.id());
        shown().find(|known| known.as_str() == id).ok_or_else(|| {
            let asked = id[..id.floor_char_boundary(200)].escape_debug();
            let hint = suggest::hint(id, shown().map(ToolId::as_str), "search without naming a tool");
            Error::new(ErrorCode::UnknownTool, format!("there is no tool `{asked}`")).with_hint(hint)
        })
    }

    /// The part of this view that `selectors` name, for one task. Naming something outside it is an error.
    pub fn narrow(&self, selectors: &[Selector]) -> Result<Self> {
        let is_inside =
            |selector: &&Selector| self.actions().any(|entry| selector.matches(entry.action.id()));
        match selectors.iter().find(|selector| !is_inside(selector)) {
            Some(outside) => {
                Err(Error::new(ErrorCode::UnknownAction, format!("`{outside}` is outside this view"))
                    .with_hint("name only what the view grants; it can be narrowed and never widened"))
            }
            None => Ok(self.within(selectors)),
        }
    }

    /// Like [`Self::narrow`], but a selector that names nothing is ignored.
    #[must_use]
    pub fn within(&self, selectors: &[Selector]) -> Self {
        let sections = self.sections.iter().map(|section| Arc::new(section.within(selectors)));
        Self::of(self.revision, self.loadout.clone(), Origin::Narrowing, sections.collect())
    }

    /// A copy of the view in which all actions of `tool` are searchable, and none is direct.
    #[must_use]
    pub fn with_searchable(&self, tool: &ToolId) -> Self {
        let section =
            |it: &Arc<Section>| if it.tool.id() == tool { Arc::new(it.searchable()) } else { it.clone() };
        Self::of(
            self.revision,
            self.loadout.clone(),
            self.origin,
            self.sections.iter().map(section).collect(),
        )
    }

    /// Whether the view is only a part of what its loadout grants.
    #[doc(hidden)]
    pub fn is_narrowed(&self) -> bool {
        self.origin == Origin::Narrowing
    }

    /// The revision that the view was resolved against.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The loadout that the view was resolved with.
    pub fn loadout(&self) -> &Arc<Loadout> {
        &self.loadout
    }

    /// The direct and the searchable actions: by tool id, and then in their source's order.
    pub fn actions(&self) -> impl ExactSizeIterator<Item = &Visible> + Clone {
        VisibleActions::new(&self.sections, self.ends.last().copied().unwrap_or_default())
    }

    /// [`Self::actions`], in one slice for each tool that has any.
    #[doc(hidden)]
    pub fn actions_by_tool(&self) -> impl Iterator<Item = &[Visible]> {
        self.sections.iter().map(|section| section.visible.as_slice()).filter(|actions| !actions.is_empty())
    }

    /// Whether the view shows no action.
    pub fn is_empty(&self) -> bool {
        self.actions().len() == 0
    }

    /// The resources, templates and prompts that the view grants.
    pub fn offerings(&self) -> &Offerings {
        self.offerings.get_or_init(|| {
            let mut offerings = Offerings::default();
            self.sections.iter().for_each(|section| section.add_pages_to(&mut offerings));
            for tool in self.sections.iter().filter(|section| section.offers).map(|section| &section.tool) {
                let [resources, prompts] = [OfferingKind::Resource, OfferingKind::Prompt]
                    .map(|kind| self.loadout.offers(tool, kind));
                // An MCP App's page is granted with its action, and not by the loadout's `resources`.
                let pages: BTreeSet<_> = tool.actions().filter_map(|action| action.app_role().page).collect();
                for offering in tool.capture().into_iter().flat_map(|capture| &capture.offerings) {
                    let is_granted = if offering.kind == OfferingKind::Prompt { prompts } else { resources };
                    if is_granted && !pages.contains(&offering.key) {
                        offerings.add(tool, offering, self.loadout.mark_untrusted);
                    }
                }
            }
            offerings
        })
    }

    /// The tool of this id, if the view grants its resources, listed or not.
    #[doc(hidden)]
    pub fn resource_tool(&self, id: &ToolId) -> Option<&Arc<Tool>> {
        let section = self.section(id.as_str())?;
        (section.offers && self.loadout.resources != Offer::Off).then_some(&section.tool)
    }

    /// The granted tools that are left out because they could not run.
    pub fn offline_tools(&self) -> Vec<(&ToolId, ConnectionStatus)> {
        let offline = self.sections.iter().filter(|section| !section.offline.is_empty());
        let uncaptured = self.sections.iter().filter(|section| section.is_uncaptured);
        offline.chain(uncaptured).map(|section| (section.tool.id(), section.status)).collect()
    }

    /// Whether any action is reached by searching.
    pub fn has_searchable(&self) -> bool {
        self.summary.has_searchable
    }

    /// The most harmful effect among the view's actions.
    #[doc(hidden)]
    pub fn worst_effect(&self) -> Effect {
        self.summary.worst_effect.unwrap_or_default()
    }

    /// Whether the view offers `toolbox_call_read` beside `toolbox_call`. An agent decides from a tool's annotations
    /// whether to ask its user, and `toolbox_call` has those of the most harmful action, so reads through it would
    /// need asking too.
    #[doc(hidden)]
    pub fn calls_reads_apart(&self) -> bool {
        self.summary.has_searchable_read && self.worst_effect() != Effect::Read
    }

    /// The slices of [`Self::actions_by_tool`] that have a direct action.
    #[doc(hidden)]
    pub fn tools_with_direct_actions(&self) -> impl Iterator<Item = &[Visible]> {
        self.sections.iter().filter(|it| it.summary.has_direct).map(|it| it.visible.as_slice())
    }

    /// The slices of [`Self::actions_by_tool`] that have a searchable action.
    pub(crate) fn tools_with_searchable_actions(&self) -> impl Iterator<Item = &[Visible]> {
        self.sections.iter().filter(|it| it.summary.has_searchable).map(|it| it.visible.as_slice())
    }

    /// Looks an action up by its id, or else by its exposed name.
    ///
    /// Hidden, not granted and unknown give the same error.
    pub fn find(&self, id_or_name: &str) -> Result<&Visible> {
        self.get(id_or_name).ok_or_else(|| self.refusal(id_or_name))
    }

    /// Like [`Self::find`], but without the error, whose "did you mean" hint has to look at every action.
    pub fn get(&self, id_or_name: &str) -> Option<&Visible> {
        let by_id = id_or_name.split_once('.').and_then(|(tool, name)| self.section(tool)?.action(name));
        by_id.or_else(|| self.named(id_or_name))
    }

    /// Looks a direct action up by the name under which it is listed.
    pub fn find_listed(&self, name: &str) -> Result<&Visible> {
        self.get_listed(name).ok_or_else(|| self.refusal(name))
    }

    /// Like [`Self::find_listed`], but without the error.
    #[doc(hidden)]
    pub fn get_listed(&self, name: &str) -> Option<&Visible> {
        self.named(name).filter(|entry| entry.exposure == Exposure::Direct)
    }

    fn named(&self, name: &str) -> Option<&Visible> {
        let by_prefix = name.split_once('_').and_then(|(tool, _)| self.section(tool));
        by_prefix.into_iter().chain(&self.unprefixed).find_map(|section| section.exposed_as(name))
    }

    fn refusal(&self, asked: &str) -> Error {
        let is_asked = |action: &Action| action.id().as_str() == asked || action.exposed_name() == asked;
        let offline = self.sections.iter().find(|section| section.offline.iter().any(is_asked));
        let uncaptured = || self.section(asked.split_once('.')?.0).filter(|section| section.is_uncaptured);
        let off =
            offline.or_else(uncaptured).and_then(|section| section.status.admit(section.tool.id()).err());
        off.unwrap_or_else(|| self.unknown(asked))
    }

    /// The error for an action that is hidden, not granted or unknown.
    pub fn unknown(&self, asked: &str) -> Error {
        let ids = self.actions().map(|entry| entry.action.id().as_str());
        let names = self
            .actions()
            .filter(|entry| entry.exposure == Exposure::Direct)
            .map(|entry| entry.action.exposed_name());
        let otherwise = "list or search the actions to see which there are";
        let hint = if asked.contains('.') {
            suggest::hint(asked, ids.filter(|id| *id != asked), otherwise)
        } else {
            suggest::hint(asked, names.filter(|name| *name != asked), otherwise)
        };
        let shown = &asked[..asked.floor_char_boundary(200)];
        Error::new(ErrorCode::UnknownAction, format!("there is no action `{}`", shown.escape_debug()))
            .with_hint(hint)
    }

    /// The `limit` actions that fit `query` best, best first. The first search builds the index.
    pub fn search<'q>(&self, query: impl Into<SearchQuery<'q>>, limit: usize) -> Vec<&Visible> {
        self.search_with(query, &[], limit)
    }

    /// Like [`Self::search`], but also ranks by how near each of [`Self::actions`] is to the query in meaning: see
    /// [`Passages`](crate::Passages). `nearness` counts only if it has one number for each action.
    pub fn search_with<'q>(
        &self,
        query: impl Into<SearchQuery<'q>>,
        nearness: &[f32],
        limit: usize,
    ) -> Vec<&Visible> {
        let SearchQuery { text, tool } = query.into();
        let among = tool.map_or(0..self.actions().len(), |tool| self.positions_of(tool));
        let index = self.index.get_or_init(|| Index::build(self.actions_by_tool()));
        let mut hits: Vec<_> =
            index.rank(text, nearness, among, limit).into_iter().map(|at| self.action_at(at)).collect();
        // Whoever asks for an action by its id wants that one.
        let exact = (Some(text.trim()).filter(|word| !word.contains(' ')))
            .and_then(|word| self.get(word))
            .filter(|exact| tool.is_none_or(|tool| exact.tool.id() == tool));
        if let Some(exact) = exact {
            hits.retain(|hit| hit.action.id() != exact.action.id());
            hits.insert(0, exact);
            hits.truncate(limit);
        }
        hits
    }
}

fn sections_of<'a>(catalog: &'a Catalog, loadout: &'a Loadout) -> impl Iterator<Item = Arc<Section>> {
    let rules = loadout.rules();
    catalog
        .tools()
        .map(move |tool| Arc::new(Section::resolve(tool, catalog.status(tool.id()), loadout, &rules)))
}

fn is_searchable_by_default(tool: &Tool) -> bool {
    tool.actions().len() > DEFAULT_DIRECT_ACTIONS
}

/// The default loadout. What it says of a tool depends on that tool alone.
fn everything_in<'a>(tools: impl Iterator<Item = &'a Arc<Tool>>) -> Arc<Loadout> {
    let mut loadout = Loadout { resources: Offer::On, prompts: Offer::On, ..Loadout::default() };
    for tool in tools {
        let selector = Selector::Tool(tool.id().clone());
        if is_searchable_by_default(tool) {
            loadout.exposure.insert(selector.clone(), Exposure::Search);
        }
        loadout.tool_ids.insert(selector);
    }
    Arc::new(loadout)
}
