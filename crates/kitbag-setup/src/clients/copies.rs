//! Repeats a client's rules for the names that a server's tools have through Kitbag.
//!
//! A copy stands beside its original, so the client weighs the two alike.

use std::path::{Path, PathBuf};

use kitbag_core::{Action, CALL_READ_TOOL, CALL_TOOL, Effect, Exposure, Loadout, Tool};
use kitbag_import::clients::{Decision, Obstacle, Rule, RuleForm, RuleLimit};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Client,
    edit::Installed,
    policy,
    rulebook::{placed, uncopied},
};

/// Something that is written into a client's file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Addition {
    /// An item of the list at `keys`.
    Item { keys: Vec<String>, text: String },
    /// The JSON `value` at `keys`, right after its neighbour `after`.
    Member { keys: Vec<String>, value: String, after: Option<String> },
    /// The text of a policy, for [Kitbag's file of them](policy::file).
    Policy(String),
}

/// A rule, repeated for one name.
pub(super) struct RuleCopy {
    /// What messages call the original.
    pub(super) original: String,
    pub(super) decision: Decision,
    /// The name that it is for.
    pub(super) name: String,
    pub(super) file: PathBuf,
    pub(super) addition: Addition,
}

/// One tool, as a client knew it and as it gets it through Kitbag.
pub(super) struct Renaming<'a> {
    pub(super) client: Client,
    /// The name of the entry that it had.
    pub(super) server: &'a str,
    pub(super) tool: &'a Tool,
    /// What is served.
    pub(super) loadout: &'a Loadout,
    pub(super) own: &'a Installed,
}

impl Renaming<'_> {
    /// The copies that `rule` needs, and what of it no copy can say. A rule without a `file` is an entry's.
    pub(super) fn carry(&self, rule: &Rule, file: Option<&Path>) -> (Vec<RuleCopy>, Option<Obstacle>) {
        let covers = |name: &str| rule.matches(self.client, &self.own.entry.name, name);
        let is_about = |action: &&Action| rule.matches(self.client, self.server, action.id().name());
        let mut names = Vec::from_iter(self.pattern(rule));
        let is_enumerated = names.is_empty();
        let (mut is_needed, mut obstacle) = (false, None);
        for action in self.tool.actions().filter(is_about) {
            let exposure = self.loadout.exposure_of(action).unwrap_or(Exposure::Hidden);
            if !covers(action.exposed_name()) {
                is_needed |= exposure == Exposure::Direct;
                names.extend(is_enumerated.then(|| action.exposed_name().to_owned()));
            }
            if exposure != Exposure::Search || covers(CALL_TOOL) {
                continue;
            }
            // The client sees one tool for all searchable actions. To ask for it is safe, and to allow or deny it is not.
            if rule.decision == Decision::Ask && rule.limit != Some(RuleLimit::Arguments) {
                is_needed = true;
                let through = [CALL_TOOL]
                    .into_iter()
                    .chain((action.effect() == Effect::Read).then_some(CALL_READ_TOOL));
                names.extend(through.map(str::to_owned));
            } else if obstacle.is_none() {
                let reason = format!(
                    "{} cannot single out `{}`, which is searchable and not listed",
                    placed(rule, file),
                    action.id()
                );
                obstacle = Some(Obstacle::new(reason, rule.decision != Decision::Allow));
            }
        }
        let copies: Option<Vec<_>> = names.into_iter().map(|name| self.copy(rule, file, name)).collect();
        let lacking = (copies.is_none() && is_needed).then(|| uncopied(rule, file));
        (copies.unwrap_or_default(), lacking.or(obstacle))
    }

    /// One name or pattern that says all that `rule` does, and so covers the actions that are not known yet too.
    fn pattern(&self, rule: &Rule) -> Option<String> {
        let within = rule.pattern_within(self.client, self.server).filter(|_| self.tool.is_prefixed())?;
        let takes_patterns = matches!(self.client, Client::ClaudeCode | Client::OpenCode);
        let is_pattern = within.contains(['*', '?']);
        let name = format!("{}_{within}", self.tool.id());
        if self.tool.awaits_capture() {
            return (takes_patterns || !is_pattern).then_some(name);
        }
        let copy = rule.for_name(self.client.listed_name(&self.own.entry.name, "") + &name);
        let mut verdicts = self.tool.actions().map(|action| {
            let before = rule.matches(self.client, self.server, action.id().name());
            (before, copy.matches(self.client, &self.own.entry.name, action.exposed_name()))
        });
        let mut is_used = false;
        let is_alike = verdicts.all(|(before, after)| {
            is_used |= before;
            before == after
        });
        (takes_patterns && is_pattern && is_alike && is_used).then_some(name)
    }

    fn copy(&self, rule: &Rule, file: Option<&Path>, name: String) -> Option<RuleCopy> {
        let (own, own_file) = (&self.own.entry, &*self.own.file);
        let in_entry = |keys: &[&str]| {
            own.keys.iter().map(String::as_str).chain(keys.iter().copied()).map(str::to_owned).collect()
        };
        let listed = self.client.listed_name(&own.name, "") + &name;
        let (file, addition) = match &rule.form {
            RuleForm::Item { keys, condition } => {
                (file?, Addition::Item { keys: keys.clone(), text: listed + condition })
            }
            RuleForm::Member { keys, key, value } => {
                let keys = keys.iter().cloned().chain([listed]).collect();
                (file?, Addition::Member { keys, value: value.clone(), after: Some(key.clone()) })
            }
            RuleForm::Policy(original) => {
                (own_file, Addition::Policy(policy::copy(original, &own.name, &name)))
            }
            RuleForm::Filter => (
                own_file,
                Addition::Item { keys: in_entry(&[self.client.filter_key()?]), text: name.clone() },
            ),
            RuleForm::ApprovalMode(mode) => {
                let (keys, value) =
                    (in_entry(&["tools", &name, "approval_mode"]), Value::from(mode.as_str()).to_string());
                (own_file, Addition::Member { keys, value, after: None })
            }
            RuleForm::Fixed => return None,
        };
        let original = placed(
            rule,
            Some(file).filter(|_| matches!(rule.form, RuleForm::Item { .. } | RuleForm::Member { .. })),
        );
        Some(RuleCopy { original, decision: rule.decision, name, file: file.to_owned(), addition })
    }
}
