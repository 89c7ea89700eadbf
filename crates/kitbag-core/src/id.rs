//! Ids and names. Each is validated when it is parsed, so any value of these types is valid.

use std::{borrow::Borrow, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, Remedy, Result};

/// Declares a cheaply cloned string that has passed `$check`.
macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(std::sync::Arc<str>);

        impl $name {
            /// The text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                $check(text).map(|()| Self(text.into()))
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        $crate::id::text_impls!($name);
    };
}

/// Gives a type that has `as_str` and `FromStr` the rest of what a text type needs.
macro_rules! text_impls {
    ($name:ident) => {
        impl TryFrom<String> for $name {
            type Error = $crate::error::Flattened;

            fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
                Ok(text.parse::<Self>()?)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(self.as_str(), f)
            }
        }
    };
}

pub(crate) use {checked_text, text_impls};

const MAX_TOOL_ID: usize = 24;
const MAX_ACTION_NAME: usize = 512;
const MAX_LOADOUT_NAME: usize = 64;

checked_text! {
    /// A tool's id: `[a-z][a-z0-9-]{0,23}`, other than `toolbox`.
    ToolId, check_tool_id
}

checked_text! {
    /// An action's name within its tool. It is kept exactly as the source gave it, so it may be any 1 to 512 bytes
    /// without control characters.
    ActionName, check_action_name
}

checked_text! {
    /// A loadout's name: letters, digits, `-`, `_` and `.`, starting with a letter or a digit.
    LoadoutName, check_loadout_name
}

checked_text! {
    /// Whom a stored record belongs to. Owners share nothing.
    OwnerId, check_owner
}

checked_text! {
    /// Names one call, so that asking for it again does not run it again: 1 to 255 characters of ASCII.
    RunOnceKey, check_key
}

checked_text! {
    /// Names a session of the built-in agent: 1 to 64 ASCII letters, digits, `-` and `_`.
    SessionId, check_session
}

checked_text! {
    /// Names a run of a script: 1 to 64 ASCII letters, digits, `-` and `_`.
    RunId, check_run
}

checked_text! {
    /// Names a schedule: 1 to 64 ASCII letters, digits, `-` and `_`.
    ScheduleName, check_schedule
}

fn is_plain_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

fn check_session(text: &str) -> Result<()> {
    if is_plain_id(text) {
        Ok(())
    } else {
        Err(malformed("session id", text).with_remedy(Remedy::ListSessions))
    }
}

fn check_run(text: &str) -> Result<()> {
    if is_plain_id(text) { Ok(()) } else { Err(malformed("run id", text).with_remedy(Remedy::ListRuns)) }
}

fn check_schedule(text: &str) -> Result<()> {
    if is_plain_id(text) {
        Ok(())
    } else {
        Err(invalid("schedule name", text, "use 1 to 64 letters, digits, `-` or `_`"))
    }
}

fn check_key(text: &str) -> Result<()> {
    if text.trim().is_empty() || text.len() > 255 || !text.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
        return Err(invalid("run-once key", text, "use 1 to 255 visible ASCII characters"));
    }
    Ok(())
}

impl OwnerId {
    /// The one user of a local home.
    pub fn local() -> Self {
        Self("local".into())
    }
}

fn invalid(what: &str, text: &str, hint: impl Into<String>) -> Error {
    malformed(what, text).with_hint(hint)
}

fn malformed(what: &str, text: &str) -> Error {
    let shown: String = text.chars().take(80).collect();
    Error::new(ErrorCode::InvalidId, format!("`{}` is not a valid {what}", shown.escape_debug()))
}

fn check_tool_id(text: &str) -> Result<()> {
    if text == "toolbox" {
        return Err(Error::new(
            ErrorCode::InvalidId,
            "the tool id `toolbox` is reserved for Kitbag's own tools",
        )
        .with_hint("choose another id"));
    }
    let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if text.len() <= MAX_TOOL_ID
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(legal)
    {
        return Ok(());
    }
    let rule =
        format!("use a lower-case letter, then lower-case letters, digits or `-`, {MAX_TOOL_ID} at most");
    let mended: String =
        (text.chars().map(|c| c.to_ascii_lowercase()).map(|c| if legal(c) { c } else { '-' }))
            .skip_while(|c| !c.is_ascii_lowercase())
            .take(MAX_TOOL_ID)
            .collect();
    let hint = match mended.trim_end_matches('-') {
        "" | "toolbox" => rule,
        mended => format!("{rule}, such as `{mended}`"),
    };
    Err(invalid("tool id", text, hint))
}

fn check_action_name(text: &str) -> Result<()> {
    if text.is_empty() || text.len() > MAX_ACTION_NAME || text.chars().any(char::is_control) {
        let hint = format!("use 1 to {MAX_ACTION_NAME} bytes without control characters");
        return Err(invalid("action name", text, hint));
    }
    Ok(())
}

fn check_loadout_name(text: &str) -> Result<()> {
    let legal = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if text.len() <= MAX_LOADOUT_NAME
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(legal)
    {
        return Ok(());
    }
    let hint = format!(
        "start with a letter or a digit, then use letters, digits, `-`, `_` or `.`, {MAX_LOADOUT_NAME} at most"
    );
    Err(invalid("loadout name", text, hint))
}

fn check_owner(text: &str) -> Result<()> {
    if text.is_empty() || text.len() > 256 || text.chars().any(char::is_control) {
        return Err(invalid("owner", text, "use 1 to 256 bytes without control characters"));
    }
    Ok(())
}

/// An action's stable id: `<tool>.<name>`, split at the first dot.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct ActionId {
    text: Arc<str>,
    tool: ToolId,
}

impl ActionId {
    /// The id of `tool`'s action `name`.
    pub fn new(tool: &ToolId, name: &ActionName) -> Self {
        Self { text: format!("{tool}.{name}").into(), tool: tool.clone() }
    }

    /// The tool.
    pub fn tool(&self) -> &ToolId {
        &self.tool
    }

    /// The name within the tool.
    pub fn name(&self) -> &str {
        &self.text[self.tool.as_str().len() + 1..]
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

text_impls!(ActionId);

impl FromStr for ActionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (tool, name) = text
            .split_once('.')
            .ok_or_else(|| invalid("action id", text, "write it as `<tool>.<action>`, such as `git.log`"))?;
        Ok(Self::new(&tool.parse()?, &name.parse()?))
    }
}

// Hashes as its text does, which `Borrow<str>` requires.
impl std::hash::Hash for ActionId {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Borrow<str> for ActionId {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl Serialize for ActionId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
