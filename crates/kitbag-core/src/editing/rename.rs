//! Giving a tool another id, so that each loadout treats it as before.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Exposure, Loadout, Result, Selector, Tool, ToolDefinition, ToolId, Warning, policy::effect_named,
};

/// A new id for a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rename {
    /// The id that it has.
    pub from: ToolId,
    /// The id that it gets.
    pub to: ToolId,
}

impl Rename {
    /// A rename of the tool `from` to `to`.
    pub fn new(from: ToolId, to: ToolId) -> Self {
        Self { from, to }
    }

    /// `tool` under the new id, with its capture.
    pub fn tool(&self, tool: &Tool) -> Result<Tool> {
        let definition = ToolDefinition { id: self.to.clone(), ..ToolDefinition::clone(tool.definition()) };
        Tool::new(definition, tool.capture().cloned())
    }

    /// Rewrites `loadout` for the rename of the tool `before` to `after`. The result grants no more of the tool than
    /// it did, and each of its protections still holds. The warnings are about entries that fit only the new id.
    pub fn loadout(&self, loadout: &Loadout, before: &Tool, after: &Tool) -> Result<(Loadout, Vec<Warning>)> {
        let mut warnings = Vec::new();
        let mut renamed = self.carry_entries(loadout, &mut warnings)?;
        let pairs = || before.actions().zip(after.actions());
        let shown = |loadout: &Loadout, action| loadout.exposure_of(action).unwrap_or(Exposure::Hidden);
        let wanted: Vec<_> = pairs()
            .map(|(old, new)| match shown(&renamed, new) {
                Exposure::Hidden => Exposure::Hidden,
                _ => shown(loadout, old),
            })
            .collect();
        self.hide_new_matches(loadout, &mut renamed, &mut warnings)?;
        for ((old, new), wanted) in pairs().zip(wanted) {
            if shown(&renamed, new) != wanted {
                renamed.exposure.insert(Selector::Action(new.id().clone()), wanted);
            }
            let pins = renamed.pins_of(new);
            if let Some((name, _)) =
                loadout.pins_of(old).iter().find(|(name, it)| pins.get(*name) != Some(it))
            {
                let message = format!("another pin of `{name}` would hold for `{}`", new.id());
                return Err(Error::definition(message, "take that pin out first, or choose another id"));
            }
        }
        Ok((renamed, warnings))
    }

    fn carry_entries(&self, loadout: &Loadout, warnings: &mut Vec<Warning>) -> Result<Loadout> {
        let (tool_ids, exposure, confirm, pin) = Default::default();
        let mut new = Loadout { tool_ids, exposure, confirm, pin, ..loadout.clone() };
        // An entry that already names the new id is left over from a removed tool, and must not grant the renamed one.
        for entry in &loadout.tool_ids {
            if is_only_about(entry, &self.to) {
                warnings.push(Warning::new(format!("`{entry}` was for an earlier tool, and is taken out")));
            } else {
                new.tool_ids.extend(self.successors(entry)?);
            }
        }
        for (entry, &how) in &loadout.exposure {
            if how == Exposure::Hidden || !is_only_about(entry, &self.to) {
                for successor in self.successors(entry)? {
                    new.exposure.entry(successor).and_modify(|it| *it = how.max(*it)).or_insert(how);
                }
            }
        }
        for entry in &loadout.confirm {
            // A tool may be called `write`, and in `confirm` that word is an effect too.
            new.confirm.extend(effect_named(entry).map(|_| entry.clone()));
            for successor in self.successors(entry)? {
                let is_misread = successor != *entry && effect_named(&successor).is_some();
                new.confirm.insert(if is_misread { self.under_new_id("*")? } else { successor });
            }
        }
        for (entry, pins) in &loadout.pin {
            for successor in self.successors(entry)? {
                let held: &mut IndexMap<_, _> = new.pin.entry(successor).or_default();
                held.extend(pins.clone());
            }
        }
        let restricted: IndexSet<_> =
            loadout.hidden().chain(loadout.confirmed_selectors()).chain(loadout.pin.keys()).collect();
        for entry in restricted {
            if !uncovered(entry, &self.to, &action_patterns(entry, &self.from)).is_empty() {
                warnings
                    .push(Warning::new(format!("its restrictions for `{entry}` now hold for `{}`", self.to)));
            }
        }
        Ok(new)
    }

    /// The entries that replace `entry`: together they match the same actions under the new id as it did under the old one.
    fn successors(&self, entry: &Selector) -> Result<Vec<Selector>> {
        if is_only_about(entry, &self.from) {
            return Ok(vec![format!("{}{}", self.to, &entry.as_str()[self.from.as_str().len()..]).parse()?]);
        }
        let lost = uncovered(entry, &self.from, &action_patterns(entry, &self.to));
        [Ok(entry.clone())].into_iter().chain(lost.into_iter().map(|it| self.under_new_id(it))).collect()
    }

    /// Hides the actions that a pattern would newly show because it matches the new id, including actions that the
    /// tool gains later. The pattern itself stays, since it applies to other tools too.
    fn hide_new_matches(&self, old: &Loadout, new: &mut Loadout, warnings: &mut Vec<Warning>) -> Result<()> {
        let is_shared = |entry: &&Selector| !is_only_about(entry, &self.to);
        let granted: Vec<_> = old.tool_ids.iter().flat_map(|it| action_patterns(it, &self.from)).collect();
        let mut widening: Vec<_> =
            old.tool_ids.iter().filter(is_shared).map(|it| (it, uncovered(it, &self.to, &granted))).collect();
        if old.exposure.get(&Selector::Tool(self.from.clone())) == Some(&Exposure::Hidden) {
            let showing = old.exposure.iter().filter(|(_, how)| **how != Exposure::Hidden).map(|(it, _)| it);
            widening.extend(
                showing
                    .filter(is_shared)
                    .map(|it| (it, uncovered(it, &self.to, &action_patterns(it, &self.from)))),
            );
        }
        for (entry, patterns) in widening {
            for pattern in patterns {
                let hidden = self.under_new_id(pattern)?;
                warnings.push(Warning::new(format!(
                    "`{entry}` would show more of the tool, so `{hidden}` is hidden"
                )));
                new.exposure.insert(hidden, Exposure::Hidden);
            }
        }
        Ok(())
    }

    fn under_new_id(&self, action_pattern: &str) -> Result<Selector> {
        format!("{}.{action_pattern}", self.to).parse()
    }
}

fn is_only_about(entry: &Selector, tool: &ToolId) -> bool {
    entry.as_str().split('.').next() == Some(tool.as_str())
}

/// What `entry` matches within `tool`, as patterns of action names: it matches an action exactly if the name fits one
/// of them. For the tool `git`, `g*.log*` gives `*.log*` and `log*`.
fn action_patterns<'a>(entry: &'a Selector, tool: &ToolId) -> Vec<&'a str> {
    if let Selector::Tool(id) = entry {
        return Vec::from_iter((id == tool).then_some("*"));
    }
    // The remainder of the entry, for each way in which it can match the characters read so far.
    let mut rests = BTreeSet::from([entry.as_str()]);
    for character in tool.as_str().chars().chain(['.']) {
        let after = |rest: &'a str| {
            let within_star = rest.starts_with('*').then_some(rest);
            within_star.into_iter().chain(rest.trim_start_matches('*').strip_prefix(character))
        };
        rests = rests.into_iter().flat_map(after).collect();
    }
    let is_needless = |rest: &str| rest.is_empty() || (rest != "*" && rests.contains("*"));
    rests.iter().copied().filter(|rest| !is_needless(rest)).collect()
}

/// The [`action_patterns`] of `entry` that no pattern of `others` covers.
fn uncovered<'a>(entry: &'a Selector, tool: &ToolId, others: &[&str]) -> Vec<&'a str> {
    let covers = |other: &str, pattern| other.parse::<crate::Pattern>().is_ok_and(|it| it.matches(pattern));
    let mut patterns = action_patterns(entry, tool);
    patterns.retain(|pattern| !others.iter().any(|other| covers(other, pattern)));
    patterns
}
