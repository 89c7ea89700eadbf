//! How a loadout names tools and actions.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{
    ActionId, Error, ErrorCode, Result, ToolId,
    id::{checked_text, text_impls},
};

checked_text! {
    /// Text in which each `*` stands for any run of characters.
    Pattern, check_pattern
}

fn check_pattern(text: &str) -> Result<()> {
    if text.is_empty() || text.chars().any(char::is_control) {
        return Err(Error::new(
            ErrorCode::InvalidId,
            format!("`{}` is not a valid pattern", text.escape_debug()),
        )
        .with_hint("write a name, with `*` for any run of characters"));
    }
    Ok(())
}

impl Pattern {
    /// Whether the pattern matches the whole of `text`.
    pub fn matches(&self, text: &str) -> bool {
        let Some((first, rest)) = self.0.split_once('*') else { return *self.0 == *text };
        let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
        let Some(inner) = text.strip_prefix(first).and_then(|text| text.strip_suffix(last)) else {
            return false;
        };
        middle
            .split('*')
            .try_fold(inner, |rest, piece| rest.split_once(piece).map(|(_, rest)| rest))
            .is_some()
    }

    /// Whether some action of `tool`, whatever its name, could fit.
    pub(crate) fn may_match_in(&self, tool: &ToolId) -> bool {
        let fixed = self.0.split('*').next().unwrap_or_default();
        let prefix = format!("{tool}.");
        fixed.starts_with(&prefix) || prefix.starts_with(fixed)
    }
}

/// One entry of a loadout: a whole tool, one action, or the actions whose ids fit a pattern.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum Selector {
    /// Every action of a tool.
    Tool(ToolId),
    /// One action.
    Action(ActionId),
    /// The actions whose ids fit.
    Pattern(Pattern),
}

impl Selector {
    /// Whether the selector matches `action`.
    pub fn matches(&self, action: &ActionId) -> bool {
        match self {
            Self::Tool(tool) => tool == action.tool(),
            Self::Action(id) => id == action,
            Self::Pattern(pattern) => pattern.matches(action.as_str()),
        }
    }

    /// Whether the selector could match an action of `tool`.
    pub fn may_match_in(&self, tool: &ToolId) -> bool {
        match self {
            Self::Tool(id) => id == tool,
            Self::Action(id) => id.tool() == tool,
            Self::Pattern(pattern) => pattern.may_match_in(tool),
        }
    }

    /// Whether the selector matches every action that `other` could, whatever the catalog comes to hold.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let as_pattern = |selector: &Self| match selector {
            Self::Tool(id) => format!("{id}.*"),
            _ => selector.as_str().to_owned(),
        };
        Pattern(as_pattern(self).into()).matches(&as_pattern(other))
    }

    /// Whether some action could match both selectors. Two patterns are always assumed to overlap.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Action(id), other) | (other, Self::Action(id)) => other.matches(id),
            (Self::Tool(id), other) | (other, Self::Tool(id)) => other.may_match_in(id),
            (Self::Pattern(_), Self::Pattern(_)) => true,
        }
    }

    /// Decides between entries that name the same action. The highest wins: an action's id beats a pattern, and a
    /// pattern beats a tool's id.
    pub(crate) fn precedence(&self) -> u8 {
        match self {
            Self::Tool(_) => 0,
            Self::Pattern(_) => 1,
            Self::Action(_) => 2,
        }
    }

    /// The selector as it is written.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Tool(id) => id.as_str(),
            Self::Action(id) => id.as_str(),
            Self::Pattern(pattern) => pattern.as_str(),
        }
    }
}

text_impls!(Selector);

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains('*') {
            text.parse().map(Self::Pattern)
        } else if text.contains('.') {
            text.parse().map(Self::Action)
        } else {
            text.parse().map(Self::Tool)
        }
    }
}

impl Serialize for Selector {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
