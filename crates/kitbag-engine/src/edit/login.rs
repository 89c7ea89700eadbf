//! Logging a tool in with OAuth.

use std::time::Duration;

use kitbag_core::{Digest, Error, ErrorCode, GrantType, Result, Tool, ToolDefinition, ToolId};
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
const PATIENCE: Duration = Duration::from_secs(15 * 60);

/// How a login goes on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LoginStep {
    /// A person has to open this page. [`Toolbox::finish_login`] takes the URL that it leads back to.
    Browser(String),
    /// It needed nobody, and the tool is connected.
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
        let definition = tool.definition();
        let credentials =
            self.0.secrets.complete(&tool, self.0.secrets.stored(definition, &connection).await?).await?;
        let mut request = secrets::login_request(definition, &credentials)?;
        request.extra_scopes = scopes;
        request.redirect_uri = Some(redirect_uri.to_owned());
        if let Some(reference) = &connection.login {
            request.previous =
                self.0.secrets.read_login(id, reference).await.ok().map(|login| login.grant.clone());
        }
        if definition.source.mcp().is_some() {
            let unauthorized = self.discover(&tool, &credentials.into(), None).await.err();
            request.challenge = unauthorized.and_then(|error| error.challenge().cloned());
        }
        match self.0.secrets.authorizer()?.begin(request).await? {
            LoginStart::Done(grant) => self.connect_with(&tool, grant).await.map(LoginStep::Done),
            LoginStart::Browser { url, pending } => {
                let pending = pending.expose_secret().to_owned();
                let waiting = Waiting {
                    destination: definition.source.destination(),
                    began_at: Timestamp::now(),
                    pending,
                };
                self.0.secrets.put(&secrets::waiting_login(id)?, &secrets::encode(&waiting)?).await?;
                Ok(LoginStep::Browser(url))
            }
            _ => {
                Err(Error::new(ErrorCode::Usage, format!("`{id}` has a kind of login that is not supported"))
                    .with_hint("upgrade Kitbag"))
            }
        }
    }

    /// Finishes a login with the URL that the browser was redirected to, and connects the tool.
    ///
    /// A URL that is not of this login is `ErrorCode::InvalidInput`, and the login goes on waiting.
    pub async fn finish_login(&self, id: &ToolId, redirected_to: &SecretString) -> Result<Outcome> {
        let tool = self.draft().await?.user_tool(id).await?;
        let stored = self.0.secrets.waiting(id).await?;
        let Waiting { destination, began_at, pending } = secrets::decode(&stored, id)?;
        if destination != tool.definition().source.destination() {
            return Err(secrets::log_in_again(id, "began for another destination"));
        }
        if began_at.duration_until(Timestamp::now()).unsigned_abs() > PATIENCE {
            return Err(secrets::log_in_again(id, "began more than 15 minutes ago"));
        }
        let grant = self.0.secrets.authorizer()?.finish(&pending.into(), redirected_to).await?;
        self.connect_with(&tool, grant).await
    }

    async fn connect_with(&self, tool: &Tool, grant: Grant) -> Result<Outcome> {
        let mut request =
            Request::new(ToolDefinition::clone(tool.definition()), Values::new(), Connecting::Required);
        request.login = Some(grant);
        let was_waited_for = secrets::grant_type(tool.definition()) != Some(GrantType::ClientCredentials);
        self.connect_request(&request, "log in to", was_waited_for).await
    }
}
