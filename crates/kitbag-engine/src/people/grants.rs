//! Who is granted what by one owner.

use std::collections::BTreeSet;

use kitbag_core::{Grantee, LoadoutName, OwnerId, PersonId, Result, Role};
use kitbag_ports::{Record, Shelf, Write};
use serde::{Deserialize, Serialize, Serializer};

use super::People;
use crate::records::Records;

/// Each owner's grants and removals are one record, so that a request needs only one read to check its person.
const ACCESS: Shelf = Shelf("access");
const KEY: &str = "people";
/// The owners that have ever made a grant. The list is stored under the owner `local`.
const GRANTING_OWNERS: Shelf = Shelf("grantingowners");
/// The team server keeps its sign-ins here, under `<person>/<id>`.
pub(crate) const SIGN_INS: Shelf = Shelf("signins");

/// Gives a role to a group or a person. It serializes as `{to, loadout}`, where no loadout means an admin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AccessGrant {
    /// Who gets it.
    pub to: Grantee,
    /// The loadout that they may use. Without one, they are admins.
    pub loadout: Option<LoadoutName>,
}

impl AccessGrant {
    /// A grant of `role`.
    pub fn new(to: Grantee, role: &Role) -> Self {
        Self { to, loadout: role.loadout().cloned() }
    }

    /// What it gives.
    pub fn role(&self) -> Role {
        self.loadout.clone().into()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Access {
    pub(crate) grants: BTreeSet<AccessGrant>,
    pub(crate) removed: BTreeSet<PersonId>,
}

impl Access {
    pub(crate) async fn read(records: &Records) -> Result<Self> {
        Ok(records.read(ACCESS, KEY).await?.unwrap_or_default())
    }

    /// Applies `change` to the owner's record and stores it, retrying after a conflict. It gives what `change` returns.
    pub(crate) async fn edit<T>(records: &Records, change: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            let expected = records.get(ACCESS, KEY).await?;
            let mut access = expected.as_ref().map(Self::decode).transpose()?.unwrap_or_default();
            let before = access.encode()?;
            let (outcome, after) = (change(&mut access)?, access.encode()?);
            let swap = |value| Write::Swap { shelf: ACCESS, key: KEY.to_owned(), expected, value };
            if after == before || records.try_write(vec![swap(Some(after))]).await? {
                return Ok(outcome);
            }
        }
    }

    pub(super) fn roles_of(&self, id: &PersonId, matches: &BTreeSet<Grantee>) -> BTreeSet<Role> {
        let is_theirs = |grant: &&AccessGrant| !self.removed.contains(id) && matches.contains(&grant.to);
        self.grants.iter().filter(is_theirs).map(AccessGrant::role).collect()
    }
}

impl People {
    /// Lists this owner among those with grants, so that a sign-in looks at them.
    pub(crate) async fn announce_grants(&self) -> Result<()> {
        let key = self.own.owner.to_string();
        self.common.write(vec![Write::Set { shelf: GRANTING_OWNERS, key, value: Some(().encode()?) }]).await
    }

    pub(super) async fn owners_with_grants(&self) -> Result<Vec<OwnerId>> {
        self.common.under(GRANTING_OWNERS, "").await?.into_iter().map(|(owner, ())| owner.parse()).collect()
    }
}

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) struct ShownRoles {
    admin: bool,
    loadouts: Vec<LoadoutName>,
}

pub(super) fn show_roles<S: Serializer>(roles: &BTreeSet<Role>, serializer: S) -> Result<S::Ok, S::Error> {
    let loadouts = roles.iter().filter_map(Role::loadout).cloned().collect();
    ShownRoles { admin: roles.contains(&Role::Admin), loadouts }.serialize(serializer)
}
