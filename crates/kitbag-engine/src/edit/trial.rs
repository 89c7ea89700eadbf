//! Tries a source with the credentials that it is about to be connected with.

use std::sync::Arc;

use kitbag_core::{Connection, Error, ErrorCode, GrantType, OAuth, Remedy, Result, Tool};
use kitbag_ports::{Discovery, Grant};

use super::plan::Request;
use crate::{
    Toolbox,
    secrets::{self, Resolved, Values},
};

/// How a source answered.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "there is one for each tool of an edit")]
pub(super) enum Trial {
    /// The source accepted the credentials, and offers this. The grant is a new login, to be stored with the connection.
    Passed(Discovery, Option<Grant>),
    /// The source wants a person to log in first.
    WantsLogin,
}

impl Toolbox {
    /// Tries the tool's source. `values` are new secrets that `connection` names, and that are not stored yet.
    pub(super) async fn try_source(
        &self,
        request: &Request,
        connection: &Connection,
        values: Option<Values>,
        is_captured: bool,
    ) -> Result<Trial> {
        let definition = &request.definition;
        let tool = Arc::new(Tool::new(definition.clone(), None)?);
        let values = match values {
            Some(values) => values,
            None => self.0.secrets.stored(definition, connection).await?,
        };
        let path = connection.search_path.as_ref();
        // Starting an MCP server tests the credentials. Reading an imported document again would not, so that is skipped.
        let discover = async |secrets: &Resolved| match is_captured && definition.source.mcp().is_none() {
            true => Ok(Discovery::default()),
            false => self.discover(&tool, secrets, path).await,
        };
        let mut credentials = self.0.secrets.complete(&tool, values.clone()).await?;
        let is_service = secrets::grant_type(definition) == Some(GrantType::ClientCredentials);
        let new_login = match (&request.login, &connection.login) {
            (None, None) if is_service => Some(self.0.secrets.service_login(definition, &credentials).await?),
            (given, _) => given.clone(),
        };
        if let Some(grant) = new_login {
            credentials.access_token = Some(grant.access_token.clone());
            let discovery = discover(&credentials.into()).await;
            let is_stored = !is_service || connection.secrets.contains(&OAuth::secret_name());
            return Ok(Trial::Passed(
                discovery.map_err(|error| secrets::with_remedy(error, &tool))?,
                is_stored.then_some(grant),
            ));
        }

        let used = self.0.secrets.resolve_with(&tool, connection, values.clone(), None).await?;
        let discovery = match discover(&used).await {
            Err(refusal) if refusal.code() == ErrorCode::Unauthorized && used.login().is_some() => {
                let renewed = self.0.secrets.resolve_with(&tool, connection, values, used.login()).await?;
                discover(&renewed).await.map_err(|error| secrets::with_remedy(error, &tool))?
            }
            Err(refusal) if refusal.code() == ErrorCode::Unauthorized => {
                return self.without_login(&tool, refusal).await;
            }
            discovery => discovery?,
        };
        Ok(Trial::Passed(discovery, None))
    }

    /// Handles a source that refuses a tool without a login. An MCP server that offers OAuth waits for the user to log
    /// in. Any other refusal is an error.
    async fn without_login(&self, tool: &Tool, refusal: Error) -> Result<Trial> {
        let source = &tool.definition().source;
        let endpoint =
            source.endpoint().filter(|endpoint| source.mcp().is_some() && !endpoint.has_own_authorization());
        if let (Some(endpoint), Some(authorizer)) = (endpoint, self.0.secrets.authorizer().ok())
            && authorizer.is_offered(endpoint, refusal.challenge()).await
        {
            return Ok(Trial::WantsLogin);
        }
        Err(match tool.secret_slots() {
            [] => refusal.with_remedy(Remedy::AddSecretHeader),
            _ => refusal.with_hint(
                "check the values of its secrets; a token in `Authorization` usually starts with `Bearer `",
            ),
        })
    }
}
