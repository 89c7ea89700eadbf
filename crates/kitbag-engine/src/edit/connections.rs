//! The transitions of one tool: connect, disconnect, disable, enable, restart and remove.

use kitbag_core::{
    Connection, ConnectionStatus, Error, ErrorCode, Result, Selector, ToolDefinition, ToolId, Warning,
};
use kitbag_ports::{Credentials, ExposeSecret};

use super::{
    Outcome, binding,
    plan::{Connecting, Request},
};
use crate::{Toolbox, secrets::tool_of};

impl Toolbox {
    /// Connects a tool, with the secrets in `given` and those that it holds. Its source is tried first,
    /// and if that fails, nothing changes. A tool that has been captured keeps its capture.
    pub async fn connect(&self, id: &ToolId, given: Credentials) -> Result<Outcome> {
        self.connect_as(id, given, "connect").await
    }

    /// Connects a tool, unless its stored definition is no longer `definition`.
    pub(crate) async fn connect_defined(
        &self,
        definition: ToolDefinition,
        given: Credentials,
    ) -> Result<Outcome> {
        self.connect_request(&Request::new(definition, given.secrets, Connecting::Required), "connect", false)
            .await
    }

    async fn connect_as(&self, id: &ToolId, given: Credentials, verb: &str) -> Result<Outcome> {
        // The secrets were given for the definition as it is now, so connecting fails if that is edited meanwhile.
        let definition = ToolDefinition::clone(self.draft().await?.user_tool(id).await?.definition());
        let request = Request::new(definition, given.secrets, Connecting::Required);
        self.connect_request(&request, verb, false).await
    }

    pub(super) async fn connect_request(
        &self,
        request: &Request,
        verb: &str,
        finishes_login: bool,
    ) -> Result<Outcome> {
        let id = &request.definition.id;
        loop {
            let mut draft = self.draft().await?;
            if **draft.user_tool(id).await?.definition() != request.definition {
                let message = format!("tool `{id}` was edited while it was being connected");
                return Err(Error::new(ErrorCode::Conflict, message).with_hint("try again"));
            }
            draft.finishes_login = finishes_login.then(|| id.clone());
            self.plan(&draft.base, request).await?.add_to(&mut draft).await?;
            if let Some(outcome) = draft.commit(format!("{verb} {id}")).await? {
                return Ok(outcome);
            }
        }
    }

    /// Whether the tool holds another value for any of the secrets in `given`.
    #[doc(hidden)]
    pub async fn holds_other_secrets(&self, id: &ToolId, given: &Credentials) -> Result<bool> {
        if given.secrets.is_empty() {
            return Ok(false);
        }
        let draft = self.draft().await?;
        let tool = draft.user_tool(id).await?;
        let held = self.0.secrets.stored(tool.definition(), &draft.connection(id)).await?;
        Ok(given.secrets.iter().any(|(name, value)| {
            held.get(name).is_some_and(|held| held.expose_secret() != value.expose_secret())
        }))
    }

    /// Drops a tool's secrets and stops its servers. Its definition and its schemas stay.
    pub async fn disconnect(&self, id: &ToolId) -> Result<Outcome> {
        self.transition(id, "disconnect", |connection| {
            binding::disconnect(connection);
            Ok(())
        })
        .await
    }

    /// Switches a tool off, keeping its secrets.
    pub async fn disable(&self, id: &ToolId) -> Result<Outcome> {
        self.transition(id, "disable", |connection| {
            if connection.status == ConnectionStatus::Connected || connection.incomplete {
                (connection.status, connection.incomplete) = (ConnectionStatus::Disabled, false);
            }
            Ok(())
        })
        .await
    }

    /// Switches a disabled tool on. A disconnected one has to be [connected](Self::connect).
    pub async fn enable(&self, id: &ToolId) -> Result<Outcome> {
        let report = self.tool(id).await?;
        if report.status == ConnectionStatus::Disabled
            && (report.tool.awaits_capture() || report.missing.iter().any(|slot| !slot.optional))
        {
            return self.connect_as(id, Credentials::default(), "enable").await;
        }
        self.transition(id, "enable", |connection| {
            if connection.status == ConnectionStatus::Disabled {
                connection.status = ConnectionStatus::Connected;
                (connection.generation, connection.reason) = (connection.generation + 1, None);
            }
            connection.status.admit(id)
        })
        .await
    }

    /// Makes every process replace its running servers of a tool. Calls in flight finish on the old servers.
    pub async fn restart(&self, id: &ToolId) -> Result<Outcome> {
        self.transition(id, "restart", |connection| {
            connection.generation += 1;
            connection.status.admit(id)
        })
        .await
    }

    /// Deletes a tool, with its secrets and the stored results and approvals of its calls. Loadouts that name it stay
    /// as they are.
    ///
    /// It also deletes the retired secrets of a tool that a rollback has taken out.
    pub async fn remove(&self, id: &ToolId) -> Result<Outcome> {
        loop {
            let mut draft = self.draft().await?;
            let left = draft.connection(id);
            if left.retired.is_empty() && left.accounts.is_none() {
                draft.user_tool(id).await?;
            }
            draft.remove_tool(id);
            let names_it = |entry: &Selector| tool_of(entry.as_str()) == id.as_str();
            for (name, _) in
                draft.base.loadouts.iter().filter(|(_, loadout)| loadout.tool_ids.iter().any(names_it))
            {
                let warning =
                    format!("loadout `{name}` still names `{id}`, and will grant a new tool of that id");
                draft.outcome.warnings.push(Warning::new(warning));
            }
            if let Some(outcome) = draft.commit(format!("remove {id}")).await? {
                return Ok(outcome);
            }
        }
    }

    async fn transition(
        &self,
        id: &ToolId,
        verb: &str,
        change: impl Fn(&mut Connection) -> Result<()>,
    ) -> Result<Outcome> {
        loop {
            let mut draft = self.draft().await?;
            draft.user_tool(id).await?;
            let mut connection = draft.connection(id);
            change(&mut connection)?;
            if connection.status == ConnectionStatus::Disconnected {
                draft.drop_stale_secrets(id);
            }
            draft.put_connection(id, connection);
            if let Some(outcome) = draft.commit(format!("{verb} {id}")).await? {
                return Ok(outcome);
            }
        }
    }
}
