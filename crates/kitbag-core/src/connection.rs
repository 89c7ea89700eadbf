//! Connections: whether a tool may run now, and what it runs with.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    Digest, Error, ErrorCode, Remedy, Result, Revision, SecretName, Subject, ToolId, definition::is_default,
    id::checked_text,
};

/// Whether a tool may run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ConnectionStatus {
    /// It may.
    #[default]
    Connected,
    /// It is switched off, and keeps its secrets.
    Disabled,
    /// It has no secrets, and waits to be connected.
    Disconnected,
}

impl ConnectionStatus {
    /// Returns an error that names `tool` unless the status is `Connected`.
    pub fn admit(self, tool: &ToolId) -> Result<()> {
        let (code, remedy) = match self {
            Self::Connected => return Ok(()),
            Self::Disabled => (ErrorCode::Disabled, Remedy::Enable(tool.clone())),
            Self::Disconnected => (ErrorCode::Disconnected, Remedy::Connect(tool.clone())),
        };
        Err(Error::new(code, format!("tool `{tool}` is {self}"))
            .about(Subject::Tool(tool.clone()))
            .with_remedy(remedy))
    }
}

impl fmt::Display for ConnectionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Connected => "connected",
            Self::Disabled => "disabled",
            Self::Disconnected => "disconnected",
        })
    }
}

checked_text! {
    /// The name under which a credential store keeps one secret. It says nothing of the value.
    CredentialRef, check_reference
}

const RECORD_KEY: &str = "/records";

impl CredentialRef {
    /// The reference of the key that encrypts the stored results of `tool`.
    pub fn record_key(tool: &str) -> Result<Self> {
        format!("{tool}{RECORD_KEY}").parse()
    }

    /// Whether this is a [record key](Self::record_key), which Kitbag generates, and not one of the user's secrets.
    pub fn is_record_key(&self) -> bool {
        self.as_str().ends_with(RECORD_KEY)
    }
}

fn check_reference(text: &str) -> Result<()> {
    if text.is_empty() || text.len() > 256 || !text.chars().all(|c| c.is_ascii_graphic()) {
        return Err(Error::new(ErrorCode::InvalidId, "a credential reference is malformed")
            .with_hint("use 1 to 256 visible ASCII characters"));
    }
    Ok(())
}

/// The state of one tool on one installation. Exports do not include it, and a rollback does not change it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Connection {
    /// Whether the tool may run.
    pub status: ConnectionStatus,
    /// Whether the tool is disconnected only because something was missing. Such a tool connects once that is
    /// supplied, whereas a tool that a user disconnected stays disconnected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub incomplete: bool,
    /// Why the tool is disabled, unless a user simply disabled it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// The revision that brought the tool into the catalog. A view of an earlier revision refers to a different tool
    /// that had the same id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub added: Revision,
    /// The ids that the tool had before it was renamed, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_ids: Vec<ToolId>,
    /// Goes up whenever the tool's running servers, in any process, have to be replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generation: u64,
    /// The names of the secrets that are stored for the tool.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secrets: BTreeSet<SecretName>,
    /// Where the values of those secrets are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<CredentialRef>,
    /// Where the tokens of its OAuth login are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub login: Option<CredentialRef>,
    /// The prefix of the references under which people's own accounts for the tool are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accounts: Option<CredentialRef>,
    /// The [destination](crate::Source::destination) that those secrets were given for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destination: Option<Digest>,
    /// Secrets that edits have set aside, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retired: Vec<RetiredSecret>,
    /// The `PATH` under which the tool was connected. A desktop app starts Kitbag with a much shorter one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search_path: Option<String>,
}

impl Connection {
    /// A connection without secrets.
    pub fn new(status: ConnectionStatus) -> Self {
        Self { status, ..Self::default() }
    }

    /// The references of the secrets and the login that the tool runs with.
    pub fn references(&self) -> impl Iterator<Item = &CredentialRef> {
        self.credential.iter().chain(&self.login)
    }
}

/// Secrets that a tool's definition no longer calls for. They are kept, encrypted, for a while, and undoing the edit
/// brings them back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetiredSecret {
    /// Where the secrets are kept.
    pub reference: CredentialRef,
    /// Whether they are plain values or a login.
    pub kind: RetiredKind,
    /// The [destination](crate::Source::destination) that they were given for, and the only one that gets them.
    pub destination: Digest,
    /// When they expire, in seconds since 1970.
    pub expires_at: i64,
}

/// What a [`RetiredSecret`] is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RetiredKind {
    /// The values of the secrets with these names.
    Values(BTreeSet<SecretName>),
    /// An OAuth login, which was made under the settings with this digest.
    Login(Digest),
}
