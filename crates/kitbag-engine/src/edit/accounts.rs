//! Connecting and disconnecting a person's own account. Neither makes a revision.

use std::sync::Arc;

use kitbag_core::{Connection, Error, ErrorCode, PersonId, Result, Tool};
use kitbag_ports::{Credentials, LoginStart, SecretString};

use super::plan::check_values;
use crate::{
    Toolbox,
    secrets::{self, AccountKey, AccountPart, find_account},
};

impl Toolbox {
    async fn account_key(&self, tool: &Tool, person: &PersonId) -> Result<(AccountKey, Connection)> {
        let connection = self.0.state.admit(&*self.manifest().await?, tool.id())?.clone();
        let key = AccountKey::of(&connection, person).ok_or_else(|| {
            Error::new(ErrorCode::Conflict, format!("tool `{}` has just been edited", tool.id()))
                .with_hint("try again")
        })?;
        Ok((key, connection))
    }

    pub(crate) async fn has_account(&self, tool: &Tool, person: &PersonId) -> Result<bool> {
        let account =
            find_account(&self.0.records, &self.account_key(tool, person).await?.0, tool.definition())
                .await?;
        let Some(account) = account.filter(|it| it.is_enough_for(tool.definition())) else {
            return Ok(false);
        };
        match &account.login {
            Some(login) => Ok(self.0.secrets.read_login(tool.id(), login).await.is_ok_and(|it| !it.rejected)),
            None => Ok(true),
        }
    }

    /// Stores the secrets of a person's account. An MCP server is tried with them first, and if it refuses them,
    /// nothing changes.
    pub(crate) async fn give_account_secrets(
        &self,
        tool: &Arc<Tool>,
        person: &PersonId,
        given: Credentials,
    ) -> Result<()> {
        let (definition, values) = (tool.definition(), given.secrets);
        let slots = definition.account_slots();
        let (key, connection) = self.account_key(tool, person).await?;
        check_values(&definition.id, &slots, &values)?;
        if let Some(slot) =
            slots.iter().find(|slot| values.is_empty() || !(slot.optional || values.contains_key(&slot.name)))
        {
            let message = format!("the secret `{}` of `{}` was not given", slot.name, definition.id);
            return Err(Error::new(ErrorCode::InvalidInput, message).with_hint("give its value"));
        }
        if definition.source.mcp().is_some() && !definition.account_needs_login() {
            let credentials = self.0.secrets.complete(tool, values.clone()).await?;
            let tried = self.discover(tool, &credentials.into(), connection.search_path.as_ref()).await;
            tried.map_err(|error| error.with_hint("check the value, and give it again"))?;
        }
        let secret = secrets::encode_values(&values, definition.source.destination())?;
        let part = AccountPart::Values(values.into_keys().collect(), secret);
        self.0.secrets.put_account(&self.0.records, &key, definition, part).await
    }

    pub(crate) async fn begin_account_login(
        &self,
        tool: &Arc<Tool>,
        person: &PersonId,
        redirect_uri: &str,
    ) -> Result<String> {
        let definition = tool.definition();
        let (key, connection) = self.account_key(tool, person).await?;
        let unsupported = || {
            Error::new(ErrorCode::Usage, format!("`{}` has no login for people", definition.id))
                .with_hint("give its secrets instead")
        };
        if !definition.account_needs_login() {
            return Err(unsupported());
        }
        let account = find_account(&self.0.records, &key, definition).await?;
        let values = self.0.secrets.account_values(definition, &connection, account.as_ref()).await?;
        let earlier = account.and_then(|it| it.login);
        match self
            .start_login(tool, values, earlier.as_ref(), redirect_uri, Vec::new(), &key.waiting_login()?)
            .await?
        {
            LoginStart::Browser { url, .. } => Ok(url),
            _ => Err(unsupported()),
        }
    }

    pub(crate) async fn finish_account_login(
        &self,
        tool: &Tool,
        person: &PersonId,
        redirected_to: &SecretString,
    ) -> Result<()> {
        let definition = tool.definition();
        let (key, _) = self.account_key(tool, person).await?;
        let again = "connect the account again";
        let waiting = self.0.secrets.read(&key.waiting_login()?).await?.ok_or_else(|| {
            Error::new(ErrorCode::Forbidden, format!("you have not begun a login to `{}`", definition.id))
                .with_hint(again)
        })?;
        let grant =
            self.take_grant(tool, &waiting, redirected_to).await.map_err(|error| error.with_hint(again))?;
        let login = secrets::encode_login(&grant, definition.source.destination(), false)?;
        self.0.secrets.put_account(&self.0.records, &key, definition, AccountPart::Login(login)).await
    }

    pub(crate) async fn delete_account(&self, tool: &Tool, person: &PersonId) -> Result<()> {
        self.0.secrets.delete_account(&self.0.records, &self.account_key(tool, person).await?.0).await
    }

    pub(crate) async fn delete_accounts_of(&self, person: &PersonId) -> Result<()> {
        for key in self.manifest().await?.connections.values().filter_map(|it| AccountKey::of(it, person)) {
            self.0.secrets.delete_account(&self.0.records, &key).await?;
        }
        Ok(())
    }
}
