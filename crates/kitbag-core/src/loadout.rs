//! Loadouts: what an agent is granted, and how each action is shown to it.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::{
    Action, ActionId, Effect, Grantee, JsonText, Offer, OfferingKind, Pattern, RateLimit, Selector, Tool,
    ToolId, definition::is_default,
};

/// How a granted action is shown. Later variants show less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Exposure {
    /// Listed, with its schema.
    #[default]
    Direct,
    /// Found by searching.
    Search,
    /// Neither shown nor callable.
    Hidden,
}

impl fmt::Display for Exposure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Direct => "direct",
            Self::Search => "search",
            Self::Hidden => "hidden",
        })
    }
}

/// A selection of tools and actions, with their exposure. The default grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Loadout {
    /// What the loadout is for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// The tools, actions and patterns that are granted.
    pub tool_ids: IndexSet<Selector>,
    /// How granted actions are shown. An entry here never grants.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exposure: IndexMap<Selector, Exposure>,
    /// Grant only the actions whose effect is `read`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// Grant the resources of the tools that it grants.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Offer,
    /// Grant the prompts of the tools that it grants.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompts: Offer,
    /// Let the agent run scripts of its own, which can call every granted action.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scripts: bool,
    /// What a person has to approve: tools, actions and patterns, or the effects `read`, `write` and `destructive`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirm: IndexSet<Selector>,
    /// Who may give those approvals on a team server. Without any, the caller and the admins may.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvers: IndexSet<Grantee>,
    /// Arguments that have a fixed value. They are removed from the schemas that the agent sees.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pin: IndexMap<Selector, IndexMap<String, JsonText>>,
    /// How often calls may be made through the loadout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rate_limit: Option<RateLimit>,
    /// The most bytes of a whole result. A larger one becomes a preview and a handle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result_budget: Option<usize>,
    /// The most direct actions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_direct_actions: Option<usize>,
    /// The most bytes of the direct actions' schemas.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_schema_bytes: Option<usize>,
    /// Wrap all that tools return in `untrusted` tags, which mark it as text that must not be obeyed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mark_untrusted: bool,
    /// Keep inputs and outputs in the audit log.
    #[serde(default, skip_serializing_if = "is_default")]
    pub audit_content: bool,
}

impl Loadout {
    /// Grants what `selector` names.
    #[must_use]
    pub fn grant(mut self, selector: Selector) -> Self {
        self.tool_ids.insert(selector);
        self
    }

    /// Sets the exposure of what `selector` names.
    #[must_use]
    pub fn expose(mut self, selector: Selector, exposure: Exposure) -> Self {
        self.exposure.insert(selector, exposure);
        self
    }

    /// Grants only actions that read.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// Restricts this loadout by `outer`: it gains `outer`'s pins, approvals, result budget, `read_only`,
    /// `mark_untrusted` and `audit_content`, and loses resources and prompts if `outer` has them off. Its grants and
    /// `scripts` stay as they are.
    #[doc(hidden)]
    #[must_use]
    pub fn under(mut self, outer: &Self) -> Self {
        for (own, outer) in [(&mut self.resources, outer.resources), (&mut self.prompts, outer.prompts)] {
            *own = if outer == Offer::Off { outer } else { *own };
        }
        for (entry, values) in &outer.pin {
            self.pin.entry(entry.clone()).or_default().extend(values.clone());
        }
        self.confirm.extend(outer.confirm.iter().cloned());
        self.result_budget = self.result_budget.into_iter().chain(outer.result_budget).min();
        self.read_only |= outer.read_only;
        self.mark_untrusted |= outer.mark_untrusted;
        self.audit_content |= outer.audit_content;
        self
    }

    /// Whether the loadout could grant an action of `tool`. If not, the tool need not be loaded.
    #[doc(hidden)]
    pub fn may_grant_in(&self, tool: &ToolId) -> bool {
        self.tool_ids.contains(&Selector::Tool(tool.clone()))
            || self.tool_ids.iter().any(|selector| selector.may_match_in(tool))
    }

    /// Whether any of its entries could name an action of `tool`.
    #[doc(hidden)]
    pub fn may_name(&self, tool: &ToolId) -> bool {
        self.may_grant_in(tool)
            || self
                .exposure
                .keys()
                .chain(&self.confirm)
                .chain(self.pin.keys())
                .any(|entry| entry.may_match_in(tool))
    }

    /// How `action` is shown, or `None` if it is not granted.
    pub fn exposure_of(&self, action: &Action) -> Option<Exposure> {
        self.rules().exposure_of(action.id(), action.effect())
    }

    /// Whether the loadout grants `tool`'s offerings of this kind. The kind must be turned on, and either one of the
    /// tool's actions is shown, or the tool has none and is granted whole.
    pub fn offers(&self, tool: &Tool, kind: OfferingKind) -> bool {
        if (if kind == OfferingKind::Prompt { self.prompts } else { self.resources }) == Offer::Off {
            return false;
        }
        let rules = self.rules();
        let is_shown =
            |id: &ActionId, effect| rules.exposure_of(id, effect).is_some_and(|how| how != Exposure::Hidden);
        match tool.actions().len() {
            // Try a made-up action called `*`, which only the tool's id or a pattern for the whole tool matches.
            0 => "*".parse().is_ok_and(|any| is_shown(&ActionId::new(tool.id(), &any), Effect::Read)),
            _ => tool.actions().any(|action| is_shown(action.id(), action.effect())),
        }
    }

    pub(crate) fn rules(&self) -> Rules<'_> {
        fn pattern(selector: &Selector) -> Option<&Pattern> {
            if let Selector::Pattern(pattern) = selector { Some(pattern) } else { None }
        }
        Rules {
            loadout: self,
            granted: self.tool_ids.iter().filter_map(pattern).collect(),
            shown: self.exposure.iter().filter_map(|(entry, how)| Some((pattern(entry)?, *how))).collect(),
        }
    }
}

/// A loadout with its patterns picked out, so that exact entries cost one look-up however many there are.
pub(crate) struct Rules<'a> {
    loadout: &'a Loadout,
    granted: Vec<&'a Pattern>,
    shown: Vec<(&'a Pattern, Exposure)>,
}

impl Rules<'_> {
    pub(crate) fn exposure_of(&self, id: &ActionId, effect: Effect) -> Option<Exposure> {
        let Loadout { tool_ids, exposure, read_only, .. } = self.loadout;
        let (action, tool) = (Selector::Action(id.clone()), Selector::Tool(id.tool().clone()));
        let is_selected = tool_ids.contains(&tool)
            || tool_ids.contains(&action)
            || self.granted.iter().any(|pattern| pattern.matches(id.as_str()));
        if !is_selected || (*read_only && effect != Effect::Read) {
            return None;
        }
        let by_pattern = || {
            self.shown.iter().filter(|(pattern, _)| pattern.matches(id.as_str())).map(|(_, how)| *how).max()
        };
        let stated =
            exposure.get(&action).copied().or_else(by_pattern).or_else(|| exposure.get(&tool).copied());
        Some(stated.unwrap_or_default())
    }
}
