//! Changing some entries of a loadout.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Exposure, Grantee, JsonText, Loadout, LoadoutName, Offer, Protection, RateLimit, Result, Selector,
    Warning, definition::is_default, policy::effect_named, suggest,
};

/// Changes to a loadout. What it does not name stays as it is. Removals are made first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct LoadoutEdit {
    /// The loadout.
    pub name: LoadoutName,
    /// What it is to grant too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub add: Vec<Selector>,
    /// What it is to grant no longer. If a wider entry still grants one of these, that one is hidden.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove: Vec<Selector>,
    /// A new description.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// Entries to put into `exposure`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exposure: IndexMap<Selector, Exposure>,
    /// Entries to take out of `exposure`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove_exposure: Vec<Selector>,
    /// Entries to put into `confirm`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirm: Vec<Selector>,
    /// Entries to take out of `confirm`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove_confirm: Vec<Selector>,
    /// Entries to put into `approvers`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvers: Vec<Grantee>,
    /// Entries to take out of `approvers`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove_approvers: Vec<Grantee>,
    /// Arguments to pin, beside those that are pinned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pin: IndexMap<Selector, IndexMap<String, JsonText>>,
    /// Arguments to set free. An empty list stands for all of its entry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove_pin: IndexMap<Selector, Vec<String>>,
    /// A new `readOnly`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: Option<bool>,
    /// A new `resources`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Option<Offer>,
    /// A new `prompts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompts: Option<Offer>,
    /// A new `scripts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scripts: Option<bool>,
    /// New parts of `rateLimit`. A part that it lacks stays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rate_limit: Option<RateLimit>,
    /// A new `resultBudget`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result_budget: Option<usize>,
    /// A new `maxDirectActions`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_direct_actions: Option<usize>,
    /// A new `maxSchemaBytes`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_schema_bytes: Option<usize>,
    /// A new `markUntrusted`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mark_untrusted: Option<bool>,
    /// A new `auditContent`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub audit_content: Option<bool>,
    /// The limits to take off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unset: Vec<LoadoutLimit>,
}

/// A limit that a loadout can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum LoadoutLimit {
    /// The most calls in a period.
    Rate,
    /// The most calls at once.
    Concurrent,
    /// The most bytes of a result.
    ResultBudget,
    /// The most direct actions.
    MaxDirectActions,
    /// The most bytes of direct schemas.
    MaxSchemaBytes,
}

impl LoadoutEdit {
    /// An edit of the loadout `name` that adds every entry and setting of `stated`, and turns nothing off.
    pub fn adding(name: LoadoutName, stated: Loadout) -> Self {
        let offered = |offer| (offer != Offer::Off).then_some(offer);
        Self {
            name,
            add: stated.tool_ids.into_iter().collect(),
            remove: Vec::new(),
            description: Some(stated.description).filter(|text| !text.is_empty()),
            exposure: stated.exposure,
            remove_exposure: Vec::new(),
            confirm: stated.confirm.into_iter().collect(),
            remove_confirm: Vec::new(),
            approvers: stated.approvers.into_iter().collect(),
            remove_approvers: Vec::new(),
            pin: stated.pin,
            remove_pin: IndexMap::new(),
            read_only: stated.read_only.then_some(true),
            resources: offered(stated.resources),
            prompts: offered(stated.prompts),
            scripts: stated.scripts.then_some(true),
            rate_limit: stated.rate_limit,
            result_budget: stated.result_budget,
            max_direct_actions: stated.max_direct_actions,
            max_schema_bytes: stated.max_schema_bytes,
            mark_untrusted: stated.mark_untrusted.then_some(true),
            audit_content: stated.audit_content.then_some(true),
            unset: Vec::new(),
        }
    }

    /// Returns the edited copy of `loadout`, with warnings for the user. Removing an entry that is not there is an error.
    pub fn apply_to(&self, loadout: &Loadout) -> Result<(Loadout, Vec<Warning>)> {
        let mut loadout = loadout.clone();
        self.remove_entries(&mut loadout)?;
        let warnings = self.change_grants(&mut loadout)?;
        loadout.exposure.extend(self.exposure.clone());
        loadout.confirm.extend(self.confirm.iter().cloned());
        loadout.approvers.extend(self.approvers.iter().cloned());
        for (entry, pins) in &self.pin {
            loadout.pin.entry(entry.clone()).or_default().extend(pins.clone());
        }
        loadout.description = self.description.clone().unwrap_or(loadout.description);
        loadout.read_only = self.read_only.unwrap_or(loadout.read_only);
        loadout.resources = self.resources.unwrap_or(loadout.resources);
        loadout.prompts = self.prompts.unwrap_or(loadout.prompts);
        loadout.scripts = self.scripts.unwrap_or(loadout.scripts);
        loadout.mark_untrusted = self.mark_untrusted.unwrap_or(loadout.mark_untrusted);
        loadout.audit_content = self.audit_content.unwrap_or(loadout.audit_content);
        self.change_limits(&mut loadout);
        Ok((loadout, warnings))
    }

    /// Whether the edit explicitly removes or loosens `protection`, so that the loss is no side effect.
    pub fn names(&self, protection: &Protection) -> bool {
        match protection {
            Protection::Confirm(entry) => self
                .remove_confirm
                .iter()
                .any(|removed| removed.covers(entry) || effect_named(removed).is_some()),
            Protection::Pin(entry, argument) => {
                let is_freed = |(removed, arguments): (&Selector, &Vec<String>)| {
                    removed.covers(entry) && (arguments.is_empty() || arguments.contains(argument))
                };
                self.remove_pin.iter().any(is_freed)
                    || self.pin.get(entry).is_some_and(|pins| pins.contains_key(argument))
            }
            Protection::Hidden(entry) => {
                self.exposure.contains_key(entry) || self.remove_exposure.iter().any(|it| it.covers(entry))
            }
            Protection::ReadOnly | Protection::ReadOnlyFor(_) => self.read_only == Some(false),
            // An edit can change these only by setting them explicitly.
            Protection::Rate
            | Protection::Approvers
            | Protection::MarkUntrusted
            | Protection::AuditContent => true,
            _ => false,
        }
    }

    fn remove_entries(&self, loadout: &mut Loadout) -> Result<()> {
        for entry in &self.remove_exposure {
            if loadout.exposure.shift_remove(entry).is_none() {
                return Err(self.lacks(
                    "exposure",
                    entry.as_str(),
                    loadout.exposure.keys().map(Selector::as_str),
                ));
            }
        }
        for entry in &self.remove_confirm {
            if !loadout.confirm.shift_remove(entry) {
                return Err(self.lacks(
                    "confirm",
                    entry.as_str(),
                    loadout.confirm.iter().map(Selector::as_str),
                ));
            }
        }
        for entry in &self.remove_approvers {
            if !loadout.approvers.shift_remove(entry) {
                let known: Vec<_> = loadout.approvers.iter().map(Grantee::to_string).collect();
                return Err(self.lacks("approvers", &entry.to_string(), known.iter().map(String::as_str)));
            }
        }
        for (entry, arguments) in &self.remove_pin {
            let Some(pins) = loadout.pin.get_mut(entry) else {
                return Err(self.lacks("pin", entry.as_str(), loadout.pin.keys().map(Selector::as_str)));
            };
            if let Some(argument) = arguments.iter().find(|argument| !pins.contains_key(*argument)) {
                return Err(self.lacks("pin", argument, pins.keys().map(String::as_str)));
            }
            pins.retain(|name, _| !arguments.is_empty() && !arguments.contains(name));
            if pins.is_empty() {
                loadout.pin.shift_remove(entry);
            }
        }
        Ok(())
    }

    fn change_grants(&self, loadout: &mut Loadout) -> Result<Vec<Warning>> {
        let (before, mut warnings) = (loadout.tool_ids.clone(), Vec::new());
        loadout.tool_ids.retain(|entry| !self.remove.iter().any(|removed| removed.covers(entry)));
        for removed in &self.remove {
            let was_entry = before.iter().any(|entry| removed.covers(entry));
            // Taking out the entry `*.log` is not meant to hide `git.log` from a loadout that grants `git` too.
            let is_pattern_entry = matches!(removed, Selector::Pattern(_)) && before.contains(removed);
            let wider = loadout.tool_ids.iter().find(|entry| !is_pattern_entry && entry.may_overlap(removed));
            if let Some(wider) = wider {
                warnings
                    .push(Warning::new(format!("`{wider}` still grants `{removed}`, so that is now hidden")));
                loadout.exposure.retain(|entry, how| *how == Exposure::Hidden || !removed.covers(entry));
                loadout.exposure.insert(hiding_entry(removed)?, Exposure::Hidden);
            } else if !was_entry {
                return Err(self.lacks("toolIds", removed.as_str(), before.iter().map(Selector::as_str)));
            }
        }
        for added in &self.add {
            let is_granted = loadout.tool_ids.iter().any(|entry| entry != added && entry.covers(added));
            let hiding = hiding_entry(added)?;
            if is_granted && loadout.exposure.get(&hiding) == Some(&Exposure::Hidden) {
                // Adding the entry undoes an earlier removal. That lifts `hidden` as a side effect, so the user is
                // asked to agree.
                loadout.exposure.shift_remove(&hiding);
            } else {
                loadout.tool_ids.insert(added.clone());
            }
        }
        Ok(warnings)
    }

    fn change_limits(&self, loadout: &mut Loadout) {
        let mut rate = loadout.rate_limit.unwrap_or_default();
        for limit in &self.unset {
            match limit {
                LoadoutLimit::Rate => (rate.calls, rate.per_ms) = (None, None),
                LoadoutLimit::Concurrent => rate.concurrent = None,
                LoadoutLimit::ResultBudget => loadout.result_budget = None,
                LoadoutLimit::MaxDirectActions => loadout.max_direct_actions = None,
                LoadoutLimit::MaxSchemaBytes => loadout.max_schema_bytes = None,
            }
        }
        let new = self.rate_limit.unwrap_or_default();
        rate.calls = new.calls.or(rate.calls);
        rate.per_ms = new.per_ms.or(rate.per_ms);
        rate.concurrent = new.concurrent.or(rate.concurrent);
        loadout.rate_limit = Some(rate).filter(|rate| !is_default(rate));
        loadout.result_budget = self.result_budget.or(loadout.result_budget);
        loadout.max_direct_actions = self.max_direct_actions.or(loadout.max_direct_actions);
        loadout.max_schema_bytes = self.max_schema_bytes.or(loadout.max_schema_bytes);
    }

    fn lacks<'a>(&self, key: &str, entry: &str, known: impl Iterator<Item = &'a str>) -> Error {
        let known: Vec<_> = known.collect();
        let listed = if known.is_empty() {
            "it has none there".to_owned()
        } else {
            format!("it has `{}`", known.join("`, `"))
        };
        let message = format!("loadout `{}` has no `{entry}` in `{key}`", self.name);
        Error::definition(message, suggest::hint(entry, known, &listed))
    }
}

/// The `exposure` entry that hides all of `selector`. For a tool that is `<tool>.*`, since any pattern would override
/// an entry with just its id.
fn hiding_entry(selector: &Selector) -> Result<Selector> {
    match selector {
        Selector::Tool(id) => format!("{id}.*").parse(),
        other => Ok(other.clone()),
    }
}
