//! Works out what one tool and its connection become.

use std::sync::Arc;

use kitbag_core::{
    Connection, ConnectionStatus, Error, ErrorCode, Result, SecretKind, Source, Tool, ToolDefinition, Warning,
};
use kitbag_ports::{Discovery, ExposeSecret, Manifest};
use tokio::sync::OnceCell;

use super::{Pending, draft::Draft};
use crate::{
    Toolbox,
    secrets::{self, Values},
    supervisor::is_same_launch,
};

/// What is wanted of a tool's connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wish {
    /// A new tool connects if it can. One that its user switched off stays off.
    Keep,
    /// It connects, after its source has been tried, or the edit fails.
    Connect,
}

/// One tool of an edit. It outlives a lost race, so that planning again starts no server again.
pub(super) struct Request {
    pub(super) definition: ToolDefinition,
    pub(super) given: Values,
    pub(super) wish: Wish,
    pub(super) discovery: OnceCell<Result<Discovery>>,
}

impl Request {
    pub(super) fn new(definition: ToolDefinition, given: Values, wish: Wish) -> Self {
        Self { definition, given, wish, discovery: OnceCell::new() }
    }

    /// Stores the tool as disconnected, to be tried again, since its source could not be reached.
    pub(super) fn fall_back(&self, base: &Manifest) -> Result<Plan> {
        let mut connection = base.connections.get(&self.definition.id).cloned().unwrap_or_default();
        await_connection(&mut connection);
        let tool = Arc::new(Tool::new(self.definition.clone(), None)?);
        Ok(Plan { tool, connection, values: None, warnings: Vec::new(), pending: None })
    }
}

pub(super) struct Plan {
    tool: Arc<Tool>,
    connection: Connection,
    /// New values, for the reference that `connection` names.
    values: Option<Values>,
    warnings: Vec<Warning>,
    pending: Option<Pending>,
}

impl Plan {
    pub(super) async fn add_to(self, draft: &mut Draft<'_>) -> Result<()> {
        if let (Some(values), Some(reference)) = (self.values, &self.connection.credential) {
            draft.put_secrets(reference.clone(), self.tool.definition().source.destination(), values);
        }
        draft.put_connection(self.tool.id(), self.connection);
        draft.outcome.warnings.extend(self.warnings);
        draft.outcome.pending.extend(self.pending);
        draft.put_tool(self.tool).await
    }
}

impl Toolbox {
    pub(super) async fn plan(&self, base: &Manifest, request: &Request) -> Result<Plan> {
        let Request { definition, given, wish, .. } = request;
        let id = &definition.id;
        let before = self.0.state.tool(base, id).await?;
        let previous = base.connections.get(id).filter(|_| before.is_some());
        let mut connection = previous.cloned().unwrap_or_default();
        connection.generation = base.connections.get(id).map_or(0, |connection| connection.generation);

        let values = self.bind_secrets(definition, given, &mut connection).await?;
        let missing = self.0.secrets.missing(definition, &connection).await?;
        let same = before.filter(|before| is_same_reach(&before.definition().source, &definition.source));
        let may_connect = *wish == Wish::Connect
            || connection.status == ConnectionStatus::Connected
            || connection.incomplete;
        if may_connect && (missing.is_empty() || *wish == Wish::Connect) {
            (connection.status, connection.incomplete) = (ConnectionStatus::Connected, false);
        } else if may_connect {
            // That this process lacks a `secretFrom` variable is no reason to cut off those that have it.
            let is_local = missing.iter().all(|slot| definition.source.secret_from.contains_key(&slot.name));
            if !is_local || same.as_ref().is_none_or(|before| before.awaits_capture()) {
                await_connection(&mut connection);
            }
        }

        let mut capture = same.as_ref().and_then(|before| before.capture().cloned());
        let mut warnings = Vec::new();
        let is_untried = same.as_ref().is_none_or(|before| before.awaits_capture());
        if connection.status == ConnectionStatus::Connected && (is_untried || *wish == Wish::Connect) {
            if definition.source.process().is_some() {
                connection.search_path =
                    merge_paths(self.0.search_path.as_deref(), connection.search_path.as_deref());
            }
            let discovery = request.discovery.get_or_init(|| async {
                let stored = match &values {
                    Some(values) => values.clone(),
                    None => self.0.secrets.stored(definition, &connection).await?,
                };
                let tool = Arc::new(Tool::new(definition.clone(), None)?);
                let credentials = self.0.secrets.complete(&tool, stored).await?.into();
                self.discover(&tool, &credentials, connection.search_path.as_ref()).await
            });
            let discovery = discovery.await.clone()?;
            // What a source has added since its capture widens no grant just because it was connected again.
            if capture.is_none() {
                (capture, warnings) = (discovery.capture.map(Arc::new), discovery.warnings);
            }
        }

        let is_relaunched =
            same.is_none_or(|before| !is_same_launch(&before.definition().source, &definition.source));
        if is_relaunched
            || previous.is_none_or(|previous| {
                previous.status != connection.status || previous.credential != connection.credential
            })
        {
            connection.generation += 1;
        }
        let pending = (connection.status == ConnectionStatus::Disconnected)
            .then(|| Pending { tool: id.clone(), missing });
        Ok(Plan {
            tool: Arc::new(Tool::new(definition.clone(), capture)?),
            connection,
            values,
            warnings,
            pending,
        })
    }

    /// Makes `connection` name only secrets that are meant for `definition`. If the stored values have to
    /// be replaced, it gives the new ones.
    async fn bind_secrets(
        &self,
        definition: &ToolDefinition,
        given: &Values,
        connection: &mut Connection,
    ) -> Result<Option<Values>> {
        check_values(definition, given)?;
        let destination = definition.source.destination();
        if connection.destination.as_ref() != Some(&destination) {
            forget_secrets(connection);
        }
        let slots = definition.secret_slots();
        let is_needed = |name: &_| slots.iter().any(|slot| slot.name == *name);
        if given.is_empty() && connection.secrets.iter().all(is_needed) {
            return Ok(None);
        }
        let mut values = Values::new();
        if connection.secrets.iter().any(|name| is_needed(name) && !given.contains_key(name)) {
            values = self.0.secrets.stored(definition, connection).await?;
        }
        values.retain(|name, _| is_needed(name));
        values.extend(given.clone());
        forget_secrets(connection);
        if values.is_empty() {
            return Ok(None);
        }
        connection.secrets = values.keys().cloned().collect();
        connection.credential = Some(secrets::new_reference(&definition.id)?);
        connection.destination = Some(destination);
        Ok(Some(values))
    }
}

fn check_values(definition: &ToolDefinition, given: &Values) -> Result<()> {
    let slots = definition.secret_slots();
    for (name, value) in given {
        let value = value.expose_secret();
        let (fault, hint) = match slots.iter().find(|slot| slot.name == *name) {
            None => (
                "is not one that the tool declares",
                "list it in `secretEnv`, `secretHeaders` or `secretQuery`",
            ),
            Some(_) if value.is_empty() => ("is empty", "give its value"),
            Some(_) if value.contains('\0') => ("holds a NUL character", "give it as text"),
            Some(slot) if slot.kind == SecretKind::Header && value.contains(char::is_control) => {
                ("holds a control character, which a header cannot", "give it on one line")
            }
            Some(_) => continue,
        };
        let message = format!("the secret `{name}` of `{}` {fault}", definition.id);
        return Err(Error::new(ErrorCode::InvalidInput, message).with_hint(hint));
    }
    Ok(())
}

/// Whether a capture of one source stands for the other.
pub(super) fn is_same_reach(one: &Source, other: &Source) -> bool {
    match (one.mcp(), other.mcp()) {
        (Some(one), Some(other)) => one.transport == other.transport,
        _ => one.kind == other.kind,
    }
}

pub(super) fn forget_secrets(connection: &mut Connection) {
    (connection.credential, connection.destination) = (None, None);
    connection.secrets.clear();
}

pub(super) fn disconnect(connection: &mut Connection) {
    forget_secrets(connection);
    (connection.status, connection.incomplete) = (ConnectionStatus::Disconnected, false);
}

fn await_connection(connection: &mut Connection) {
    (connection.status, connection.incomplete) = (ConnectionStatus::Disconnected, true);
}

/// The live `PATH`, then what only the remembered one has: connecting again from a desktop app must not
/// forget what the shell knew.
fn merge_paths(live: Option<&str>, remembered: Option<&str>) -> Option<String> {
    let mut seen = std::collections::HashSet::new();
    let folders = live.into_iter().chain(remembered).flat_map(std::env::split_paths);
    let merged =
        std::env::join_paths(folders.filter(|folder| folder.is_absolute() && seen.insert(folder.clone())));
    merged.ok()?.into_string().ok().filter(|merged| !merged.is_empty())
}
