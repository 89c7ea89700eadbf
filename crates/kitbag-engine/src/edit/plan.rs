//! Works out what one tool and its connection become.

use std::sync::Arc;

use kitbag_core::{
    Capture, Connection, ConnectionStatus, CredentialRef, Drift, Error, ErrorCode, GrantType, Remedy, Result,
    SecretKind, SecretSlot, SourceKind, Tool, ToolDefinition, ToolId, Warning,
};
use kitbag_ports::{Discovery, ExposeSecret, Grant, Manifest, SecretString};
use tokio::sync::OnceCell;

use super::{PendingTool, binding::Bound, draft::Draft, trial::Trial};
use crate::{
    Toolbox,
    secrets::{self, Values},
    supervisor::is_same_launch,
};

/// Whether an edit connects its tool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Connecting {
    /// A new tool connects if it can. One that its user switched off stays off.
    IfPossible,
    /// The tool's source is tried and the tool is connected, or else the edit fails.
    Required,
    /// The tool is stored as disabled, with its secrets, and its source is not contacted.
    Never,
}

/// One tool of an edit. It remembers how its source answered, so that no server is started again when another
/// edit commits first and this one is planned again.
pub(super) struct Request {
    pub(super) definition: ToolDefinition,
    pub(super) given: Values,
    pub(super) connecting: Connecting,
    /// Whether to read an imported document again, in order to warn if it has changed. An edit that has to connect the
    /// tool always does.
    pub(super) compares: bool,
    /// A login that has just been made.
    pub(super) login: Option<Grant>,
    /// A capture that replaces the stored one. With it, the source is not contacted.
    pub(super) capture: Option<Arc<Capture>>,
    /// Why the tool is to be disabled.
    pub(super) reason: Option<String>,
    pub(super) trial: OnceCell<Result<Trial>>,
}

impl Request {
    pub(super) fn new(definition: ToolDefinition, given: Values, connecting: Connecting) -> Self {
        Self {
            definition,
            given,
            connecting,
            compares: false,
            login: None,
            capture: None,
            reason: None,
            trial: OnceCell::new(),
        }
    }
}

pub(super) struct Plan {
    tool: Arc<Tool>,
    connection: Connection,
    /// The secrets that `connection` names and that are not stored yet.
    new_secrets: Vec<(CredentialRef, SecretString)>,
    /// The warning that the edit retires secrets, if it does.
    pub(super) set_aside: Option<Warning>,
    /// Whether the source was seen to differ from the capture that the tool keeps.
    pub(super) is_stale: bool,
    warnings: Vec<Warning>,
    pending: Option<PendingTool>,
}

impl Plan {
    pub(super) async fn add_to(self, draft: &mut Draft<'_>) -> Result<()> {
        self.new_secrets.into_iter().for_each(|(reference, secret)| draft.put_secret(reference, secret));
        draft.put_connection(self.tool.id(), self.connection);
        draft.outcome.warnings.extend(self.set_aside.into_iter().chain(self.warnings));
        draft.outcome.pending.extend(self.pending);
        draft.put_tool(self.tool).await
    }
}

impl Toolbox {
    pub(super) async fn plan(&self, base: &Manifest, request: &Request) -> Result<Plan> {
        let Request { definition, given, connecting, .. } = request;
        let id = &definition.id;
        let destination = definition.source.destination();
        let before = self.0.state.tool(base, id).await?;
        let previous = base.connections.get(id).filter(|_| before.is_some());
        let mut connection = previous.cloned().unwrap_or_default();
        if let Some(stored) = base.connections.get(id) {
            connection.generation = stored.generation;
            connection.retired.clone_from(&stored.retired);
            connection.accounts.clone_from(&stored.accounts);
        }

        check_values(id, &definition.secret_slots(), given)?;
        let defined_before = before.as_ref().map(|before| &**before.definition());
        self.0.script_host.check(definition, defined_before, self.limits()).await?;
        let Bound { values, to_store, warning: set_aside } =
            self.bind_secrets(defined_before, definition, given, &mut connection).await?;
        let (mut new_secrets, mut warnings) = (Vec::from_iter(to_store), Vec::new());

        let same = before.filter(|before| before.definition().source.offers_the_same_as(&definition.source));
        let is_untried = same.as_ref().is_none_or(|before| before.awaits_capture());
        let mut missing = self.0.secrets.missing(definition, &connection).await?;
        missing.retain(|slot| !slot.optional);
        if let Some(slot) = missing.first().filter(|_| *connecting == Connecting::Required) {
            return Err(secrets::lacks(definition, &slot.name));
        }
        let mut needs_login = request.login.is_none() && lacks_login(definition, &connection);
        // Other processes may have a `secretFrom` variable that this one lacks, so the tool stays connected for them.
        let lacks_only_here = !is_untried
            && connection.status == ConnectionStatus::Connected
            && missing.iter().all(|slot| definition.source.secret_from.contains_key(&slot.name));
        if *connecting == Connecting::Required
            || connection.status == ConnectionStatus::Connected
            || connection.incomplete
        {
            set_readiness(&mut connection, !needs_login && (missing.is_empty() || lacks_only_here));
        }

        match (connecting, connection.status) {
            (Connecting::Never, _) => {
                (connection.status, connection.incomplete, connection.reason) =
                    (ConnectionStatus::Disabled, false, request.reason.clone())
            }
            (_, ConnectionStatus::Connected) => connection.reason = None,
            _ => {}
        }

        let mut capture = request.capture.clone().or_else(|| same.as_ref()?.capture().cloned());
        let must_try = is_untried || *connecting == Connecting::Required;
        let rereads = capture.is_some()
            && matches!(definition.source.kind, SourceKind::Api(_) | SourceKind::Graphql(_))
            && definition.is_discovered()
            && request.login.is_none()
            && (must_try || request.compares);
        let mut offered = None;
        let has_driver = !definition.source.makes_runs();
        if connection.status == ConnectionStatus::Connected && has_driver && (must_try || rereads) {
            if definition.source.process().is_some() || definition.source.files().is_some_and(|it| it.shell) {
                connection.search_path =
                    merge_paths(self.0.search_path.as_deref(), connection.search_path.as_deref());
            }
            let trial = match &request.capture {
                Some(_) => Trial::Passed(Discovery::default(), None),
                None if rereads => request
                    .trial
                    .get_or_init(|| self.reread(request, &connection, values, must_try))
                    .await
                    .clone()?,
                None => request
                    .trial
                    .get_or_init(|| self.try_source(request, &connection, values, capture.is_some()))
                    .await
                    .clone()?,
            };
            match trial {
                Trial::WantsLogin => {
                    needs_login = true;
                    await_connection(&mut connection);
                }
                Trial::Passed(discovery, login) => {
                    // Keep the old capture. Connecting a tool again must not grant what its source has added since.
                    match (&capture, discovery.capture) {
                        (Some(_), Some(now)) => offered = Some(now),
                        (_, now) => {
                            capture = capture.or(now.map(Arc::new));
                            warnings.extend(discovery.warnings);
                        }
                    }
                    if let Some(grant) = login {
                        let reference = secrets::new_reference(id)?;
                        new_secrets.push((
                            reference.clone(),
                            secrets::encode_login(&grant, destination.clone(), false)?,
                        ));
                        (connection.login, connection.destination) = (Some(reference), Some(destination));
                    }
                }
            }
        }

        let is_stale =
            same.as_ref().zip(offered).is_some_and(|(before, now)| !Drift::between(before, &now).is_empty());
        let accept = || Remedy::AcceptDrift(id.clone());
        if is_stale {
            let message =
                format!("`{id}` keeps the actions that it had, but its source has changed; {}", accept());
            warnings.push(Warning::new(message));
        }
        // The definition may name an action that only the changed source has.
        let tool = Tool::new(definition.clone(), capture)
            .map_err(|error| if is_stale { error.with_remedy(accept()) } else { error })?;

        let is_relaunched =
            same.is_none_or(|before| !is_same_launch(&before.definition().source, &definition.source));
        let is_reconnected = |previous: &Connection| {
            previous.status != connection.status || !previous.references().eq(connection.references())
        };
        if is_relaunched || previous.is_none_or(is_reconnected) {
            connection.generation += 1;
        }
        let pending = (connection.status == ConnectionStatus::Disconnected).then(|| PendingTool {
            tool: id.clone(),
            missing,
            needs_login,
        });
        Ok(Plan { tool: Arc::new(tool), connection, new_secrets, set_aside, is_stale, warnings, pending })
    }

    /// The plan for a tool whose source could not be reached. The tool keeps its capture, and a later edit tries it
    /// again, unless its user has switched it off.
    pub(super) async fn plan_without_source(&self, base: &Manifest, request: &Request) -> Result<Plan> {
        let definition = &request.definition;
        let before = self.0.state.tool(base, &definition.id).await?;
        let mut connection = base.connections.get(&definition.id).cloned().unwrap_or_default();
        if before.is_none() || connection.status == ConnectionStatus::Connected {
            await_connection(&mut connection);
        }
        let same = before.filter(|before| before.definition().source.offers_the_same_as(&definition.source));
        let tool =
            Arc::new(Tool::new(definition.clone(), same.and_then(|before| before.capture().cloned()))?);
        Ok(Plan {
            tool,
            connection,
            new_secrets: Vec::new(),
            set_aside: None,
            is_stale: false,
            warnings: Vec::new(),
            pending: None,
        })
    }
}

pub(super) fn check_values(id: &ToolId, slots: &[SecretSlot], given: &Values) -> Result<()> {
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
        let message = format!("the secret `{name}` of `{id}` {fault}");
        return Err(Error::new(ErrorCode::InvalidInput, message).with_hint(hint));
    }
    Ok(())
}

/// Whether the definition asks for a person's login, and the connection has none.
pub(super) fn lacks_login(definition: &ToolDefinition, connection: &Connection) -> bool {
    connection.login.is_none()
        && !definition.needs_no_own_account()
        && secrets::grant_type(definition) == Some(GrantType::AuthorizationCode)
}

/// Connects a tool that has all that it needs. Otherwise the tool waits for what it lacks.
pub(super) fn set_readiness(connection: &mut Connection, is_ready: bool) {
    if is_ready {
        (connection.status, connection.incomplete) = (ConnectionStatus::Connected, false);
    } else {
        await_connection(connection);
    }
}

/// Disconnects a tool in such a way that a later edit connects it, once it has all that it needs.
fn await_connection(connection: &mut Connection) {
    (connection.status, connection.incomplete) = (ConnectionStatus::Disconnected, true);
}

/// Joins this process's `PATH` and the remembered one, in that order. Connecting again from a desktop app must not lose
/// the folders that the shell had.
fn merge_paths(live: Option<&str>, remembered: Option<&str>) -> Option<String> {
    let mut seen = std::collections::HashSet::new();
    let folders = live.into_iter().chain(remembered).flat_map(std::env::split_paths);
    let merged =
        std::env::join_paths(folders.filter(|folder| folder.is_absolute() && seen.insert(folder.clone())));
    merged.ok()?.into_string().ok().filter(|merged| !merged.is_empty())
}
