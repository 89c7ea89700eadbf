//! Access tokens. Each is stored among its owner's records, with a hash in place of the token's text.

use std::{fmt, hint::black_box, str::FromStr, sync::Arc, time::Duration};

use kitbag_core::{Digest, Error, ErrorCode, LoadoutName, OwnerId, Remedy, Result, Role};
use kitbag_engine::{Manager, Toolbox};
use kitbag_ports::{Record, Scan, SecretString, Shelf, StateStore, Timestamp, Unattended, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::nonce::nonce;

const TOKENS: Shelf = Shelf("tokens");
/// A token reads `kitbag.<owner>.<name>.<random>`, so that one look-up finds its record.
const PREFIX: &str = "kitbag.";
const MAX_TOKENS: usize = 1000;
const MAX_NAME_BYTES: usize = 64;

/// Names a token among its owner's: 1 to 64 ASCII letters, digits, `-`, `_` and `.`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct TokenName(String);

impl FromStr for TokenName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The error does not quote the text, since the usual mistake is to give the token instead of its name.
        if !is_name(text, "-_.") || text.starts_with(PREFIX) {
            return Err(Error::new(ErrorCode::InvalidId, "that is not the name of a token")
                .with_hint("use 1 to 64 letters, digits, `-`, `_` or `.`, such as `ci`"));
        }
        Ok(Self(text.to_owned()))
    }
}

impl TryFrom<String> for TokenName {
    type Error = kitbag_core::Flattened;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(text.parse()?)
    }
}

impl fmt::Display for TokenName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

fn is_name(text: &str, marks: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// Parses a tenant's name. The owner ids of toolbox files and projects are refused.
pub fn tenant(name: &str) -> Result<OwnerId> {
    if !is_name(name, "-_") {
        let message = format!("`{}` is not the name of an owner", name.escape_debug());
        return Err(
            Error::new(ErrorCode::InvalidId, message).with_hint("use 1 to 64 letters, digits, `-` or `_`")
        );
    }
    name.parse()
}

/// All that is known of a token. It serializes as `{name, admin, loadout, created, expires}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(into = "ShownToken")]
#[schemars(with = "ShownToken")]
#[non_exhaustive]
pub struct Token {
    /// Its name.
    pub name: TokenName,
    /// What it allows.
    pub role: Role,
    /// When it was made.
    pub created: Timestamp,
    /// When it stops working.
    pub expires: Option<Timestamp>,
}

impl Token {
    /// Whether its time has passed.
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Timestamp::now())
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct ShownToken {
    name: TokenName,
    admin: bool,
    loadout: Option<LoadoutName>,
    #[schemars(with = "kitbag_core::TimeSchema")]
    created: Timestamp,
    #[schemars(with = "Option<kitbag_core::TimeSchema>")]
    expires: Option<Timestamp>,
}

impl From<Token> for ShownToken {
    fn from(Token { name, role, created, expires }: Token) -> Self {
        Self { name, admin: role == Role::Admin, loadout: role.loadout().cloned(), created, expires }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The token is 192 random bits, so a slow hash would add nothing.
    hash: Digest,
    role: Role,
    created: Timestamp,
    expires: Option<Timestamp>,
}

/// A token with its owner and its hash, which tells it apart from other tokens that have had the same name.
pub(crate) struct Issued {
    pub(crate) owner: OwnerId,
    pub(crate) hash: Digest,
    pub(crate) token: Token,
}

impl Stored {
    fn issued(self, owner: OwnerId, name: TokenName) -> Issued {
        let Self { hash, role, created, expires } = self;
        Issued { owner, hash, token: Token { name, role, created, expires } }
    }
}

/// The access tokens of one toolbox's owner.
#[derive(Clone)]
pub struct Tokens {
    manager: Manager,
}

impl Tokens {
    /// The tokens in the store of `toolbox`, for the host program itself.
    pub fn of(toolbox: &Toolbox) -> Self {
        Self::managed_by(toolbox.manage(Arc::new(Unattended)))
    }

    /// The tokens of a manager's toolbox. The audit log has each change under that manager's caller.
    pub fn managed_by(manager: Manager) -> Self {
        Self { manager }
    }

    /// Creates a token and returns its text, which cannot be retrieved again. An expired token with the same name is replaced.
    pub async fn create(
        &self,
        name: &TokenName,
        role: Role,
        lifetime: Option<Duration>,
    ) -> Result<SecretString> {
        self.manager.record(&format!("create_token:{name}"), self.issue(name, role, lifetime)).await
    }

    async fn issue(&self, name: &TokenName, role: Role, lifetime: Option<Duration>) -> Result<SecretString> {
        let (store, owner) =
            (self.manager.toolbox().store(), tenant(self.manager.toolbox().owner().as_str())?);
        if let Some(loadout) = role.loadout() {
            self.manager.toolbox().loadout(loadout).await?;
        }
        let created = Timestamp::now();
        let expires = lifetime.map(|lifetime| {
            created.checked_add(lifetime).ok().filter(|_| !lifetime.is_zero()).ok_or_else(|| {
                Error::new(ErrorCode::Usage, "the token's lifetime is out of range")
                    .with_hint("give a time above zero, or none for a token that does not expire")
            })
        });
        let text = format!("{PREFIX}{owner}.{name}.{}", nonce()?);
        let stored = Stored { hash: Digest::of([&text]), role, created, expires: expires.transpose()? };

        let taken = || {
            Error::new(ErrorCode::NameClash, format!("there is a token `{name}` already"))
                .with_hint("choose another name, or revoke that token first")
        };
        let all = store.records(&owner, TOKENS, &Scan::default()).await?;
        let is_full = all.len() >= MAX_TOKENS;
        let (mut writes, mut expected) = (Vec::new(), None);
        for (key, record) in all {
            let has_expired = Stored::decode(&record)?.expires.is_some_and(|expires| expires <= created);
            match (key == name.0, has_expired) {
                (true, false) => return Err(taken()),
                (true, true) => expected = Some(record),
                (false, true) if is_full => {
                    writes.push(Write::Swap { shelf: TOKENS, key, expected: Some(record), value: None });
                }
                (false, _) => {}
            }
        }
        if is_full && writes.is_empty() && expected.is_none() {
            let message = format!("there are {MAX_TOKENS} tokens, which is the limit");
            return Err(Error::new(ErrorCode::LimitExceeded, message).with_hint("revoke one"));
        }
        writes.push(Write::Swap {
            shelf: TOKENS,
            key: name.to_string(),
            expected,
            value: Some(stored.encode()?),
        });
        store.write(&owner, writes).await?;
        Ok(text.into())
    }

    /// All tokens in order of name, including expired ones.
    pub async fn list(&self) -> Result<Vec<Token>> {
        let all = issued_by(self.manager.toolbox().store(), self.manager.toolbox().owner()).await?;
        Ok(all.into_iter().map(|issued| issued.token).collect())
    }

    /// Deletes a token. Every process refuses its next request.
    pub async fn revoke(&self, name: &TokenName) -> Result<()> {
        self.manager.record(&format!("revoke_token:{name}"), self.delete(name)).await
    }

    async fn delete(&self, name: &TokenName) -> Result<()> {
        let (store, owner) = (self.manager.toolbox().store(), self.manager.toolbox().owner());
        if store.record(owner, TOKENS, &name.0).await?.is_none() {
            return Err(Error::new(ErrorCode::UnknownToken, format!("there is no token `{name}`"))
                .with_remedy(Remedy::ListTokens));
        }
        store.write(owner, vec![Write::Set { shelf: TOKENS, key: name.to_string(), value: None }]).await
    }
}

pub(crate) async fn issued_by(store: &Arc<dyn StateStore>, owner: &OwnerId) -> Result<Vec<Issued>> {
    let all = store.records(owner, TOKENS, &Scan::default()).await?;
    all.into_iter()
        .map(|(name, text)| Ok(Stored::decode(&text)?.issued(owner.clone(), TokenName(name))))
        .collect()
}

/// Checks the token `text` against the store.
pub(crate) async fn verify(store: &dyn StateStore, text: &str) -> Result<Issued> {
    let (owner, name) = claim(text).ok_or_else(not_accepted)?;
    let record = store.record(&owner, TOKENS, &name.0).await?.ok_or_else(not_accepted)?;
    let issued = Stored::decode(&record)?.issued(owner, name);
    if !is_same(&issued.hash, &Digest::of([text])) {
        return Err(not_accepted());
    }
    if issued.token.has_expired() {
        return Err(
            Error::new(ErrorCode::UnknownToken, "the token has expired").with_remedy(Remedy::ReplaceToken)
        );
    }
    Ok(issued)
}

pub(crate) fn not_accepted() -> Error {
    Error::new(ErrorCode::UnknownToken, "the token is unknown or has been revoked")
        .with_remedy(Remedy::ReplaceToken)
}

fn claim(text: &str) -> Option<(OwnerId, TokenName)> {
    let (owner, rest) = text.strip_prefix(PREFIX)?.split_once('.')?;
    Some((tenant(owner).ok()?, rest.rsplit_once('.')?.0.parse().ok()?))
}

/// Compares two digests in constant time.
pub(crate) fn is_same(one: &Digest, other: &Digest) -> bool {
    let (one, other) = (one.as_str().as_bytes(), other.as_str().as_bytes());
    one.len() == other.len() && one.iter().zip(other).fold(0, |bits, (a, b)| black_box(bits | (a ^ b))) == 0
}
