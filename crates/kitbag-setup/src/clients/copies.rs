//! Repeats a client's rules for the names that a server's tools have through Kitbag.
//!
//! A copy is written next to its original, so the client gives both the same precedence.

use std::path::{Path, PathBuf};

use kitbag_core::{Action, CALL_READ_TOOL, CALL_TOOL, Effect, Exposure, Loadout, Tool};
use kitbag_import::clients::{Decision, Obstacle, Rule, RuleForm, RuleLimit};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Client, OwnEntry,
    edit::Installed,
    policy,
    rulebook::{cannot_copy, rule_label},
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

/// The keys that lead to `inner` within the entry `own`, from the top of its config.
pub(super) fn keys_in(own: &OwnEntry, inner: &[&str]) -> Vec<String> {
    own.keys.iter().cloned().chain(inner.iter().map(|&key| key.to_owned())).collect()
}

/// A rule, repeated for one name.
pub(super) struct RuleCopy {
    /// How messages refer to the original rule.
    pub(super) original: String,
    pub(super) decision: Decision,
    /// The tool name or pattern that the copy applies to.
    pub(super) name: String,
    pub(super) file: PathBuf,
    pub(super) addition: Addition,
}

/// The renaming of one tool: from the names that the client knew to those that it gets through Kitbag.
pub(super) struct Renaming<'a> {
    pub(super) client: Client,
    /// The name of the tool's original entry in the client's config.
    pub(super) server: &'a str,
    pub(super) tool: &'a Tool,
    /// The loadout that Kitbag's entry serves.
    pub(super) loadout: &'a Loadout,
    pub(super) own: &'a Installed,
}

impl Renaming<'_> {
    /// Returns the copies that `rule` needs, and an obstacle if copies cannot express all of it. `file` is `None` for a
    /// rule that is written in the server's entry.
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
                if is_enumerated {
                    names.push(action.exposed_name().to_owned());
                }
            }
            if exposure != Exposure::Search || covers(CALL_TOOL) {
                continue;
            }
            // The client reaches all searchable actions through one tool. An ask rule can safely cover that whole tool,
            // but an allow or deny rule would affect other actions too.
            if rule.decision == Decision::Ask && rule.limit != Some(RuleLimit::Arguments) {
                is_needed = true;
                names.push(CALL_TOOL.to_owned());
                if action.effect() == Effect::Read {
                    names.push(CALL_READ_TOOL.to_owned());
                }
            } else if obstacle.is_none() {
                let reason = format!(
                    "{} cannot single out `{}`, which is searchable and not listed",
                    rule_label(rule, file),
                    action.id()
                );
                obstacle = Some(Obstacle::new(reason, rule.decision != Decision::Allow));
            }
        }
        let copies: Option<Vec<_>> = names.into_iter().map(|name| self.copy(rule, file, name)).collect();
        let lacking = (copies.is_none() && is_needed).then(|| cannot_copy(rule, file));
        (copies.unwrap_or_default(), lacking.or(obstacle))
    }

    /// A single name or pattern that is equivalent to `rule`, and so also covers actions that are not known yet.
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
                Addition::Item { keys: keys_in(own, &[self.client.filter_key()?]), text: name.clone() },
            ),
            RuleForm::ApprovalMode(mode) => {
                let (keys, value) = (
                    keys_in(own, &["tools", &name, "approval_mode"]),
                    Value::from(mode.as_str()).to_string(),
                );
                (own_file, Addition::Member { keys, value, after: None })
            }
            RuleForm::Fixed => return None,
        };
        let is_beside_original = matches!(rule.form, RuleForm::Item { .. } | RuleForm::Member { .. });
        let original = rule_label(rule, is_beside_original.then_some(file));
        Some(RuleCopy { original, decision: rule.decision, name, file: file.to_owned(), addition })
    }
}
