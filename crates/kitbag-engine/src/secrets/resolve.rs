//! The credentials of one call, and the one retry after a source refuses them.

use std::sync::{Arc, LazyLock};

use kitbag_core::{Connection, Error, ErrorCode, Remedy, Result, Tool};
use kitbag_ports::{Credentials, ExposeSecret};

use super::{Redactor, Secrets, UsedAccount, Values, tokens::Login};

/// The credentials of one call, and what keeps them out of its outcome.
#[derive(Default)]
pub(crate) struct Resolved {
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) redactor: Redactor,
    login: Option<Arc<Login>>,
    /// The account that they came from, if they are a person's own.
    pub(crate) account: Option<UsedAccount>,
}

impl From<Credentials> for Resolved {
    fn from(credentials: Credentials) -> Self {
        Self {
            redactor: Redactor::new(&credentials),
            credentials: Arc::new(credentials),
            login: None,
            account: None,
        }
    }
}

impl Secrets {
    /// The credentials that a call of `tool` runs with, with its token refreshed if that is due.
    pub(crate) async fn credentials(
        self: &Arc<Self>,
        tool: &Tool,
        connection: &Connection,
    ) -> Result<Arc<Resolved>> {
        static NONE: LazyLock<Arc<Resolved>> = LazyLock::new(Arc::default);
        let has_login = connection.login.is_some() || super::grant_type(tool.definition()).is_some();
        if tool.secret_slots().is_empty() && !has_login {
            return Ok(NONE.clone());
        }
        self.resolve(tool, connection, None).await
    }

    /// New credentials after the source answered `used` with `refusal`, or the error to give up with.
    pub(crate) async fn renewed(
        self: &Arc<Self>,
        tool: &Tool,
        connection: &Connection,
        used: &Resolved,
        refusal: Error,
    ) -> Result<Arc<Resolved>> {
        let is_about_scope = refusal.challenge().is_some_and(|challenge| challenge.wants_more_scope());
        match &used.login {
            Some(login) if !is_about_scope => self.resolve(tool, connection, Some(login)).await,
            _ => Err(with_remedy(used.redactor.error(refusal), tool)),
        }
    }

    async fn resolve(
        self: &Arc<Self>,
        tool: &Tool,
        connection: &Connection,
        refused: Option<&Login>,
    ) -> Result<Arc<Resolved>> {
        let attempt = async |connection: &Connection, refused: Option<&Login>| {
            let stored = self.stored(tool.definition(), connection).await?;
            self.resolve_with(tool, connection, stored, refused).await.map(Arc::new)
        };
        let first = attempt(connection, refused).await;
        if !first
            .as_ref()
            .is_err_and(|error| matches!(error.code(), ErrorCode::Conflict | ErrorCode::Disconnected))
        {
            return first;
        }
        // Another process may have replaced the secrets since this call was admitted.
        let newest = self.state.refresh().await?;
        let now = self.state.admit(&newest, tool.id())?;
        let second = if now == connection { first } else { attempt(now, None).await };
        second.map_err(|error| {
            if error.code() == ErrorCode::Conflict { error.with_code(ErrorCode::Disconnected) } else { error }
        })
    }

    /// Builds the credentials from `values`, which need not have been stored yet. The login is refreshed if it is due
    /// or was `refused`.
    pub(crate) async fn resolve_with(
        self: &Arc<Self>,
        tool: &Tool,
        connection: &Connection,
        values: Values,
        refused: Option<&Login>,
    ) -> Result<Resolved> {
        let mut credentials = self.complete(tool, values).await?;
        let login = self.login(tool.definition(), connection, &credentials, refused).await?;
        credentials.access_token = login.as_ref().map(|login| login.grant.access_token.clone());
        Ok(Resolved { login, ..credentials.into() })
    }
}

impl Resolved {
    pub(crate) fn has_the_token_of(&self, other: &Self) -> bool {
        let [own, other] =
            [self, other].map(|it| it.credentials.access_token.as_ref().map(ExposeSecret::expose_secret));
        own == other
    }

    pub(crate) fn login(&self) -> Option<&Login> {
        self.login.as_deref()
    }
}

/// Adds to an `Unauthorized` error the step that gives the source the credentials that it wants.
pub(crate) fn with_remedy(error: Error, tool: &Tool) -> Error {
    let (id, Some(endpoint)) = (tool.id(), tool.definition().source.endpoint()) else { return error };
    if error.code() != ErrorCode::Unauthorized {
        return error;
    }
    // The scopes come from the source, and the hint is made to be pasted into a shell, so only plain ones are kept.
    let is_plain = |scope: &&String| scope.chars().all(|c| c.is_ascii_alphanumeric() || ":/._-".contains(c));
    let scopes = error.challenge().into_iter().flat_map(|challenge| &challenge.scopes).filter(is_plain);
    let scopes = scopes.cloned().collect();
    let has_secrets = !tool.secret_slots().is_empty();
    match (&endpoint.oauth, has_secrets || endpoint.has_own_authorization()) {
        (None, true) => error.with_remedy(Remedy::ReplaceSecrets(id.clone())),
        (None, false) if tool.definition().source.mcp().is_none() => {
            error.with_hint("list the header that it wants in `secretHeaders`")
        }
        _ => error.with_remedy(Remedy::LogIn { tool: id.clone(), scopes }),
    }
}
