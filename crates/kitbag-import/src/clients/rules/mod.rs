//! A client's own rules about its servers' tools: which are denied, asked for or allowed.

mod entry;
mod files;

use std::fmt;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::Client;
pub(super) use entry::of_entry;
pub use files::{Rules, SwitchedOff, read_rules};

/// What a rule says of a call. Later variants allow less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Decision {
    /// The call runs without a question.
    Allow,
    /// The call runs only after a person or a hook has agreed.
    Ask,
    /// The call never runs.
    Deny,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// One rule of a client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rule {
    /// How messages refer to the rule.
    pub label: String,
    /// What the rule decides.
    pub decision: Decision,
    /// What the rule is limited to, or `None` if it applies to every call of the tools that it names.
    pub limit: Option<RuleLimit>,
    /// How the rule is written, which decides how a copy of it is written.
    pub form: RuleForm,
    subject: Subject,
}

/// What a rule can be limited to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RuleLimit {
    /// Some of the client's agents or modes.
    Agents,
    /// Calls with certain arguments, or tools with certain annotations.
    Arguments,
}

/// The ways in which clients write a rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum RuleForm {
    /// An item of the list at `keys`: a tool's name, and then `condition`.
    Item { keys: Vec<String>, condition: String },
    /// A member of the object at `keys`, with a tool's name as its `key` and the JSON `value`. The last that fits wins.
    Member { keys: Vec<String>, key: String, value: String },
    /// A table of one of Gemini's policy files, given as JSON.
    Policy(String),
    /// The tool filter of a server's entry.
    Filter,
    /// An `approval_mode` in a server's entry for Codex.
    ApprovalMode(String),
    /// A rule that Kitbag cannot copy, such as a hook or an administrator's rule.
    Fixed,
}

/// The tools that a rule is about. In each pattern, `*` is any text and `?` any character.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Subject {
    /// The tools whose full name in the client matches the pattern.
    Listed(String),
    /// The tools of `server`, or of any server, whose own name matches `pattern`.
    Named { server: Option<String>, pattern: String },
    /// The tools of `server` that match none of `patterns`.
    Except { server: String, patterns: Vec<String> },
}

fn fits(pattern: &str, text: &str) -> bool {
    if pattern.contains(['*', '?']) { WildMatch::new(pattern).matches(text) } else { pattern == text }
}

fn literal_start(pattern: &str) -> &str {
    pattern.split(['*', '?']).next().unwrap_or_default()
}

impl Rule {
    fn new(label: impl Into<String>, decision: Decision, form: RuleForm, subject: Subject) -> Self {
        Self { label: label.into(), decision, limit: None, form, subject }
    }

    fn limited(self, limit: Option<RuleLimit>) -> Self {
        Self { limit, ..self }
    }

    /// Whether the rule could match a tool of the entry `server`. Most of a client's rules are about other things.
    #[doc(hidden)]
    pub fn may_concern(&self, client: Client, server: &str) -> bool {
        match &self.subject {
            Subject::Listed(pattern) => {
                let (start, prefix) = (literal_start(pattern), client.listed_name(server, ""));
                start.starts_with(&prefix) || (start != pattern && prefix.starts_with(start))
            }
            Subject::Named { server: own, .. } => own.as_deref().is_none_or(|own| own == server),
            Subject::Except { server: own, .. } => own == server,
        }
    }

    /// The same rule for the tools whose name in the client fits `pattern`.
    #[must_use]
    #[doc(hidden)]
    pub fn for_name(&self, pattern: String) -> Self {
        Self { subject: Subject::Listed(pattern), ..self.clone() }
    }

    /// Whether `client` applies it to the `tool` of the entry `server`.
    pub fn matches(&self, client: Client, server: &str, tool: &str) -> bool {
        match &self.subject {
            Subject::Listed(pattern) => fits(pattern, &client.listed_name(server, tool)),
            Subject::Named { server: own, pattern } => {
                own.as_deref().is_none_or(|own| own == server) && fits(pattern, tool)
            }
            Subject::Except { server: own, patterns } => {
                own == server && !patterns.iter().any(|pattern| fits(pattern, tool))
            }
        }
    }

    /// The part of the rule's pattern that matches a tool's own name, if the rule names `server` explicitly.
    #[doc(hidden)]
    pub fn pattern_within(&self, client: Client, server: &str) -> Option<&str> {
        match &self.subject {
            Subject::Listed(pattern) => match pattern.strip_suffix('*') {
                Some(start) if start == server => Some("*"),
                _ => pattern.strip_prefix(&client.listed_name(server, "")),
            },
            Subject::Named { server: own, pattern } => (own.as_deref() == Some(server)).then_some(pattern),
            Subject::Except { .. } => None,
        }
    }

    /// Whether some tool could match both rules. When in doubt, this returns `true`.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let (Subject::Listed(one), Subject::Listed(other)) = (&self.subject, &other.subject) else {
            return true;
        };
        let [start, other_start] = [one, other].map(|pattern| literal_start(pattern));
        match (start == one, other_start == other) {
            (true, _) => fits(other, one),
            (_, true) => fits(one, other),
            _ => start.starts_with(other_start) || other_start.starts_with(start),
        }
    }
}
