//! Asks the provider again about a person, once across all processes.

use std::{sync::Arc, time::Duration};

use kitbag_core::{CredentialRef, Error, ErrorCode, PersonId, Result};
use kitbag_ports::{
    CredentialStore, ExposeSecret, Identity, LoggerExt, Record, SecretString, Timestamp, Write, fields,
};

use super::{PEOPLE, People, Provider, Stored, matches_of, name_of};
use crate::records::from_now;

/// While the provider cannot be reached, its last answer stays valid for this many recheck intervals.
const INTERVALS_OF_GRACE: u32 = 12;
/// The pause before the provider is asked again after a failure.
const RETRY_PAUSE: Duration = Duration::from_secs(30);
/// How long a sign-in lasts if the provider gives no way to ask again.
const WITHOUT_RENEWAL: Duration = Duration::from_hours(8);

/// Where the vault keeps a person's refresh token. No tool's id has a dot, so this cannot clash with a tool's secrets.
fn renewal_of(id: &PersonId) -> Result<CredentialRef> {
    format!("people.provider/{id}").parse()
}

impl People {
    fn vault(&self) -> Result<&Arc<dyn CredentialStore>> {
        self.vault.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, "this toolbox has nowhere to keep sign-ins")
                .with_hint("build it with a credential store")
        })
    }

    async fn save(&self, id: &PersonId, stored: Stored) -> Result<Stored> {
        let write = Write::Set { shelf: PEOPLE, key: id.to_string(), value: Some(stored.encode()?) };
        self.common.write(vec![write]).await.map(|()| stored)
    }

    pub(super) async fn store_confirmation(
        &self,
        identity: &Identity,
        renewal: Option<SecretString>,
        origin: &str,
    ) -> Result<Stored> {
        let (id, owner, vault) = (&identity.id, &self.common.owner, self.vault()?);
        let reference = renewal_of(id)?;
        let _lock = vault.lock(owner, &reference).await?;
        let before =
            self.common.read::<Stored>(PEOPLE, id.as_str()).await?.filter(|it| it.confirmed.is_some());
        match &renewal {
            Some(renewal) => drop(vault.set(owner, &reference, renewal).await?),
            None => vault.delete(owner, &reference).await?,
        }
        let provider = self.provider.as_ref().filter(|_| renewal.is_some());
        let since = before.map_or_else(Timestamp::now, |it| it.since);
        self.save(id, confirmed(identity, provider, since, origin.to_owned())).await
    }

    /// Asks the provider about a person again. A process without a provider relies on what another process has stored.
    pub(super) async fn recheck(self: &Arc<Self>, id: &PersonId, known: Stored) -> Result<Stored> {
        let Some(provider) = self.provider.clone() else { return Ok(known) };
        // This runs in a task of its own, so that a cancelled caller cannot lose a token that the provider has just rotated.
        let (people, id) = (self.clone(), id.clone());
        self.unfinished.run_to_end(async move { people.ask(&provider, &id, known).await }).await
    }

    async fn ask(&self, provider: &Provider, id: &PersonId, known: Stored) -> Result<Stored> {
        let owner = &self.common.owner;
        let vault = self.vault()?;
        let reference = renewal_of(id)?;
        let _lock = vault.lock(owner, &reference).await?;
        let stored = self.common.read(PEOPLE, id.as_str()).await?.unwrap_or(known);
        if !stored.is_due() {
            return Ok(stored);
        }
        let Some(before) = vault.get(owner, &reference).await?.map(|it| it.secret) else {
            return self.save(id, Stored { confirmed: None, ..stored }).await;
        };
        let mut renewal = before.clone();
        let answer = provider.port.recheck(&mut renewal).await;
        if renewal.expose_secret() != before.expose_secret() {
            vault.set(owner, &reference, &renewal).await?;
        }
        let next = match answer {
            Ok(identity) if identity.id == *id => {
                confirmed(&identity, Some(provider), stored.since, stored.origin)
            }
            Err(error) if error.code() != ErrorCode::Unauthorized => {
                let details = fields![person = stored.name.as_str(), error = error.to_string()];
                self.logger.warn("the identity provider cannot be asked", details);
                Stored { fresh_until: from_now(RETRY_PAUSE.min(provider.recheck_every)), ..stored }
            }
            _ => {
                vault.delete(owner, &reference).await?;
                Stored { confirmed: None, ..stored }
            }
        };
        self.save(id, next).await
    }
}

/// The record of a person whom the provider has just confirmed. `provider` is `None` if it cannot be asked again.
fn confirmed(identity: &Identity, provider: Option<&Provider>, since: Timestamp, origin: String) -> Stored {
    let (fresh_for, usable_for) = match provider {
        Some(Provider { recheck_every, .. }) => {
            (*recheck_every, recheck_every.saturating_mul(INTERVALS_OF_GRACE))
        }
        None => (WITHOUT_RENEWAL, WITHOUT_RENEWAL),
    };
    Stored {
        name: name_of(identity),
        matches: matches_of(identity),
        confirmed: Some(Timestamp::now()),
        fresh_until: from_now(fresh_for),
        usable_until: from_now(usable_for),
        since,
        origin,
    }
}
