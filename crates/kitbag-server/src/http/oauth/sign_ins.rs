//! A sign-in: the access that a person has given one client, with the authorization code and tokens that prove it.
//!
//! Codes and tokens have the form `kitbag-user.<owner>.<person>.<sign-in>.<random>`, so one look-up finds the record, which
//! holds only their hashes. A code or a refresh token works once. A second use means that it was copied, and ends the sign-in.

use std::time::Duration;

use kitbag_core::{Digest, Error, ErrorCode, JsonText, OwnerId, PersonId, Result, Role};
use kitbag_engine::{Person, Toolbox};
use kitbag_ports::{Record, Scan, StateStore, Timestamp, Write};
use serde::{Deserialize, Serialize};

use super::{authorize::AuthorizationRequest, from_now};
use crate::{nonce::nonce, tokens::is_same};

const PREFIX: &str = "kitbag-user.";
const CODE_LIFETIME: Duration = Duration::from_mins(2);
/// How long an agent's sign-in lasts without a refresh.
const IDLE_LIFETIME: Duration = Duration::from_hours(30 * 24);
/// The console gets one long-lived token and no refresh token, since a duplicated tab would use a refresh token twice.
const CONSOLE_LIFETIME: Duration = Duration::from_hours(12);
/// The most sign-ins of one person. Beyond that, the one that would expire first is ended.
const MAX_SIGN_INS: usize = 100;
/// How many used codes and refresh tokens are remembered. Reusing an older one is refused, but does not end the sign-in.
const REMEMBERED: usize = 16;

/// Which API a sign-in's tokens are valid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::http) enum Audience {
    /// For an agent.
    Mcp,
    /// For the console, which the person uses directly.
    Rest,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::http) struct Client {
    /// The digest of the `client_id`.
    pub(super) id: Digest,
    pub(in crate::http) name: String,
    pub(in crate::http) audience: Audience,
}

/// Where a sign-in is stored.
#[derive(Clone)]
pub(in crate::http) struct Address {
    pub(in crate::http) owner: OwnerId,
    pub(in crate::http) person: PersonId,
    pub(in crate::http) id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::http) struct Stored {
    pub(in crate::http) client: Client,
    pub(in crate::http) role: Role,
    pub(in crate::http) created: Timestamp,
    pub(in crate::http) expires: Timestamp,
    /// The code or the refresh token that can be exchanged for new tokens.
    next: Option<Proof>,
    /// The newest access token, and the previous one, which requests in flight may still carry.
    access: Vec<(Digest, Timestamp)>,
    used: Vec<Digest>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Proof {
    Code { hash: Digest, challenge: String, redirect_uri: String },
    RefreshToken(Digest),
}

pub(in crate::http) struct SignIn {
    pub(in crate::http) address: Address,
    pub(in crate::http) stored: Stored,
    text: JsonText,
}

/// The answer of the token endpoint.
#[derive(Serialize)]
pub(super) struct Tokens {
    access_token: String,
    token_type: &'static str,
    expires_in: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    refresh_token: Option<String>,
}

pub(in crate::http) fn is_of_a_sign_in(text: &str) -> bool {
    text.starts_with(PREFIX)
}

pub(in crate::http) fn refused(message: &str) -> Error {
    Error::new(ErrorCode::UnknownToken, message).with_hint("sign in again")
}

pub(super) fn unknown() -> Error {
    refused("the sign-in is unknown or has ended")
}

impl Address {
    fn in_text(text: &str) -> Option<Self> {
        let [owner, person, id, _] = *text.strip_prefix(PREFIX)?.splitn(4, '.').collect::<Vec<_>>() else {
            return None;
        };
        Self::new(crate::tenant(owner).ok()?, person.parse().ok()?, id)
    }

    pub(in crate::http) fn new(owner: OwnerId, person: PersonId, id: &str) -> Option<Self> {
        let is_fit = id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_graphic());
        is_fit.then(|| Self { owner, person, id: id.to_owned() })
    }

    fn key(&self) -> String {
        format!("{}/{}", self.person, self.id)
    }

    fn new_secret(&self) -> Result<(String, Digest)> {
        let text = format!("{PREFIX}{}.{}.{}.{}", self.owner, self.person, self.id, nonce()?);
        let hash = Digest::of([&text]);
        Ok((text, hash))
    }

    pub(in crate::http) async fn read(self, store: &dyn StateStore) -> Result<SignIn> {
        let text = store.record(&self.owner, Toolbox::SIGN_INS, &self.key()).await?.ok_or_else(unknown)?;
        let sign_in = SignIn { stored: Stored::decode(&text)?, address: self, text };
        if sign_in.has_expired() { Err(refused("the sign-in has expired")) } else { Ok(sign_in) }
    }

    fn deletion(&self) -> Write {
        Write::Set { shelf: Toolbox::SIGN_INS, key: self.key(), value: None }
    }

    pub(in crate::http) async fn end(&self, store: &dyn StateStore) -> Result<()> {
        store.write(&self.owner, vec![self.deletion()]).await
    }
}

/// All of a person's sign-ins, expired ones too.
pub(in crate::http) async fn all_of(toolbox: &Toolbox, person: &PersonId) -> Result<Vec<SignIn>> {
    let (owner, prefix) = (toolbox.owner(), format!("{person}/"));
    let all = toolbox.store().records(owner, Toolbox::SIGN_INS, &Scan::of(&prefix)).await?;
    let read = |(key, text): (String, JsonText)| {
        let address =
            Address { owner: owner.clone(), person: person.clone(), id: key[prefix.len()..].to_owned() };
        Ok(SignIn { address, stored: Stored::decode(&text)?, text })
    };
    all.into_iter().map(read).collect()
}

/// Stores a new sign-in if the person has `role`, and returns its authorization code.
pub(super) async fn begin(
    toolbox: &Toolbox,
    id: &PersonId,
    role: Role,
    wanted: &AuthorizationRequest,
) -> Result<String> {
    let person = toolbox.person(id).await?;
    person.require(&role)?;
    let address =
        Address { owner: toolbox.owner().clone(), person: id.clone(), id: nonce()?[..16].to_owned() };
    let (code, hash) = address.new_secret()?;
    let operation = format!("sign_in:{} with {role}", wanted.client.name);
    let storing = async {
        if let Some(loadout) = role.loadout() {
            toolbox.loadout(loadout).await?;
        }
        let stored = Stored {
            client: wanted.client.clone(),
            role: role.clone(),
            // The person may have been stored by another replica, whose clock is ahead of ours.
            created: Timestamp::now().max(person.since),
            expires: from_now(CODE_LIFETIME),
            next: Some(Proof::Code {
                hash,
                challenge: wanted.challenge.clone(),
                redirect_uri: wanted.redirect_uri.clone(),
            }),
            access: Vec::new(),
            used: Vec::new(),
        };
        let mut others = all_of(toolbox, id).await?;
        others.sort_by_key(|it| std::cmp::Reverse(it.stored.expires));
        let ended = (1..).zip(others).filter(|(rank, it)| *rank >= MAX_SIGN_INS || it.has_expired());
        let mut writes: Vec<_> = ended.map(|(_, it)| it.address.deletion()).collect();
        writes.push(Write::Set {
            shelf: Toolbox::SIGN_INS,
            key: address.key(),
            value: Some(stored.encode()?),
        });
        toolbox.store().write(toolbox.owner(), writes).await
    };
    toolbox
        .manage(crate::http::rest::caller_named(who(&person)))
        .record(&operation, storing)
        .await
        .map(|()| code)
}

/// What the audit log calls a person.
pub(in crate::http) fn who(person: &Person) -> std::sync::Arc<str> {
    format!("user:{}", person.name).into()
}

impl SignIn {
    /// The sign-in that a code or a token names. This does not check that the code or token is valid.
    pub(super) async fn claimed_by(store: &dyn StateStore, text: &str) -> Result<Self> {
        Address::in_text(text).ok_or_else(unknown)?.read(store).await
    }

    /// The sign-in whose access token `text` is.
    pub(in crate::http) async fn verify(
        store: &dyn StateStore,
        text: &str,
        audience: Audience,
    ) -> Result<Self> {
        let (sign_in, hash) = (Self::claimed_by(store, text).await?, Digest::of([text]));
        let (_, expires) =
            sign_in.stored.access.iter().find(|(own, _)| is_same(own, &hash)).ok_or_else(unknown)?;
        match sign_in.stored.client.audience {
            _ if *expires <= Timestamp::now() => {
                Err(refused("the access token has expired").with_hint("refresh it"))
            }
            own if own == audience => Ok(sign_in),
            Audience::Mcp => {
                Err(refused("the token is an agent's, and opens only MCP")
                    .with_hint("sign in to the console"))
            }
            Audience::Rest => Err(refused("the token is the console's, and does not open MCP")),
        }
    }

    pub(in crate::http) fn has_expired(&self) -> bool {
        self.stored.expires <= Timestamp::now()
    }

    /// The sign-in's person. Fails if they have since lost its role, or have had to sign in again.
    pub(in crate::http) async fn person(&self, toolbox: &Toolbox) -> Result<Person> {
        let checking = async {
            let person = toolbox.person(&self.address.person).await?;
            person.require(&self.stored.role)?;
            if person.since <= self.stored.created { Ok(person) } else { Err(unknown()) }
        };
        // Report an invalid token, since the client then has the person sign in again, and they can choose another role.
        checking.await.map_err(|error| {
            if error.code() == ErrorCode::Forbidden {
                error.with_code(ErrorCode::UnknownToken)
            } else {
                error
            }
        })
    }

    /// Whether `text` is or was one of this sign-in's codes or tokens.
    pub(super) fn has_issued(&self, text: &str) -> bool {
        let (hash, Stored { access, used, .. }) = (Digest::of([text]), &self.stored);
        self.proof(text).is_some()
            || access.iter().map(|(own, _)| own).chain(used).any(|own| is_same(own, &hash))
    }

    pub(super) fn has_used(&self, text: &str) -> bool {
        let hash = Digest::of([text]);
        self.stored.used.iter().any(|own| is_same(own, &hash))
    }

    /// The code or refresh token that `text` matches, if it is still unused.
    pub(super) fn proof(&self, text: &str) -> Option<&Proof> {
        self.stored.next.as_ref().filter(|(Proof::Code { hash, .. } | Proof::RefreshToken(hash))| {
            is_same(hash, &Digest::of([text]))
        })
    }

    /// Exchanges the code or refresh token for new tokens. Fails with `ErrorCode::Conflict` if another request did so first.
    pub(super) async fn renew(self, store: &dyn StateStore, token_lifetime: Duration) -> Result<Tokens> {
        let Self { address, mut stored, text } = self;
        let is_agent = stored.client.audience == Audience::Mcp;
        let lifetime = if is_agent { token_lifetime } else { CONSOLE_LIFETIME };
        let ((access_token, hash), refresh) =
            (address.new_secret()?, is_agent.then(|| address.new_secret()).transpose()?);
        let (refresh_token, next) = refresh.map(|(text, hash)| (text, Proof::RefreshToken(hash))).unzip();
        if let Some(Proof::Code { hash, .. } | Proof::RefreshToken(hash)) =
            std::mem::replace(&mut stored.next, next)
        {
            stored.used.insert(0, hash);
            stored.used.truncate(REMEMBERED);
        }
        stored.access.insert(0, (hash, from_now(lifetime)));
        stored.access.truncate(2);
        stored.expires = from_now(if is_agent { IDLE_LIFETIME.max(lifetime) } else { lifetime });
        let swap = Write::Swap {
            shelf: Toolbox::SIGN_INS,
            key: address.key(),
            expected: Some(text),
            value: Some(stored.encode()?),
        };
        store.write(&address.owner, vec![swap]).await?;
        Ok(Tokens { access_token, token_type: "Bearer", expires_in: lifetime.as_secs(), refresh_token })
    }
}
