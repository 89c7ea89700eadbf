//! What a view shows of one tool.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock},
};

use super::Visible;
use crate::{
    Action, ConnectionStatus, Effect, Exposure, Loadout, OfferingKind, Selector, Tool, loadout::Rules, shown,
};

/// One tool's part of a view. It depends only on the tool, its status and the loadout, so views that agree on those
/// share it.
#[derive(Debug)]
pub(super) struct Section {
    pub(super) tool: Arc<Tool>,
    pub(super) status: ConnectionStatus,
    pub(super) visible: Vec<Visible>,
    /// The URIs of the MCP App pages of the granted actions, as the tool's server knows them.
    pub(super) pages: BTreeSet<String>,
    /// The granted actions that those pages may call. Those that are only for an app are not among the visible ones.
    pub(super) for_apps: Vec<Visible>,
    /// The granted actions, if the tool could not run. They are kept only to say why.
    pub(super) offline: Vec<Action>,
    /// Whether the tool is granted whole, and could neither run nor be captured.
    pub(super) is_uncaptured: bool,
    /// Whether its resources or its prompts are granted.
    pub(super) offers: bool,
    pub(super) summary: Summary,
    by_exposed_name: OnceLock<HashMap<Arc<str>, usize>>,
}

/// Facts about a set of actions, kept so that a listing need not look at each action.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Summary {
    pub(super) has_direct: bool,
    pub(super) has_searchable: bool,
    pub(super) has_searchable_read: bool,
    pub(super) worst_effect: Option<Effect>,
}

impl Summary {
    fn of(entry: &Visible) -> Self {
        let (has_searchable, effect) = (entry.exposure == Exposure::Search, entry.action.effect());
        Self {
            has_direct: !has_searchable,
            has_searchable,
            has_searchable_read: has_searchable && effect == Effect::Read,
            worst_effect: Some(effect),
        }
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            has_direct: self.has_direct || other.has_direct,
            has_searchable: self.has_searchable || other.has_searchable,
            has_searchable_read: self.has_searchable_read || other.has_searchable_read,
            worst_effect: self.worst_effect.max(other.worst_effect),
        }
    }
}

impl Section {
    pub(super) fn resolve(
        tool: &Arc<Tool>,
        status: ConnectionStatus,
        loadout: &Loadout,
        rules: &Rules<'_>,
    ) -> Self {
        let is_connected = status == ConnectionStatus::Connected;
        let (mut visible, mut offline) = (Vec::new(), Vec::new());
        for action in tool.actions() {
            match rules.exposure_of(action.id(), action.effect()) {
                None | Some(Exposure::Hidden) => {}
                Some(exposure) if is_connected => visible.push(Visible {
                    action: shown::action(action, tool, loadout),
                    tool: tool.clone(),
                    exposure,
                }),
                Some(_) => offline.push(action.clone()),
            }
        }
        Self {
            is_uncaptured: tool.awaits_capture()
                && loadout.tool_ids.contains(&Selector::Tool(tool.id().clone())),
            offers: is_connected
                && tool.definition().source.mcp().is_some()
                && [OfferingKind::Resource, OfferingKind::Prompt]
                    .iter()
                    .any(|&kind| loadout.offers(tool, kind)),
            ..Self::of(tool, status, visible, offline)
        }
    }

    fn of(
        tool: &Arc<Tool>,
        status: ConnectionStatus,
        mut visible: Vec<Visible>,
        offline: Vec<Action>,
    ) -> Self {
        let roles: Vec<_> = visible.iter().map(|entry| entry.action.app_role()).collect();
        let pages: BTreeSet<_> = roles.iter().filter_map(|role| role.page.clone()).collect();
        let for_apps = visible.iter().zip(&roles).filter(|(_, role)| role.is_for_app && !pages.is_empty());
        let for_apps = for_apps.map(|(entry, _)| entry.clone()).collect();
        let mut is_for_model = roles.iter().map(|role| role.is_for_model);
        visible.retain(|_| is_for_model.next() == Some(true));
        Self {
            tool: tool.clone(),
            status,
            summary: visible.iter().map(Summary::of).fold(Summary::default(), Summary::and),
            visible,
            pages,
            for_apps,
            offline,
            is_uncaptured: false,
            offers: false,
            by_exposed_name: OnceLock::new(),
        }
    }

    /// Every granted action that can run, including those that are only for an app.
    fn granted(&self) -> impl Iterator<Item = &Visible> {
        let only_for_apps = self.for_apps.iter().filter(|entry| !entry.action.app_role().is_for_model);
        self.visible.iter().chain(only_for_apps)
    }

    /// The part of the section that `selectors` name.
    pub(super) fn within(&self, selectors: &[Selector]) -> Self {
        let is_named = |action: &Action| selectors.iter().any(|selector| selector.matches(action.id()));
        let visible: Vec<_> = self.granted().filter(|entry| is_named(&entry.action)).cloned().collect();
        let offline = self.offline.iter().filter(|action| is_named(action)).cloned().collect();
        Self {
            offers: self.offers && !visible.is_empty(),
            ..Self::of(&self.tool, self.status, visible, offline)
        }
    }

    pub(super) fn searchable(&self) -> Self {
        let visible = self.granted().map(|entry| Visible { exposure: Exposure::Search, ..entry.clone() });
        Self {
            offers: self.offers,
            is_uncaptured: self.is_uncaptured,
            ..Self::of(&self.tool, self.status, visible.collect(), self.offline.clone())
        }
    }

    /// The action that has this name within the tool.
    pub(super) fn action(&self, name: &str) -> Option<&Visible> {
        let action = self.tool.action(name)?;
        self.exposed_as(action.exposed_name()).filter(|entry| entry.action.id() == action.id())
    }

    pub(super) fn exposed_as(&self, name: &str) -> Option<&Visible> {
        let by_exposed_name = self
            .by_exposed_name
            .get_or_init(|| self.visible.iter().map(|entry| entry.action.shared_name()).zip(0..).collect());
        by_exposed_name.get(name).map(|&at| &self.visible[at])
    }
}
