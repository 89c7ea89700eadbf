//! Which of a tool's stored secrets go with its definition.
//!
//! An edit never deletes a secret. One that the new definition has no use for is retired: it stays sealed for its
//! old destination, and comes back when an edit calls for it again. Only `disconnect` and `remove` delete at once.

use std::{collections::BTreeSet, time::Duration};

use kitbag_core::{
    Connection, ConnectionStatus, CredentialRef, Digest, OAuth, Result, RetiredKind, RetiredSecret,
    SecretName, ToolDefinition, ToolId, Warning,
};
use kitbag_ports::SecretString;

use crate::{
    Toolbox, records,
    secrets::{self, Values},
};

const RETIRED_DAYS: u64 = 30;

/// The result of [`Toolbox::bind_secrets`].
#[derive(Default)]
pub(super) struct Bound {
    /// The values that the connection now names, if they are new. `to_store` has them encoded for the vault.
    pub(super) values: Option<Values>,
    pub(super) to_store: Option<(CredentialRef, SecretString)>,
    pub(super) warning: Option<Warning>,
}

impl Toolbox {
    /// Makes `connection` name the secrets that are meant for `definition`, and no others. `before` is the tool's
    /// definition before this edit.
    pub(super) async fn bind_secrets(
        &self,
        before: Option<&ToolDefinition>,
        definition: &ToolDefinition,
        given: &Values,
        connection: &mut Connection,
    ) -> Result<Bound> {
        let destination = definition.source.destination();
        let slots = definition.secret_slots();
        let is_needed = |name: &SecretName| slots.iter().any(|slot| slot.name == *name);
        connection.retired.retain(|retired| !secrets::has_expired(retired));
        let retired_before = connection.retired.clone();
        if definition.source.is_personal() && connection.accounts.is_none() {
            connection.accounts = Some(secrets::new_accounts()?);
        }

        let has_moved = connection.destination.as_ref() != Some(&destination);
        // A login belongs to one OAuth client, with one secret and one set of scopes.
        if has_moved || before.is_some_and(|before| login_kind(before) != login_kind(definition)) {
            retire_login(connection, before.unwrap_or(definition));
        }
        if has_moved || !connection.secrets.iter().all(is_needed) {
            retire_values(connection);
        }
        let wanted_login =
            |it: &mut RetiredSecret| it.destination == destination && it.kind == login_kind(definition);
        let revived = connection.retired.extract_if(.., wanted_login).last().map(|it| it.reference);
        connection.login =
            connection.login.take().or(revived).filter(|_| !given.contains_key(&OAuth::secret_name()));

        // Find each value that is needed and not given: in the connection's own bundle, or else in the newest retired
        // bundle that has it.
        let own = connection.credential.iter().map(|reference| (reference, &connection.secrets));
        let mut held = given.keys().cloned().collect::<BTreeSet<_>>();
        let mut bundles = Vec::new();
        for (reference, names) in own.chain(retired_values(connection, &destination).rev()) {
            let useful: Vec<_> =
                names.iter().filter(|name| is_needed(name) && held.insert((*name).clone())).collect();
            if !useful.is_empty() {
                bundles.push((reference.clone(), useful.len() == names.len()));
            }
        }
        let mut bound = Bound::default();
        connection.credential = match bundles.as_slice() {
            [] if given.is_empty() => None,
            [(whole, true)] if given.is_empty() => Some(whole.clone()),
            _ => {
                let mut values = Values::new();
                for (reference, _) in bundles.iter().rev() {
                    values.extend(self.0.secrets.stored_under(definition, reference).await?);
                }
                values.retain(|name, _| is_needed(name));
                values.extend(given.clone());
                held = values.keys().cloned().collect();
                let reference = secrets::new_reference(&definition.id)?;
                bound.to_store =
                    Some((reference.clone(), secrets::encode_values(&values, destination.clone())?));
                bound.values = Some(values);
                Some(reference)
            }
        };
        connection.retired.retain(|it| {
            it.destination != destination
                || !matches!(&it.kind, RetiredKind::Values(names) if names.is_subset(&held))
        });
        connection.secrets = held;
        let has_any = connection.references().next().is_some();
        connection.destination = has_any.then_some(destination);
        let is_set_aside = connection.retired.iter().any(|it| !retired_before.contains(it));
        bound.warning = is_set_aside.then(|| set_aside(&definition.id));
        Ok(bound)
    }

    /// The secrets of `definition` that need not be given, since they are held or retired for its destination.
    pub async fn held_secrets(&self, definition: &ToolDefinition) -> Result<BTreeSet<SecretName>> {
        let manifest = self.manifest().await?;
        let destination = definition.source.destination();
        let Some(connection) = manifest.connections.get(&definition.id) else { return Ok(BTreeSet::new()) };
        let own = Some(&connection.secrets).filter(|_| connection.destination.as_ref() == Some(&destination));
        let retired = retired_values(connection, &destination).map(|(_, names)| names);
        Ok(own.into_iter().chain(retired).flatten().cloned().collect())
    }
}

/// Retires all the secrets of a tool that an edit takes out of the catalog.
pub(super) fn retire(connection: &mut Connection, definition: &ToolDefinition) -> Option<Warning> {
    let has_any = connection.references().next().is_some();
    retire_login(connection, definition);
    retire_values(connection);
    connection.destination = None;
    has_any.then(|| set_aside(&definition.id))
}

/// Drops all of a connection's secrets, including the retired ones and people's accounts.
pub(super) fn disconnect(connection: &mut Connection) {
    connection.accounts = None;
    (connection.credential, connection.login, connection.destination) = (None, None, None);
    connection.secrets.clear();
    connection.retired.clear();
    (connection.status, connection.incomplete) = (ConnectionStatus::Disconnected, false);
}

fn retired_values<'a>(
    connection: &'a Connection,
    destination: &'a Digest,
) -> impl DoubleEndedIterator<Item = (&'a CredentialRef, &'a BTreeSet<SecretName>)> {
    connection.retired.iter().filter_map(move |it| match &it.kind {
        RetiredKind::Values(names) if it.destination == *destination && !secrets::has_expired(it) => {
            Some((&it.reference, names))
        }
        _ => None,
    })
}

fn retire_values(connection: &mut Connection) {
    let reference = connection.credential.take();
    let names = std::mem::take(&mut connection.secrets);
    keep_retired(connection, reference, RetiredKind::Values(names));
}

fn retire_login(connection: &mut Connection, definition: &ToolDefinition) {
    let reference = connection.login.take();
    keep_retired(connection, reference, login_kind(definition));
}

fn keep_retired(connection: &mut Connection, reference: Option<CredentialRef>, kind: RetiredKind) {
    let Some((reference, destination)) = reference.zip(connection.destination.clone()) else { return };
    let expires_at = records::from_now(Duration::from_hours(RETIRED_DAYS * 24)).as_second();
    connection.retired.push(RetiredSecret { reference, kind, destination, expires_at });
}

fn login_kind(definition: &ToolDefinition) -> RetiredKind {
    let oauth = definition.source.endpoint().and_then(|endpoint| endpoint.oauth.as_ref());
    RetiredKind::Login(Digest::of(serde_json::to_string(&oauth)))
}

fn set_aside(tool: &ToolId) -> Warning {
    Warning::new(format!(
        "secrets that `{tool}` had do not go with this edit; they stay sealed for {RETIRED_DAYS} days, and undoing it brings them back"
    ))
}
