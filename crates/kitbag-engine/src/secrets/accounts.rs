//! Each person's own credentials for a tool with `credentials: user`.
//!
//! An account is a record that names its secrets, and a stored secret never changes. So a call learns from one read
//! whether any process has replaced or deleted them. The record and the secrets are kept under
//! `<the connection's prefix>/<person>`, which stays the same when the tool is renamed.

use std::{collections::BTreeSet, sync::Arc};

use kitbag_core::{
    Connection, CredentialRef, Digest, Error, ErrorCode, OAuth, PersonId, Result, SecretName, Subject, Tool,
    ToolDefinition, ToolId,
};
use kitbag_ports::{Record, Scan, SecretString, Shelf, Write};
use serde::{Deserialize, Serialize};

use super::{Resolved, Secrets, Values, random_hex, tokens::Login};
use crate::records::Records;

const ACCOUNTS: Shelf = Shelf("accounts");
/// The prefix of all accounts' secrets. No tool's id has a dot, so a sweep of a tool's own secrets never touches them.
const ALL: &str = "people.accounts/";

/// Where one person's account for one tool is kept.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct AccountKey(String);

impl AccountKey {
    pub(crate) fn of(connection: &Connection, person: &PersonId) -> Option<Self> {
        connection.accounts.as_ref().map(|prefix| Self(format!("{prefix}/{person}")))
    }

    /// Where the account's login is kept while it waits for the browser.
    pub(crate) fn waiting_login(&self) -> Result<CredentialRef> {
        format!("{}/waiting", self.0).parse()
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoredAccount {
    destination: Digest,
    names: BTreeSet<SecretName>,
    values: Option<CredentialRef>,
    pub(crate) login: Option<CredentialRef>,
}

impl StoredAccount {
    pub(crate) fn is_enough_for(&self, definition: &ToolDefinition) -> bool {
        let slots = definition.account_slots();
        let (given, lacking): (Vec<_>, Vec<_>) =
            slots.iter().partition(|slot| self.names.contains(&slot.name));
        // Even where every secret is optional, a call without any would not be the person's.
        let has_proof =
            if definition.account_needs_login() { self.login.is_some() } else { !given.is_empty() };
        has_proof && lacking.iter().all(|slot| slot.optional)
    }
}

/// The account that some credentials came from, as it was when they were read.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct UsedAccount {
    pub(crate) key: AccountKey,
    account: StoredAccount,
}

impl UsedAccount {
    /// Whether the account has been replaced or deleted since.
    pub(crate) async fn has_ended(&self, records: &Records) -> bool {
        records
            .read::<StoredAccount>(ACCOUNTS, &self.key.0)
            .await
            .is_ok_and(|now| now.as_ref() != Some(&self.account))
    }
}

/// What a person gives for their account, encoded for the vault.
pub(crate) enum AccountPart {
    Values(BTreeSet<SecretName>, SecretString),
    Login(SecretString),
}

/// A prefix for the accounts of a tool that has none yet.
pub(crate) fn new_accounts() -> Result<CredentialRef> {
    format!("{ALL}{}", random_hex()?).parse()
}

pub(crate) fn no_account(tool: &ToolId, why: &str) -> Error {
    Error::new(ErrorCode::NoAccount, format!("`{tool}` acts as each person, and {why}"))
        .about(Subject::Tool(tool.clone()))
}

/// The account under `key`, unless it was given for another destination.
pub(crate) async fn find_account(
    records: &Records,
    key: &AccountKey,
    definition: &ToolDefinition,
) -> Result<Option<StoredAccount>> {
    let account = records.read::<StoredAccount>(ACCOUNTS, &key.0).await?;
    Ok(account.filter(|it| it.destination == definition.source.destination()))
}

impl Secrets {
    /// The credentials of the account under `key`. If its login is the one that was `refused`, the token is refreshed.
    /// Of the tool's own secrets, only the OAuth client's is included.
    pub(crate) async fn account_credentials(
        self: &Arc<Self>,
        records: &Records,
        (tool, connection): (&Tool, &Connection),
        key: AccountKey,
        refused: Option<&Login>,
    ) -> Result<Arc<Resolved>> {
        let definition = tool.definition();
        let missing = || no_account(tool.id(), "you have not connected your account");
        let account = find_account(records, &key, definition).await?;
        let account = account.filter(|it| it.is_enough_for(definition)).ok_or_else(missing)?;
        let values = self.account_values(definition, connection, Some(&account)).await?;
        if !account.names.iter().all(|name| values.contains_key(name)) {
            return Err(missing());
        }
        let mut theirs = Connection::default();
        theirs.login = account.login.clone().filter(|_| definition.account_needs_login());
        let resolved = self.resolve_with(tool, &theirs, values, refused).await;
        let mut resolved = resolved.map_err(|error| match error.code() {
            ErrorCode::Disconnected | ErrorCode::Conflict => no_account(tool.id(), "your login has ended"),
            _ => error.with_hint("try again in a moment"),
        })?;
        resolved.account = Some(UsedAccount { key, account });
        Ok(Arc::new(resolved))
    }

    /// The values of an account, and the secret of the tool's OAuth client.
    pub(crate) async fn account_values(
        &self,
        definition: &ToolDefinition,
        connection: &Connection,
        account: Option<&StoredAccount>,
    ) -> Result<Values> {
        let mut values = match account.and_then(|it| it.values.as_ref()) {
            Some(reference) => self.stored_under(definition, reference).await?,
            None => Values::new(),
        };
        if connection.secrets.contains(&OAuth::secret_name()) {
            values.extend(self.stored(definition, connection).await?.remove_entry(&OAuth::secret_name()));
        }
        Ok(values)
    }

    /// Replaces the values or the login of an account. A crash leaves the old account or the new one.
    pub(crate) async fn put_account(
        &self,
        records: &Records,
        key: &AccountKey,
        definition: &ToolDefinition,
        part: AccountPart,
    ) -> Result<()> {
        let _lock = self.store()?.lock(&self.owner, &key.0.parse()?).await?;
        let destination = definition.source.destination();
        let empty = StoredAccount { destination, names: BTreeSet::new(), values: None, login: None };
        let mut account = find_account(records, key, definition).await?.unwrap_or(empty);
        let reference: CredentialRef = format!("{}/{}", key.0, random_hex()?).parse()?;
        match part {
            AccountPart::Values(names, secret) => {
                self.put(&reference, &secret).await?;
                (account.names, account.values) = (names, Some(reference));
            }
            AccountPart::Login(secret) => {
                self.put(&reference, &secret).await?;
                account.login = Some(reference);
            }
        }
        records
            .write(vec![Write::Set { shelf: ACCOUNTS, key: key.0.clone(), value: Some(account.encode()?) }])
            .await?;
        let is_named =
            |it: &CredentialRef| account.values.iter().chain(&account.login).any(|named| named == it);
        self.delete_under(&format!("{}/", key.0), |it| !is_named(it)).await
    }

    pub(crate) async fn delete_account(&self, records: &Records, key: &AccountKey) -> Result<()> {
        let _lock = self.store()?.lock(&self.owner, &key.0.parse()?).await?;
        records.write(vec![Write::Set { shelf: ACCOUNTS, key: key.0.clone(), value: None }]).await?;
        self.delete_under(&format!("{}/", key.0), |_| true).await
    }

    /// Deletes the accounts of every tool that has been removed or disconnected.
    pub(crate) async fn sweep_accounts(&self, records: &Records) -> Result<()> {
        // List before reading the manifest, so that the manifest knows the tool of every listed account.
        let stored = records.store.records(&self.owner, ACCOUNTS, &Scan::default()).await?;
        let listed = BTreeSet::from_iter(self.store()?.list(&self.owner, ALL).await?);
        let newest = self.state.refresh().await?;
        let prefixes: Vec<_> = newest.connections.values().filter_map(|it| it.accounts.as_ref()).collect();
        let is_left = |name: &str| !prefixes.iter().any(|prefix| name.starts_with(prefix.as_str()));
        let left = stored.into_iter().filter(|(key, _)| is_left(key));
        records
            .write(left.map(|(key, _)| Write::Set { shelf: ACCOUNTS, key, value: None }).collect())
            .await?;
        self.delete_under(ALL, |it| listed.contains(it) && is_left(it.as_str())).await
    }
}
