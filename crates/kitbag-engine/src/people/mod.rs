//! The people who have signed in, and whether they still have access.
//!
//! What the provider says of a person is kept once for all owners, under `local`, since its refresh token may be good for
//! only one use. Each owner has its own [grants](grants).

mod grants;
mod recheck;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

pub use grants::AccessGrant;
pub(crate) use grants::{Access, SIGN_INS};
use kitbag_core::{Error, ErrorCode, Grantee, OwnerId, PersonId, Result, Role};
use kitbag_ports::{
    CredentialStore, Identity, IdentityProvider, Logger, Record, SecretString, Shelf, Timestamp, Write,
};
use serde::{Deserialize, Serialize};

use crate::{records::Records, tasks::Tasks};

/// The people who have signed in, keyed by id.
const PEOPLE: Shelf = Shelf("people");
/// For each owner, the ids of the people who have signed in to it.
const MEMBERS: Shelf = Shelf("members");
const MAX_NAME_CHARS: usize = 100;

/// A team's identity provider, and how often it is asked about each person.
#[derive(Clone)]
pub(crate) struct Provider {
    pub(crate) port: Arc<dyn IdentityProvider>,
    pub(crate) recheck_every: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    name: String,
    matches: BTreeSet<Grantee>,
    /// When the provider last vouched for them, unless it has stopped doing so.
    confirmed: Option<Timestamp>,
    /// When the provider has to be asked again. While it cannot be reached, the person keeps access until `usable_until`.
    fresh_until: Timestamp,
    usable_until: Timestamp,
    /// Since when the provider has vouched for them without a break.
    since: Timestamp,
    /// The origin of the server that they signed in at.
    origin: String,
}

/// A person, as one owner sees them now.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Person {
    /// Who they are.
    pub id: PersonId,
    /// Their verified address. Without one, it is what they are called, a `~`, and the start of their id.
    pub name: String,
    /// What a grant can name them by: their groups and their verified address.
    pub matches: BTreeSet<Grantee>,
    /// What they are granted.
    #[serde(flatten, serialize_with = "grants::show_roles")]
    #[cfg_attr(feature = "schemars", schemars(with = "grants::ShownRoles"))]
    pub roles: BTreeSet<Role>,
    /// An admin has removed them, so no grant counts.
    pub removed: bool,
    /// When the provider last vouched for them, unless it has stopped doing so.
    #[cfg_attr(feature = "schemars", schemars(with = "Option<kitbag_core::TimeSchema>"))]
    pub confirmed: Option<Timestamp>,
    /// A sign-in from before this time has ended.
    #[serde(skip)]
    pub since: Timestamp,
    #[serde(skip)]
    pub(crate) origin: String,
}

impl Person {
    /// Whether they may act in `role`. An admin may use every loadout.
    pub fn has(&self, role: &Role) -> bool {
        self.roles.contains(role) || self.roles.contains(&Role::Admin)
    }

    /// Refuses unless they may act in `role`.
    pub fn require(&self, role: &Role) -> Result<()> {
        if self.has(role) {
            return Ok(());
        }
        let why = if self.removed { "has been removed".to_owned() } else { format!("is not granted {role}") };
        Err(Error::new(ErrorCode::Forbidden, format!("{} {why}", self.name))
            .with_hint("ask an admin for access, and sign in again"))
    }

    /// The URL of a console page, such as `accounts`, on the server where they signed in.
    pub(crate) fn link(&self, page: &str) -> String {
        format!("{}/#/{page}", self.origin)
    }
}

pub(crate) struct People {
    /// The records of this toolbox's owner. `common` has those that all owners share.
    own: Arc<Records>,
    common: Records,
    vault: Option<Arc<dyn CredentialStore>>,
    provider: Option<Provider>,
    unfinished: Arc<Tasks>,
    logger: Arc<dyn Logger>,
}

impl People {
    pub(crate) fn new(
        own: Arc<Records>,
        vault: Option<Arc<dyn CredentialStore>>,
        provider: Option<Provider>,
        unfinished: Arc<Tasks>,
        logger: Arc<dyn Logger>,
    ) -> Arc<Self> {
        let common = Records::new(own.store.clone(), OwnerId::local());
        Arc::new(Self { own, common, vault, provider, unfinished, logger })
    }

    pub(crate) fn provider(&self) -> Option<&Provider> {
        self.provider.as_ref()
    }

    /// Stores what the provider has just said, and gives the person as seen by each owner that grants them something.
    /// Nothing is stored about an unknown person who has no grant.
    pub(crate) async fn sign_in(
        &self,
        identity: &Identity,
        renewal: Option<SecretString>,
        origin: &str,
    ) -> Result<Vec<(OwnerId, Person)>> {
        let (id, mut places) = (&identity.id, Vec::new());
        for owner in self.owners_with_grants().await? {
            let records = Records::new(self.own.store.clone(), owner);
            let access = Access::read(&records).await?;
            if !access.roles_of(id, &matches_of(identity)).is_empty() {
                places.push((records, access));
            }
        }
        if places.is_empty() && self.common.get(PEOPLE, id.as_str()).await?.is_none() {
            return Ok(Vec::new());
        }
        let stored = self.store_confirmation(identity, renewal, origin).await?;
        let mut seen = Vec::new();
        for (records, access) in places {
            records
                .write(vec![Write::Set { shelf: MEMBERS, key: id.to_string(), value: Some(().encode()?) }])
                .await?;
            seen.push((records.owner, stored.clone().seen_through(id, &access)));
        }
        Ok(seen)
    }

    /// A person with their current access. The provider is asked again if that is due.
    pub(crate) async fn confirm(self: &Arc<Self>, id: &PersonId) -> Result<Person> {
        let (stored, access) =
            tokio::try_join!(self.common.read(PEOPLE, id.as_str()), Access::read(&self.own))?;
        let stored: Stored = stored.ok_or_else(|| sign_in_again("the person is not known here"))?;
        let stored = if stored.is_due() { self.recheck(id, stored).await? } else { stored };
        if stored.confirmed.is_none() {
            return Err(sign_in_again(&format!(
                "the identity provider no longer vouches for {}",
                stored.name
            )));
        }
        if stored.usable_until <= Timestamp::now() {
            let message =
                format!("the identity provider cannot be asked whether {} still has access", stored.name);
            return Err(Error::new(ErrorCode::Unconfirmed, message)
                .with_hint("try again shortly; the operator's log has the cause"));
        }
        Ok(stored.seen_through(id, &access))
    }

    /// Everybody who has signed in to this owner, sorted by name, as the provider last described them.
    pub(crate) async fn all(&self) -> Result<Vec<Person>> {
        let (access, mut people) = (Access::read(&self.own).await?, Vec::new());
        for (id, ()) in self.own.under(MEMBERS, "").await? {
            if let Some(stored) = self.common.read::<Stored>(PEOPLE, &id).await? {
                people.push(stored.seen_through(&id.parse()?, &access));
            }
        }
        people.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(people)
    }
}

impl Stored {
    fn is_due(&self) -> bool {
        self.confirmed.is_some() && self.fresh_until <= Timestamp::now()
    }

    fn seen_through(self, id: &PersonId, access: &Access) -> Person {
        let Self { name, matches, confirmed, since, origin, .. } = self;
        let roles = access.roles_of(id, &matches);
        let removed = access.removed.contains(id);
        Person { id: id.clone(), name, matches, roles, removed, confirmed, since, origin }
    }
}

fn matches_of(identity: &Identity) -> BTreeSet<Grantee> {
    let groups = identity.groups.iter().cloned().map(Grantee::Group);
    // A name that does not parse as a grantee is left out, or the stored record could not be read back.
    let all = groups.chain(identity.verified_email.as_deref().map(Grantee::user));
    all.filter(|it| it.to_string().parse::<Grantee>().is_ok()).collect()
}

/// The person's verified address, or else their username with `~` and the start of their id. A name that they may have
/// chosen must not pass for somebody's address in the audit log.
fn name_of(identity: &Identity) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@.+-_'".contains(c);
    match identity.verified_email.as_deref().filter(|address| address.chars().all(is_plain)) {
        Some(address) => address.to_ascii_lowercase(),
        None => {
            let called = identity.username.iter().flat_map(|name| name.chars()).take(MAX_NAME_CHARS);
            let called: String = called.map(|c| if is_plain(c) { c } else { '_' }).collect();
            format!("{called}~{:.8}", identity.id)
        }
    }
}

fn sign_in_again(message: &str) -> Error {
    Error::new(ErrorCode::Forbidden, message).with_hint("sign in again")
}
