//! The access token of a tool's login: reading it, and refreshing it once across all processes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use kitbag_core::{
    Connection, CredentialRef, Digest, Error, ErrorCode, GrantType, OAuth, Remedy, Result, Subject,
    ToolDefinition, ToolId,
};
use kitbag_ports::{
    Authorizer, Credentials, ExposeSecret, Grant, LoggerExt, LoginRequest, LoginStart, SecretString,
    SecretVersion, Timestamp, fields,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Secrets, decode, encode};

/// A token is refreshed this long before it expires.
const MARGIN: Duration = Duration::from_secs(30);

/// A login as it is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    destination: Digest,
    access_token: String,
    expires_at: Option<Timestamp>,
    scopes: Vec<String>,
    renewal: String,
    /// Whether the issuer refused to refresh the login. It is then kept for its scopes and its client, and never sent again.
    #[serde(default)]
    rejected: bool,
}

/// A login as it was read.
pub(crate) struct Login {
    pub(crate) grant: Grant,
    destination: Digest,
    version: SecretVersion,
    pub(crate) rejected: bool,
}

impl Login {
    fn expires_within(&self, margin: Duration) -> bool {
        self.grant.expires_at.is_some_and(|expiry| {
            Timestamp::now().duration_until(expiry).as_secs_f64() <= margin.as_secs_f64()
        })
    }
}

#[derive(Default)]
pub(crate) struct Tokens {
    pub(super) stored: Mutex<HashMap<CredentialRef, Arc<Login>>>,
    /// The logins of services whose secret comes from `secretFrom`. A pipeline has no vault to keep them in.
    unstored: tokio::sync::Mutex<HashMap<(ToolId, u64), Arc<Login>>>,
}

pub(crate) fn encode_login(grant: &Grant, destination: Digest, rejected: bool) -> Result<SecretString> {
    encode(&Record {
        destination,
        access_token: grant.access_token.expose_secret().to_owned(),
        expires_at: grant.expires_at,
        scopes: grant.scopes.clone(),
        renewal: grant.renewal.expose_secret().to_owned(),
        rejected,
    })
}

pub(crate) fn log_in_again(tool: &ToolId, why: &str) -> Error {
    Error::new(ErrorCode::Disconnected, format!("the login of `{tool}` {why}"))
        .about(Subject::Tool(tool.clone()))
        .with_remedy(Remedy::LogIn { tool: tool.clone(), scopes: Vec::new() })
}

pub(crate) fn grant_type(definition: &ToolDefinition) -> Option<GrantType> {
    Some(definition.source.endpoint()?.oauth.as_ref()?.grant)
}

pub(crate) fn login_request(definition: &ToolDefinition, credentials: &Credentials) -> Result<LoginRequest> {
    let id = &definition.id;
    let refusal = |why: &str| Error::new(ErrorCode::Usage, format!("tool `{id}` {why}"));
    let endpoint = definition.source.endpoint().ok_or_else(|| {
        refusal("runs a program, so it has no login").with_remedy(Remedy::GiveSecrets(id.clone()))
    })?;
    if endpoint.has_own_authorization() {
        return Err(refusal("sends an `Authorization` header of its own")
            .with_hint("remove that header to log in instead"));
    }
    let mut request = LoginRequest::new(endpoint.clone());
    request.client_secret = credentials.secrets.get(&OAuth::secret_name()).cloned();
    Ok(request)
}

impl Secrets {
    pub(crate) fn authorizer(&self) -> Result<&Arc<dyn Authorizer>> {
        self.authorizer.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, "this toolbox cannot log in with OAuth")
                .with_hint("build it with an authorizer")
        })
    }

    /// The login that a call runs with, refreshed if it is due or is the one that was `refused`.
    pub(super) async fn login(
        self: &Arc<Self>,
        definition: &ToolDefinition,
        connection: &Connection,
        credentials: &Credentials,
        refused: Option<&Login>,
    ) -> Result<Option<Arc<Login>>> {
        let id = &definition.id;
        let destination = definition.source.destination();
        let is_stale = |login: &Login| {
            login.expires_within(MARGIN) || refused.is_some_and(|refused| refused.version == login.version)
        };
        let Some(reference) = &connection.login else {
            return match grant_type(definition) {
                None => Ok(None),
                Some(_) if definition.needs_no_own_account() => Ok(None),
                Some(GrantType::ClientCredentials) => {
                    let mut logins = self.tokens.unstored.lock().await;
                    let key = (id.clone(), connection.generation);
                    let known = logins.get(&key).filter(|login| login.destination == destination);
                    if let Some(login) = known.filter(|login| !is_stale(login)) {
                        return Ok(Some(login.clone()));
                    }
                    let version = SecretVersion(known.map_or(0, |login| login.version.0 + 1));
                    let grant = self.service_login(definition, credentials).await?;
                    let login = Arc::new(Login { grant, destination, version, rejected: false });
                    logins.retain(|(tool, _), _| tool != id);
                    logins.insert(key, login.clone());
                    Ok(Some(login))
                }
                Some(_) => Err(log_in_again(id, "is missing")),
            };
        };

        let known = self.tokens.stored.lock().get(reference).cloned();
        let login = match known {
            Some(login) => login,
            None => self.read_login(id, reference).await?,
        };
        if login.destination != destination {
            return Err(log_in_again(id, "is for another destination"));
        }
        if !login.rejected && !is_stale(&login) {
            return Ok(Some(login));
        }
        let public_only = definition.source.endpoint().is_some_and(|endpoint| endpoint.public_only);
        // This runs in a task of its own, so that a cancelled caller cannot lose a token that the issuer has just rotated.
        let secrets = self.clone();
        let tool = id.clone();
        let reference = reference.clone();
        let seen = login.clone();
        let refreshing = self
            .unfinished
            .run_to_end(async move { secrets.refresh_login(&tool, &reference, &seen, public_only).await });
        match refreshing.await {
            Err(error)
                if error.code() == ErrorCode::NotSent
                    && refused.is_none()
                    && !login.expires_within(Duration::ZERO) =>
            {
                self.logger.warn(
                    "a token could not be refreshed, and is still good",
                    fields![error = error.to_string()],
                );
                Ok(Some(login))
            }
            refreshed => refreshed.map(Some),
        }
    }

    /// Logs in with the client credentials grant, which needs no person.
    pub(crate) async fn service_login(
        &self,
        definition: &ToolDefinition,
        credentials: &Credentials,
    ) -> Result<Grant> {
        match self.authorizer()?.begin(login_request(definition, credentials)?).await? {
            LoginStart::Done(grant) => Ok(grant),
            _ => Err(log_in_again(&definition.id, "needs a browser")),
        }
    }

    /// Reads a login from the vault. It fails with `ErrorCode::Conflict` if a disconnect or a newer login has deleted it.
    pub(crate) async fn read_login(&self, tool: &ToolId, reference: &CredentialRef) -> Result<Arc<Login>> {
        let stored = self.store()?.get(&self.owner, reference).await?;
        let stored = stored.ok_or_else(|| log_in_again(tool, "is gone").with_code(ErrorCode::Conflict))?;
        let Record { destination, access_token, expires_at, scopes, renewal, rejected } =
            decode(&stored.secret, tool)?;
        let grant = Grant::new(access_token.into(), expires_at, scopes, renewal.into());
        let login = Arc::new(Login { grant, destination, version: stored.version, rejected });
        self.tokens.stored.lock().insert(reference.clone(), login.clone());
        Ok(login)
    }

    async fn refresh_login(
        &self,
        tool: &ToolId,
        reference: &CredentialRef,
        seen: &Login,
        public_only: bool,
    ) -> Result<Arc<Login>> {
        let _lock = self.store()?.lock(&self.owner, reference).await?;
        let login = self.read_login(tool, reference).await?;
        if login.rejected {
            return Err(log_in_again(tool, "has expired"));
        }
        if login.version != seen.version && !login.expires_within(Duration::ZERO) {
            // Someone else has refreshed it.
            return Ok(login);
        }
        let mut current = login.grant.clone();
        current.public_only = public_only;
        let (grant, refusal) = match self.authorizer()?.refresh(&current).await {
            Ok(grant) => (grant, None),
            Err(error) if error.code() == ErrorCode::Unauthorized => (login.grant.clone(), Some(error)),
            Err(error) => {
                let error = error
                    .with_code(ErrorCode::NotSent)
                    .context(format!("the login of `{tool}` could not be refreshed"));
                let log_in = Remedy::LogIn { tool: tool.clone(), scopes: Vec::new() };
                return Err(error.with_remedy_in(log_in, |step| {
                    format!("try again in a moment; the login is kept. If this goes on, {step}")
                }));
            }
        };
        // The swap fails if the reference was deleted meanwhile, so a disconnect or a new login wins.
        let record = encode_login(&grant, login.destination.clone(), refusal.is_some())?;
        self.store()?.compare_and_swap(&self.owner, reference, Some(login.version), &record).await?;
        self.logger
            .debug("asked to refresh a login", fields![tool = tool.as_str(), refused = refusal.is_some()]);
        let login = self.read_login(tool, reference).await?;
        match refusal {
            Some(refusal) => Err(log_in_again(tool, &format!("has expired: {refusal}"))),
            None => Ok(login),
        }
    }
}
