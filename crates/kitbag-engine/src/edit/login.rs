//! Logging a tool in with OAuth.

use std::{sync::Arc, time::Duration};

use kitbag_core::{CredentialRef, Digest, Error, ErrorCode, GrantType, Result, Tool, ToolDefinition, ToolId};
use kitbag_ports::{ExposeSecret, Grant, LoginStart, SecretString, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Outcome,
    plan::{Connecting, Request},
};
use crate::{
    Toolbox,
    secrets::{self, Values},
};

/// How long a person has to finish a login.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// The next step of a login.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LoginStep {
    /// A person has to open this page. [`Toolbox::finish_login`] takes the URL that it leads back to.
    Browser(String),
    /// The login needed no person, and the tool is connected.
    Done(Outcome),
}

/// A login that waits for its browser, as it is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Waiting {
    destination: Digest,
    began_at: Timestamp,
    pending: String,
}

impl Toolbox {
    /// Starts to log a tool in. The browser will be sent back to `redirect_uri`.
    ///
    /// `scopes` are asked for on top of the usual ones and those of an earlier login, which stays in force
    /// until this one is finished.
    pub async fn begin_login(
        &self,
        id: &ToolId,
        redirect_uri: &str,
        scopes: Vec<String>,
    ) -> Result<LoginStep> {
        let draft = self.draft().await?;
        let (tool, connection) = (draft.user_tool(id).await?, draft.connection(id));
        let values = self.0.secrets.stored(tool.definition(), &connection).await?;
        let waiting = secrets::waiting_login(id)?;
        match self
            .start_login(&tool, values, connection.login.as_ref(), redirect_uri, scopes, &waiting)
            .await?
        {
            LoginStart::Done(grant) => self.connect_with(&tool, grant).await.map(LoginStep::Done),
            LoginStart::Browser { url, .. } => Ok(LoginStep::Browser(url)),
            _ => {
                Err(Error::new(ErrorCode::Usage, format!("`{id}` has a kind of login that is not supported"))
                    .with_hint("upgrade Kitbag"))
            }
        }
    }

    /// Starts a login at the issuer, with the secrets in `values`. If it needs a browser, its state is stored under `waiting`.
    pub(super) async fn start_login(
        &self,
        tool: &Arc<Tool>,
        values: Values,
        earlier: Option<&CredentialRef>,
        redirect_uri: &str,
        scopes: Vec<String>,
        waiting: &CredentialRef,
    ) -> Result<LoginStart> {
        let definition = tool.definition();
        let credentials = self.0.secrets.complete(tool, values).await?;
        let mut request = secrets::login_request(definition, &credentials)?;
        request.extra_scopes = scopes;
        request.redirect_uri = Some(redirect_uri.to_owned());
        if let Some(reference) = earlier {
            request.previous =
                self.0.secrets.read_login(tool.id(), reference).await.ok().map(|login| login.grant.clone());
        }
        if definition.source.mcp().is_some() {
            let unauthorized = self.discover(tool, &credentials.into(), None).await.err();
            request.challenge = unauthorized.and_then(|error| error.challenge().cloned());
        }
        let start = self.0.secrets.authorizer()?.begin(request).await?;
        if let LoginStart::Browser { pending, .. } = &start {
            let destination = definition.source.destination();
            let pending = pending.expose_secret().to_owned();
            let record = Waiting { destination, began_at: Timestamp::now(), pending };
            self.0.secrets.put(waiting, &secrets::encode(&record)?).await?;
        }
        Ok(start)
    }

    /// Finishes a login with the URL that the browser was redirected to, and connects the tool.
    ///
    /// A URL that does not belong to this login gives `ErrorCode::InvalidInput`, and the login stays pending.
    pub async fn finish_login(&self, id: &ToolId, redirected_to: &SecretString) -> Result<Outcome> {
        let tool = self.draft().await?.user_tool(id).await?;
        let grant = self.take_grant(&tool, &self.0.secrets.waiting(id).await?, redirected_to).await?;
        self.connect_with(&tool, grant).await
    }

    /// Exchanges the code in `redirected_to` for a grant, if it belongs to the login stored in `waiting`.
    pub(super) async fn take_grant(
        &self,
        tool: &Tool,
        waiting: &SecretString,
        redirected_to: &SecretString,
    ) -> Result<Grant> {
        let id = tool.id();
        let Waiting { destination, began_at, pending } = secrets::decode(waiting, id)?;
        if destination != tool.definition().source.destination() {
            return Err(secrets::log_in_again(id, "began for another destination"));
        }
        if began_at.duration_until(Timestamp::now()).unsigned_abs() > LOGIN_TIMEOUT {
            return Err(secrets::log_in_again(id, "began more than 15 minutes ago"));
        }
        self.0.secrets.authorizer()?.finish(&pending.into(), redirected_to).await
    }

    async fn connect_with(&self, tool: &Tool, grant: Grant) -> Result<Outcome> {
        let mut request =
            Request::new(ToolDefinition::clone(tool.definition()), Values::new(), Connecting::Required);
        request.login = Some(grant);
        let was_waited_for = secrets::grant_type(tool.definition()) != Some(GrantType::ClientCredentials);
        self.connect_request(&request, "log in to", was_waited_for).await
    }
}
