//! The revisions of MCP that Kitbag speaks, as a client and as a server.

use kitbag_core::Era;

/// A revision of MCP. Later ones are greater.
///
/// Kitbag reads and writes most messages itself, so a revision belongs here only once that code handles it. That an
/// SDK knows of a revision is not enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each is named by its date")]
#[non_exhaustive]
pub enum Version {
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    V2026_07_28,
}

impl Version {
    /// Every revision, oldest first.
    pub const ALL: [Self; 5] =
        [Self::V2024_11_05, Self::V2025_03_26, Self::V2025_06_18, Self::V2025_11_25, Self::V2026_07_28];

    /// The newest revision that begins with `initialize`.
    pub const NEWEST_LEGACY: Self = Self::V2025_11_25;

    /// The revision with this name, if Kitbag speaks it.
    pub fn known(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|version| version.as_str() == name)
    }

    /// The revision's name in messages.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// The revision's era: legacy ones begin with `initialize`, and modern ones have no handshake.
    pub fn era(self) -> Era {
        if self <= Self::NEWEST_LEGACY { Era::Legacy } else { Era::Modern }
    }

    /// The same revision as an SDK's type, which has to deserialize from the name.
    pub fn to_sdk<T: serde::de::DeserializeOwned>(self) -> Option<T> {
        serde_json::from_value(self.as_str().into()).ok()
    }
}
