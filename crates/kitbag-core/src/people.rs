//! People on a team server: who they are, and what they are granted.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Digest, Error, ErrorCode, Flattened, LoadoutName, Result, id::checked_text};

const ID_DIGITS: usize = 32;
const MAX_GRANTEE_BYTES: usize = 320;

checked_text! {
    /// Identifies one person at one identity provider. The id stays the same when their address changes, and someone
    /// who later gets that address has a different id.
    PersonId, check_person_id
}

impl PersonId {
    /// The id of the person whom `issuer` calls `subject`.
    pub fn of(issuer: &str, subject: &str) -> Self {
        Self(Digest::of([issuer, subject]).as_str()[..ID_DIGITS].into())
    }
}

fn check_person_id(text: &str) -> Result<()> {
    if text.len() == ID_DIGITS && text.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Ok(());
    }
    Err(Error::new(ErrorCode::InvalidId, "that is not the id of a person")
        .with_hint("copy all its 32 digits"))
}

/// Whom a grant or a loadout's `approvers` name. It is written `group:NAME` or `user:ADDRESS`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Grantee {
    /// The members of a group, exactly as the provider names it.
    Group(String),
    /// Whoever has this address, if the provider has verified that. It is in lower case.
    User(String),
}

impl Grantee {
    /// The holder of `address`. Only ASCII is put in lower case, since doing that to other letters could produce
    /// somebody else's address.
    pub fn user(address: &str) -> Self {
        Self::User(address.to_ascii_lowercase())
    }
}

impl FromStr for Grantee {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_sound = text.len() <= MAX_GRANTEE_BYTES && !text.contains(char::is_control);
        let is_address = |it: &str| {
            !it.contains([' ', '*', ','])
                && it.split_once('@').is_some_and(|(name, host)| !name.is_empty() && !host.is_empty())
        };
        match text.split_once(':').filter(|_| is_sound) {
            Some(("group", name)) if !name.is_empty() && name.trim() == name => {
                Ok(Self::Group(name.to_owned()))
            }
            Some(("user", address)) if is_address(address) => Ok(Self::user(address)),
            _ => Err(Error::new(
                ErrorCode::InvalidId,
                format!("`{:.80}` names neither a group nor a person", text.escape_debug().to_string()),
            )
            .with_hint("write `group:NAME` or `user:ADDRESS`, such as `user:ada@example.com`")),
        }
    }
}

impl TryFrom<String> for Grantee {
    type Error = Flattened;

    fn try_from(text: String) -> Result<Self, Flattened> {
        Ok(text.parse()?)
    }
}

impl From<Grantee> for String {
    fn from(grantee: Grantee) -> Self {
        grantee.to_string()
    }
}

impl fmt::Display for Grantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(name) => write!(f, "group:{name}"),
            Self::User(address) => write!(f, "user:{address}"),
        }
    }
}

/// What a token or a grant lets its holder do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Manage and call all that its owner has.
    Admin,
    /// See and call what this loadout grants.
    Loadout(LoadoutName),
}

impl Role {
    /// The role's loadout, or `None` for an admin.
    pub fn loadout(&self) -> Option<&LoadoutName> {
        if let Self::Loadout(name) = self { Some(name) } else { None }
    }
}

/// `None` stands for an admin, who is served every tool.
impl From<Option<LoadoutName>> for Role {
    fn from(loadout: Option<LoadoutName>) -> Self {
        loadout.map_or(Self::Admin, Self::Loadout)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admin => f.write_str("admin"),
            Self::Loadout(name) => write!(f, "loadout {name}"),
        }
    }
}
