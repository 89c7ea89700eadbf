//! Conditions on granted calls: rate limits, approvals, pins, and budgets for what is listed.

use std::{
    num::{NonZeroU32, NonZeroU64},
    time::Duration,
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Action, Effect, Error, Exposure, JsonText, Loadout, Result, Selector, ToolId, View};

const BYTES_PER_TOKEN: usize = 4;

/// How often, and how many at once. It is counted across all processes that share a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct RateLimit {
    /// The most calls in any one period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<NonZeroU32>,
    /// The period, in milliseconds. The default is a minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_ms: Option<NonZeroU64>,
    /// The most calls at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrent: Option<NonZeroU32>,
}

impl RateLimit {
    /// The period over which `calls` is counted.
    pub fn period(&self) -> Duration {
        Duration::from_millis(self.per_ms.map_or(60_000, NonZeroU64::get))
    }
}

/// The effect that an entry of `confirm` names, if it is one of the three words.
pub(crate) fn effect_named(entry: &Selector) -> Option<Effect> {
    match entry.as_str() {
        "read" => Some(Effect::Read),
        "write" => Some(Effect::Write),
        "destructive" => Some(Effect::Destructive),
        _ => None,
    }
}

/// Whether an entry of `confirm` applies to `action`. An entry that names an effect covers the more harmful ones too.
pub(crate) fn confirm_entry_covers(entry: &Selector, action: &Action) -> bool {
    entry.matches(action.id()) || effect_named(entry).is_some_and(|effect| action.effect() >= effect)
}

impl Loadout {
    /// The least `resultBudget`: a preview has to hold its handle and say how to use it.
    pub(crate) const MIN_RESULT_BUDGET: usize = 500;

    /// Whether a person has to approve a call of `action`. An effect covers the more harmful ones too.
    pub fn needs_approval(&self, action: &Action) -> bool {
        self.confirm.iter().any(|entry| confirm_entry_covers(entry, action))
    }

    /// The entries of `confirm` that name tools or actions, and not an effect.
    pub(crate) fn confirmed_selectors(&self) -> impl Iterator<Item = &Selector> {
        self.confirm.iter().filter(|entry| effect_named(entry).is_none())
    }

    /// The entries of `pin` that name `action`, from the weakest to the strongest.
    pub(crate) fn pin_entries_for(&self, action: &Action) -> Vec<(&Selector, &IndexMap<String, JsonText>)> {
        let mut entries: Vec<_> = self.pin.iter().filter(|(entry, _)| entry.matches(action.id())).collect();
        entries.sort_by_key(|(entry, _)| entry.precedence());
        entries
    }

    /// Whether a person has to approve a request for a resource or a prompt of `tool`, which counts as a read.
    #[doc(hidden)]
    pub fn needs_approval_to_read(&self, tool: &ToolId) -> bool {
        let whole = Selector::Tool(tool.clone());
        self.confirm.iter().any(|entry| entry.covers(&whole) || effect_named(entry) == Some(Effect::Read))
    }

    /// The arguments of `action` that have a fixed value. An action's entry overrides a pattern's, which overrides a
    /// tool's.
    pub fn pins_of(&self, action: &Action) -> IndexMap<&str, &JsonText> {
        let mut pinned = IndexMap::new();
        let entries = self.pin_entries_for(action);
        if entries.is_empty() {
            return pinned;
        }
        let parameters = action.parameters();
        for (entry, pins) in entries {
            let is_exact = matches!(entry, Selector::Action(_));
            for (name, value) in pins {
                if is_exact || parameters.iter().any(|parameter| parameter.name == *name) {
                    pinned.insert(name.as_str(), value);
                }
            }
        }
        pinned
    }

    /// Whether the loadout limits the number of direct actions or the size of their schemas.
    #[doc(hidden)]
    pub fn has_listing_budget(&self) -> bool {
        self.max_direct_actions.is_some() || self.max_schema_bytes.is_some()
    }
}

impl Action {
    /// About how many tokens listing the action directly costs a model.
    pub fn estimated_tokens(&self) -> usize {
        listed_bytes(self).div_ceil(BYTES_PER_TOKEN)
    }
}

impl View {
    /// About how many tokens the view's direct actions and its prompt text cost a model, at four bytes each.
    pub fn estimated_tokens(&self) -> usize {
        let direct = self.actions().filter(|entry| entry.exposure == Exposure::Direct);
        let listed: usize = direct.map(|entry| listed_bytes(&entry.action)).sum();
        let search = if self.has_searchable() { self.search_description().len() } else { 0 };
        (listed + search + self.prompt_text().len()).div_ceil(BYTES_PER_TOKEN)
    }

    /// Refuses a view that lists more than its loadout allows. The error's place is relative to the loadout.
    #[doc(hidden)]
    pub fn check_listing_budget(&self) -> Result<()> {
        let loadout = self.loadout();
        let one: fn(&Action) -> usize = |_| 1;
        let caps = [
            ("maxDirectActions", "direct actions", loadout.max_direct_actions, one),
            ("maxSchemaBytes", "bytes of direct schemas", loadout.max_schema_bytes, schema_bytes),
        ];
        for (key, unit, cap, cost) in caps {
            let tool_cost = |actions: &[crate::Visible]| {
                let direct = actions.iter().filter(|entry| entry.exposure == Exposure::Direct);
                (direct.map(|entry| cost(&entry.action)).sum::<usize>(), actions[0].tool.id().clone())
            };
            let mut tools: Vec<_> = self.actions_by_tool().map(tool_cost).collect();
            let total: usize = tools.iter().map(|(cost, _)| cost).sum();
            let Some(cap) = cap.filter(|&cap| total > cap) else { continue };
            tools.sort();
            let (mut left, mut moves) = (total, Vec::new());
            while let Some((cost, tool)) = tools.pop().filter(|_| left > cap) {
                left -= cost;
                moves.push(format!("`{tool}` ({cost})"));
            }
            let message = format!("the loadout would list {total} {unit}, past its {key} of {cap}");
            return Err(
                Error::definition(message, format!("move {} to `search`", moves.join(" and "))).under(key)
            );
        }
        Ok(())
    }
}

fn listed_bytes(action: &Action) -> usize {
    action.exposed_name().len() + action.description().len() + schema_bytes(action)
}

fn schema_bytes(action: &Action) -> usize {
    action.input_schema().as_str().len()
        + action.definition().output_schema.as_ref().map_or(0, |schema| schema.as_str().len())
}
