//! A tool's secrets: which it lacks, where they are kept, and their values for one call.
//!
//! The values of one connection are stored together under a reference of their own, `<tool>/<random>`,
//! and never change. New values get a new reference, so the revision that names it switches all at once.

mod accounts;
mod matcher;
mod moving;
mod redact;
mod resolve;
mod sealing;
mod tokens;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

pub(crate) use accounts::{AccountKey, AccountPart, UsedAccount, find_account, new_accounts, no_account};
use base64::prelude::{BASE64_STANDARD, Engine};
use kitbag_core::{
    AuthScheme, Connection, CredentialRef, Digest, Error, ErrorCode, OwnerId, Remedy, Result, RetiredSecret,
    SecretKind, SecretName, SecretSlot, Subject, Tool, ToolDefinition, ToolId,
};
use kitbag_ports::{
    Authorizer, CredentialLock, CredentialStore, Credentials, ExposeSecret, Logger, Manifest, SecretResolver,
    SecretString, Timestamp,
};
use parking_lot::Mutex;
pub(crate) use redact::Redactor;
pub(crate) use resolve::{Resolved, with_remedy};
pub(crate) use sealing::tool_of;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub(crate) use tokens::{encode_login, grant_type, log_in_again, login_request};

use crate::{state::State, tasks::Tasks};

pub(crate) type Values = BTreeMap<SecretName, SecretString>;

/// What is stored under a reference. The destination is repeated here, where it is sealed, so that an
/// edit of the catalog's file cannot send the values elsewhere.
#[derive(Serialize, Deserialize)]
struct Bundle<V> {
    destination: Digest,
    values: BTreeMap<SecretName, V>,
}

/// Where secrets and logins come from. A toolbox can do without any of them.
#[derive(Default)]
pub(crate) struct SecretPorts {
    pub(crate) store: Option<Arc<dyn CredentialStore>>,
    pub(crate) resolver: Option<Arc<dyn SecretResolver>>,
    pub(crate) authorizer: Option<Arc<dyn Authorizer>>,
}

pub(crate) struct Secrets {
    owner: OwnerId,
    store: Option<Arc<dyn CredentialStore>>,
    resolver: Option<Arc<dyn SecretResolver>>,
    authorizer: Option<Arc<dyn Authorizer>>,
    /// Supplies the newest manifest when another process has replaced a tool's secrets.
    state: Arc<State>,
    /// Where a token's refresh runs, so that a shutdown waits for it.
    unfinished: Arc<Tasks>,
    logger: Arc<dyn Logger>,
    opened: Mutex<HashMap<CredentialRef, Arc<Bundle<SecretString>>>>,
    tokens: tokens::Tokens,
    sealing_failed_at: Mutex<Option<tokio::time::Instant>>,
    recent_keys: Mutex<HashMap<String, sealing::RecentKey>>,
}

impl Secrets {
    pub(crate) fn new(
        ports: SecretPorts,
        state: Arc<State>,
        unfinished: Arc<Tasks>,
        logger: Arc<dyn Logger>,
    ) -> Arc<Self> {
        let SecretPorts { store, resolver, authorizer } = ports;
        let owner = state.owner().clone();
        Arc::new(Self {
            owner,
            store,
            resolver,
            authorizer,
            state,
            unfinished,
            logger,
            opened: Default::default(),
            tokens: Default::default(),
            sealing_failed_at: Default::default(),
            recent_keys: Default::default(),
        })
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
        for slot in definition.own_slots() {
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
        match &connection.credential {
            Some(reference) => self.stored_under(definition, reference).await,
            None => Ok(Values::new()),
        }
    }

    /// Like [`Self::stored`], for the values under any reference of the tool.
    pub(crate) async fn stored_under(
        &self,
        definition: &ToolDefinition,
        reference: &CredentialRef,
    ) -> Result<Values> {
        let known = self.opened.lock().get(reference).cloned();
        let bundle = match known {
            Some(bundle) => bundle,
            None => {
                let Some(stored) = self.read(reference).await? else { return Ok(Values::new()) };
                let bundle = Arc::new(open(&stored, &definition.id)?);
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
        let scheme = definition.source.endpoint().and_then(|endpoint| endpoint.auth_scheme);
        for SecretSlot { name, optional, kind, .. } in tool.secret_slots() {
            let is_left_to_people = definition.needs_no_own_account() && *kind != SecretKind::ClientSecret;
            let value =
                match (self.referenced(definition, name).await?.or_else(|| stored.remove(name)), scheme) {
                    (Some(value), Some(scheme)) if name.as_str().eq_ignore_ascii_case("authorization") => {
                        authorization(value, scheme)
                    }
                    (Some(value), _) => value,
                    (None, _) if *optional || is_left_to_people => continue,
                    (None, _) if definition.source.secret_from.contains_key(name) => {
                        return Err(lacks(definition, name));
                    }
                    // The catalog can name a value that the vault has lost, and plain `connect` would not ask for it.
                    (None, _) => {
                        let remedy = Remedy::ConnectAgain(definition.id.clone());
                        return Err(lacks(definition, name).with_remedy(remedy));
                    }
                };
            credentials.secrets.insert(name.clone(), value);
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

    /// Stores a secret. Unless the tool's lock is held, a sweep can take it at any time.
    pub(crate) async fn put(&self, reference: &CredentialRef, secret: &SecretString) -> Result<()> {
        self.store()?.set(&self.owner, reference, secret).await.map(drop)
    }

    /// The login of `tool` that waits for its browser.
    pub(crate) async fn waiting(&self, tool: &ToolId) -> Result<SecretString> {
        self.read(&waiting_login(tool)?)
            .await?
            .ok_or_else(|| log_in_again(tool, "was not begun, or has been called off"))
    }

    /// Takes the lock that orders the changes to one tool's secrets, across processes.
    pub(crate) async fn lock(&self, tool: &ToolId) -> Result<CredentialLock> {
        /// A change holds the lock for one commit, so a longer wait means a process that is stopped.
        const LOCK_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(8);
        let (store, reference) = (self.store()?, tool.as_str().parse()?);
        tokio::time::timeout(LOCK_TIMEOUT, store.lock(&self.owner, &reference)).await.unwrap_or_else(|_| {
            let message = format!(
                "another process has been changing the secrets of `{tool}` for 8 s, and may be stopped"
            );
            Err(Error::new(ErrorCode::Vault, message)
                .with_hint("let that process go on, or end it, and try again"))
        })
    }

    /// Deletes all of a tool's secrets that `newest` has no use for: those that were replaced, those that have been
    /// retired for too long, any that a crash left behind, and a waiting login unless that is to be kept. Call it
    /// with the tool's lock held.
    pub(crate) async fn sweep(&self, tool: &ToolId, newest: &Manifest, keep_waiting: bool) -> Result<()> {
        let mut kept: Vec<_> =
            newest.connections.get(tool).into_iter().flat_map(kept_references).cloned().collect();
        if keep_waiting {
            kept.push(waiting_login(tool)?);
        }
        if newest.tools.contains_key(tool) {
            kept.push(CredentialRef::record_key(tool.as_str())?);
        }
        self.delete_under(&format!("{tool}/"), |reference| !kept.contains(reference)).await
    }

    async fn delete_under(&self, prefix: &str, is_stale: impl Fn(&CredentialRef) -> bool) -> Result<()> {
        let store = self.store()?;
        for reference in store.list(&self.owner, prefix).await?.iter().filter(|it| is_stale(it)) {
            store.delete(&self.owner, reference).await?;
        }
        Ok(())
    }

    pub(crate) fn has_store(&self) -> bool {
        self.store.is_some()
    }

    /// Drops from memory the values that no connection names any more.
    pub(crate) fn forget_all_but(&self, manifest: &Manifest) {
        let is_named = |reference: &CredentialRef| {
            let connection =
                manifest.connections.get(reference.as_str().split('/').next().unwrap_or_default());
            connection.into_iter().flat_map(Connection::references).any(|named| named == reference)
        };
        self.opened.lock().retain(|reference, _| is_named(reference));
        self.recent_keys.lock().clear();
        self.tokens.stored.lock().retain(|reference, _| is_named(reference));
    }
}

/// The secrets that `connection` runs with, and the retired ones whose time is not up.
pub(crate) fn kept_references(connection: &Connection) -> impl Iterator<Item = &CredentialRef> {
    connection
        .references()
        .chain(connection.retired.iter().filter(|it| !has_expired(it)).map(|it| &it.reference))
}

pub(crate) fn has_expired(retired: &RetiredSecret) -> bool {
    retired.expires_at <= Timestamp::now().as_second()
}

/// Where the login of `tool` that waits for its browser is kept.
pub(crate) fn waiting_login(tool: &ToolId) -> Result<CredentialRef> {
    format!("{tool}/waiting").parse()
}

/// A reference that nothing has used.
pub(crate) fn new_reference(tool: &ToolId) -> Result<CredentialRef> {
    format!("{tool}/{}", random_hex()?).parse()
}

/// Sixteen random hex digits that nobody can guess.
pub(crate) fn random_hex() -> Result<String> {
    Ok(format!("{:016x}", u64::from_le_bytes(random_bytes()?)))
}

pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let failed = |error| Error::new(ErrorCode::Io, format!("the system gave no random number: {error}"));
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(failed)
}

pub(crate) fn encode_values(values: &Values, destination: Digest) -> Result<SecretString> {
    let values = values.iter().map(|(name, value)| (name.clone(), value.expose_secret())).collect();
    encode(&Bundle { destination, values })
}

fn open(stored: &SecretString, tool: &ToolId) -> Result<Bundle<SecretString>> {
    let Bundle::<String> { destination, values } = decode(stored, tool)?;
    Ok(Bundle { destination, values: values.into_iter().map(|(name, value)| (name, value.into())).collect() })
}

pub(crate) fn encode(record: &impl Serialize) -> Result<SecretString> {
    let text = serde_json::to_string(record);
    text.map(SecretString::from).map_err(|_| Error::new(ErrorCode::Vault, "the secrets cannot be encoded"))
}

pub(crate) fn decode<T: DeserializeOwned>(stored: &SecretString, tool: &ToolId) -> Result<T> {
    // The parser's own message can quote the text.
    serde_json::from_str(stored.expose_secret()).map_err(|_| {
        Error::new(ErrorCode::Vault, format!("the stored secrets of `{tool}` cannot be read"))
            .with_remedy(Remedy::Reconnect(tool.clone()))
    })
}

/// The value of the `Authorization` header. A value that names a scheme already is left as it is.
fn authorization(given: SecretString, scheme: AuthScheme) -> SecretString {
    let text = given.expose_secret();
    match scheme {
        AuthScheme::Basic if text.contains(':') => format!("Basic {}", BASE64_STANDARD.encode(text)).into(),
        _ if text.contains(' ') => given,
        AuthScheme::Basic => format!("Basic {text}").into(),
        AuthScheme::Token => format!("Token {text}").into(),
        _ => format!("Bearer {text}").into(),
    }
}

pub(crate) fn lacks(definition: &ToolDefinition, name: &SecretName) -> Error {
    let id = &definition.id;
    let hint = |step: &Remedy| match definition.source.secret_from.get(name) {
        Some(reference) => format!("set `{reference}`, or {step}"),
        None => step.to_string(),
    };
    Error::new(ErrorCode::Disconnected, format!("tool `{id}` has no value for its secret `{name}`"))
        .about(Subject::Tool(id.clone()))
        .with_remedy_in(Remedy::Connect(id.clone()), hint)
}
