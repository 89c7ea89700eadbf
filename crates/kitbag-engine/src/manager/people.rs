//! Grants, and the people who have signed in by them.

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_ports::{Scan, Write};

use super::Manager;
use crate::{
    AccessGrant, Person,
    people::{Access, SIGN_INS},
};

const MAX_GRANTS: usize = 1000;

impl Manager {
    /// All grants, sorted by grantee.
    pub async fn grants(&self) -> Result<Vec<AccessGrant>> {
        self.report("grants", async {
            Ok(Vec::from_iter(Access::read(&self.toolbox.0.records).await?.grants))
        })
        .await
    }

    /// Adds a grant, and says whether it is new.
    pub async fn add_grant(&self, grant: &AccessGrant) -> Result<bool> {
        let adding = async {
            self.require_person("grant access")?;
            if let Some(loadout) = &grant.loadout {
                self.toolbox.loadout(loadout).await?;
            }
            self.toolbox.0.people.announce_grants().await?;
            let add = |access: &mut Access| match access.grants.insert(grant.clone()) {
                true if access.grants.len() > MAX_GRANTS => {
                    let message = format!("there are {MAX_GRANTS} grants, which is the limit");
                    Err(Error::new(ErrorCode::LimitExceeded, message)
                        .with_hint("grant to groups in place of people"))
                }
                is_new => Ok(is_new),
            };
            Access::edit(&self.toolbox.0.records, add).await
        };
        self.run(&self.operation(&format!("grant:{} to {}", grant.role(), grant.to)), adding).await
    }

    /// Takes a grant away. Every process refuses the next call that depended on it.
    pub async fn remove_grant(&self, grant: &AccessGrant) -> Result<()> {
        let remove = |access: &mut Access| {
            if access.grants.remove(grant) {
                return Ok(());
            }
            let message = format!("`{}` has no grant of {}", grant.to, grant.role());
            Err(Error::new(ErrorCode::UnknownGrant, message).with_remedy(Remedy::ListGrants))
        };
        let operation = self.operation(&format!("revoke_grant:{} from {}", grant.role(), grant.to));
        self.run(&operation, Access::edit(&self.toolbox.0.records, remove)).await
    }

    /// Everybody who has signed in, sorted by name.
    pub async fn people(&self) -> Result<Vec<Person>> {
        self.report("people", self.toolbox.0.people.all()).await
    }

    /// The people who have this id or name. An address that has been reassigned matches both its old and its new owner.
    async fn people_named(&self, name: &str) -> Result<Vec<Person>> {
        let all = self.toolbox.0.people.all().await?;
        let wanted = name.strip_prefix("user:").unwrap_or(name);
        let is_meant = |it: &&Person| it.id.as_str() == wanted || it.name.eq_ignore_ascii_case(wanted);
        let found: Vec<_> = all.iter().filter(is_meant).cloned().collect();
        if found.is_empty() {
            return Err(Error::new(
                ErrorCode::UnknownGrant,
                format!("nobody has signed in as `{:.100}`", wanted.escape_debug().to_string()),
            )
            .with_remedy(Remedy::ListPeople)
            .or_did_you_mean(wanted, all.iter().map(|it| it.name.as_str())));
        }
        Ok(found)
    }

    /// Shuts a person out whatever they are granted, ends their sign-ins, and deletes their accounts.
    pub async fn remove_person(&self, name: &str) -> Result<()> {
        let records = &self.toolbox.0.records;
        let operation = self.operation(&format!("remove_person:{name}"));
        let removing = async {
            for Person { id, .. } in self.people_named(name).await? {
                Access::edit(records, |access| Ok(access.removed.insert(id.clone()))).await?;
                let sign_ins =
                    records.store.records(&records.owner, SIGN_INS, &Scan::of(format!("{id}/"))).await?;
                let deletions =
                    sign_ins.into_iter().map(|(key, _)| Write::Set { shelf: SIGN_INS, key, value: None });
                records.write(deletions.collect()).await?;
                self.toolbox.delete_accounts_of(&id).await?;
            }
            Ok(())
        };
        self.run(&operation, removing).await
    }

    /// Lets a person who was removed sign in again.
    pub async fn restore_person(&self, name: &str) -> Result<()> {
        let restoring = async {
            self.require_person("grant access")?;
            let people = self.people_named(name).await?;
            let restore = |access: &mut Access| {
                access.removed.retain(|id| people.iter().all(|it| it.id != *id));
                Ok(())
            };
            Access::edit(&self.toolbox.0.records, restore).await
        };
        self.run(&self.operation(&format!("restore_person:{name}")), restoring).await
    }
}
