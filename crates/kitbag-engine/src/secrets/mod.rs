//! A tool's secrets: which it lacks, where they are kept, and their values for one call.
//!
//! The values of one connection are stored together under a reference of their own, `<tool>/<random>`,
//! and never change. New values get a new reference, so the revision that names it switches all at once.

mod matcher;
mod redact;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

use kitbag_core::{
    Connection, CredentialRef, Digest, Error, ErrorCode, OwnerId, Result, SecretName, SecretSlot, Tool,
    ToolDefinition, ToolId,
};
use kitbag_ports::{
    CredentialLock, CredentialStore, Credentials, ExposeSecret, Manifest, SecretResolver, SecretString,
};
use parking_lot::Mutex;
pub(crate) use redact::Redactor;
use serde::{Deserialize, Serialize};

use crate::Toolbox;

pub(crate) type Values = BTreeMap<SecretName, SecretString>;

/// What is stored under a reference. The destination is repeated here, where it is sealed, so that an
/// edit of the catalog's file cannot send the values elsewhere.
#[derive(Serialize, Deserialize)]
struct Bundle<V> {
    destination: Digest,
    values: BTreeMap<SecretName, V>,
}

/// The credentials of one call, and what keeps them out of its outcome.
#[derive(Default)]
pub(crate) struct Resolved {
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) redactor: Redactor,
}

impl From<Credentials> for Resolved {
    fn from(credentials: Credentials) -> Self {
        Self { redactor: Redactor::new(&credentials), credentials: Arc::new(credentials) }
    }
}

pub(crate) struct Secrets {
    owner: OwnerId,
    store: Option<Arc<dyn CredentialStore>>,
    resolver: Option<Arc<dyn SecretResolver>>,
    opened: Mutex<HashMap<CredentialRef, Arc<Bundle<SecretString>>>>,
}

impl Secrets {
    pub(crate) fn new(
        owner: OwnerId,
        store: Option<Arc<dyn CredentialStore>>,
        resolver: Option<Arc<dyn SecretResolver>>,
    ) -> Self {
        Self { owner, store, resolver, opened: Mutex::default() }
    }

    fn store(&self) -> Result<&Arc<dyn CredentialStore>> {
        self.store.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, "this toolbox has nowhere to keep secrets")
                .with_hint("build it with a credential store, or use `secretFrom`")
        })
    }

    /// The secrets that `definition` needs and would not get from `connection`. The vault is not opened.
    pub(crate) async fn missing(
        &self,
        definition: &ToolDefinition,
        connection: &Connection,
    ) -> Result<Vec<SecretSlot>> {
        let is_bound =
            connection.destination.as_ref().is_some_and(|bound| *bound == definition.source.destination());
        let mut missing = Vec::new();
        for slot in definition.secret_slots() {
            let is_held = is_bound && connection.secrets.contains(&slot.name);
            if !is_held && self.referenced(definition, &slot.name).await?.is_none() {
                missing.push(slot);
            }
        }
        Ok(missing)
    }

    /// The stored values that were given for the destination of `definition`.
    pub(crate) async fn stored(
        &self,
        definition: &ToolDefinition,
        connection: &Connection,
    ) -> Result<Values> {
        let Some(reference) = &connection.credential else { return Ok(Values::new()) };
        let known = self.opened.lock().get(reference).cloned();
        let bundle = match known {
            Some(bundle) => bundle,
            None => {
                let Some(stored) = self.store()?.get(&self.owner, reference).await? else {
                    return Ok(Values::new());
                };
                let bundle = Arc::new(open(&stored.secret, &definition.id)?);
                self.opened.lock().insert(reference.clone(), bundle.clone());
                bundle
            }
        };
        Ok(if bundle.destination == definition.source.destination() {
            bundle.values.clone()
        } else {
            Values::new()
        })
    }

    /// A value for each of the tool's secrets: from `secretFrom`, or else from `stored`.
    pub(crate) async fn complete(&self, tool: &Tool, mut stored: Values) -> Result<Credentials> {
        let definition = tool.definition();
        let mut credentials = Credentials::default();
        for SecretSlot { name, .. } in tool.secret_slots() {
            let value = self.referenced(definition, name).await?.or_else(|| stored.remove(name));
            credentials.secrets.insert(name.clone(), value.ok_or_else(|| lacks(definition, name))?);
        }
        Ok(credentials)
    }

    async fn referenced(
        &self,
        definition: &ToolDefinition,
        name: &SecretName,
    ) -> Result<Option<SecretString>> {
        match (&self.resolver, definition.source.secret_from.get(name)) {
            (Some(resolver), Some(reference)) => resolver.resolve(&definition.id, reference).await,
            _ => Ok(None),
        }
    }

    /// Stores `values` under `reference`. Call it with the tool's lock held, or a sweep could take them.
    pub(crate) async fn put(
        &self,
        reference: &CredentialRef,
        destination: Digest,
        values: &Values,
    ) -> Result<()> {
        let values = values.iter().map(|(name, value)| (name.clone(), value.expose_secret())).collect();
        let text = serde_json::to_string(&Bundle { destination, values })
            .map_err(|_| Error::new(ErrorCode::Vault, "the secrets cannot be encoded"))?;
        self.store()?.set(&self.owner, reference, &text.into()).await.map(drop)
    }

    /// Orders the changes to one tool's secrets, across processes.
    pub(crate) async fn lock(&self, tool: &ToolId) -> Result<CredentialLock> {
        self.store()?.lock(&self.owner, &tool.as_str().parse()?).await
    }

    /// Deletes all of a tool's secrets that `connection` does not name: those that it replaced, and any
    /// that a crash left behind. Call it with the tool's lock held.
    pub(crate) async fn sweep(&self, tool: &ToolId, connection: &Connection) -> Result<()> {
        let store = self.store()?;
        for reference in store.list(&self.owner, &format!("{tool}/")).await? {
            if connection.credential.as_ref() != Some(&reference) {
                store.delete(&self.owner, &reference).await?;
            }
        }
        Ok(())
    }

    pub(crate) fn has_store(&self) -> bool {
        self.store.is_some()
    }

    /// Drops from memory the values that no connection names any more.
    pub(crate) fn forget_all_but(&self, manifest: &Manifest) {
        let is_named = |reference: &CredentialRef| {
            let tool = reference.as_str().split('/').next().unwrap_or_default();
            manifest
                .connections
                .get(tool)
                .is_some_and(|connection| connection.credential.as_ref() == Some(reference))
        };
        self.opened.lock().retain(|reference, _| is_named(reference));
    }
}

impl Toolbox {
    /// The credentials that a call of `definition` runs with.
    pub(crate) async fn credentials(&self, tool: &Tool, connection: &Connection) -> Result<Arc<Resolved>> {
        static NONE: LazyLock<Arc<Resolved>> = LazyLock::new(Arc::default);
        let definition = tool.definition();
        if tool.secret_slots().is_empty() {
            return Ok(NONE.clone());
        }
        let secrets = &self.0.secrets;
        let mut stored = secrets.stored(definition, connection).await?;
        if stored.is_empty() && connection.credential.is_some() {
            // Another process may have replaced them since this call was admitted.
            let newest = self.manifest().await?;
            stored = secrets.stored(definition, self.0.state.admit(&newest, &definition.id)?).await?;
        }
        Ok(Arc::new(secrets.complete(tool, stored).await?.into()))
    }
}

/// A reference that nothing has used.
pub(crate) fn new_reference(tool: &ToolId) -> Result<CredentialRef> {
    let random = getrandom::u64()
        .map_err(|error| Error::new(ErrorCode::Io, format!("the system gave no random number: {error}")))?;
    format!("{tool}/{random:016x}").parse()
}

fn open(stored: &SecretString, tool: &ToolId) -> Result<Bundle<SecretString>> {
    // The parser's own message can quote the text.
    let Bundle::<String> { destination, values } =
        serde_json::from_str(stored.expose_secret()).map_err(|_| {
            Error::new(ErrorCode::Vault, format!("the stored secrets of `{tool}` cannot be read"))
                .with_hint(format!("run `kitbag disconnect {tool}`, and then `kitbag connect {tool}`"))
        })?;
    Ok(Bundle { destination, values: values.into_iter().map(|(name, value)| (name, value.into())).collect() })
}

fn lacks(definition: &ToolDefinition, name: &SecretName) -> Error {
    let id = &definition.id;
    let hint = match definition.source.secret_from.get(name) {
        Some(reference) => format!("set `{reference}`, or run `kitbag connect {id}`"),
        None => format!("run `kitbag connect {id}`"),
    };
    Error::new(ErrorCode::Disconnected, format!("tool `{id}` has no value for its secret `{name}`"))
        .with_hint(hint)
}
