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
    /// A rename.
    pub fn new(from: ToolId, to: ToolId) -> Self {
        Self { from, to }
    }

    /// `tool` under the new id, with its capture.
    pub fn tool(&self, tool: &Tool) -> Result<Tool> {
        let definition = ToolDefinition { id: self.to.clone(), ..ToolDefinition::clone(tool.definition()) };
        Tool::new(definition, tool.capture().cloned())
    }

    /// What `loadout` becomes when the tool `before` becomes `after`: it grants no more of the tool than it did,
    /// and each of its protections still holds. The warnings are about entries that fit only the new id.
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
        // An entry for the new id is left from a tool that was removed. What it granted is not for this one.
        for entry in &loadout.tool_ids {
            match is_only_about(entry, &self.to) {
                true => warnings
                    .push(Warning::new(format!("`{entry}` was for an earlier tool, and is taken out"))),
                false => new.tool_ids.extend(self.successors(entry)?),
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
        let hidden = loadout.exposure.iter().filter(|(_, how)| **how == Exposure::Hidden).map(|(it, _)| it);
        let confirmed = loadout.confirm.iter().filter(|entry| effect_named(entry).is_none());
        for entry in hidden.chain(confirmed).chain(loadout.pin.keys()).collect::<IndexSet<_>>() {
            if !uncovered(entry, &self.to, &action_patterns(entry, &self.from)).is_empty() {
                warnings
                    .push(Warning::new(format!("its restrictions for `{entry}` now hold for `{}`", self.to)));
            }
        }
        Ok(new)
    }

    /// The entries that together say of the new id what `entry` says of the old one.
    fn successors(&self, entry: &Selector) -> Result<Vec<Selector>> {
        if is_only_about(entry, &self.from) {
            return Ok(vec![format!("{}{}", self.to, &entry.as_str()[self.from.as_str().len()..]).parse()?]);
        }
        let lost = uncovered(entry, &self.from, &action_patterns(entry, &self.to));
        [Ok(entry.clone())].into_iter().chain(lost.into_iter().map(|it| self.under_new_id(it))).collect()
    }

    /// A pattern that fits only the new id stays for the other tools, so what it would show of this one is hidden.
    /// That holds for actions that the tool gains later too.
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

/// Patterns of action names: `entry` names an action of `tool` exactly if its name fits one of them.
/// For the tool `git`, `g*.log*` gives `*.log*` and `log*`.
fn action_patterns<'a>(entry: &'a Selector, tool: &ToolId) -> Vec<&'a str> {
    if let Selector::Tool(id) = entry {
        return Vec::from_iter((id == tool).then_some("*"));
    }
    // Each is what is left of the entry, for one way in which it can match the characters so far.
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

/// The [`action_patterns`] of `entry` that fit a name which none of `others` does.
fn uncovered<'a>(entry: &'a Selector, tool: &ToolId, others: &[&str]) -> Vec<&'a str> {
    let covers = |other: &str, pattern| other.parse::<crate::Pattern>().is_ok_and(|it| it.matches(pattern));
    let mut patterns = action_patterns(entry, tool);
    patterns.retain(|pattern| !others.iter().any(|other| covers(other, pattern)));
    patterns
}
