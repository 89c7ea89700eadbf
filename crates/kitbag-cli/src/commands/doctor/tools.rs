//! Checks each tool: its connection, its program, its secrets and what its source offers now.

use futures_util::{StreamExt, stream};
use kitbag::{
    Catalog, Connection, ConnectionStatus, ErrorCode, Exposure, GrantType, Loadout, Refreshed, Result, Tool,
    ToolReport, Toolbox, View,
};

use super::finding::{Finding, Subject};
use crate::{
    commands::{outcome::why_disconnected, refresh},
    output::count,
};

/// How many servers start at once. With many more, they time out on a small machine.
const AT_ONCE: usize = 6;

pub(super) struct Examiner<'a> {
    pub(super) toolbox: &'a Toolbox,
    pub(super) catalog: &'a Catalog,
    /// Start no server and contact no source.
    pub(super) is_offline: bool,
    pub(super) is_vault_open: bool,
}

impl Examiner<'_> {
    pub(super) async fn all(&self) -> Vec<Finding> {
        let everything = View::of_everything(self.catalog);
        stream::iter(self.catalog.tools())
            .map(|tool| self.one(tool, everything.loadout()))
            .buffered(AT_ONCE)
            .concat()
            .await
    }

    async fn one(&self, tool: &Tool, default_loadout: &Loadout) -> Vec<Finding> {
        let subject = Subject::Tool(tool.id().to_string());
        let mut findings =
            vec![self.state(tool, &subject).await.unwrap_or_else(|error| subject.failed(&error))];
        if tool.definition().has_secret_in_arguments() {
            findings.push(subject.warning(
                "a secret stands in its arguments, where other processes can see it",
                "list it in `secretEnv`, if the program can read it from a variable",
            ));
        }
        for name in kitbag::import::clients::plain_secrets(&tool.definition().source) {
            findings.push(subject.warning(
                format!(
                    "`{name}` looks like a secret, and stands in plain text in the history and in exports"
                ),
                "list it in `secretEnv` or `secretHeaders`, and give it a new value",
            ));
        }
        findings.extend(self.api_refusals(tool, default_loadout, &subject));
        findings
    }

    /// Warns of actions whose schemas a model's API may refuse. Only listed actions matter, since a searchable action's schema
    /// reaches the model as plain text.
    fn api_refusals(&self, tool: &Tool, default_loadout: &Loadout, subject: &Subject) -> Vec<Finding> {
        let findings = tool.actions().filter_map(|action| {
            let id = action.id();
            let is_direct = |loadout: &Loadout| loadout.exposure_of(action) == Some(Exposure::Direct);
            let named = self.catalog.loadouts().iter().filter(|(_, loadout)| is_direct(loadout));
            let mut places: Vec<_> = named.map(|(name, _)| format!("by the loadout `{name}`")).collect();
            places.extend(is_direct(default_loadout).then(|| "without a loadout".to_owned()));
            if places.is_empty() {
                return None;
            }
            let reasons: Vec<_> = action.api_refusals().iter().map(ToString::to_string).collect();
            if reasons.is_empty() {
                return None;
            }
            let message = format!(
                "`{id}` is listed {}, and a model's API may refuse each request for it: {}",
                places.join(" and "),
                reasons.join("; ")
            );
            Some(subject.warning(
                message,
                format!("serve a loadout that has `--search '{id}'`, or mend it at its source"),
            ))
        });
        findings.collect()
    }

    async fn state(&self, tool: &Tool, subject: &Subject) -> Result<Finding> {
        let (id, definition) = (tool.id(), tool.definition());
        let connection = self.catalog.connections().get(id).cloned().unwrap_or_default();
        if connection.status != ConnectionStatus::Connected {
            return Ok(not_connected(&self.toolbox.tool(id).await?, &connection, subject));
        }
        let locate = |process| kitbag::locate_program(process, connection.search_path.as_deref());
        let program = definition.source.process().map(locate).transpose()?;
        if !self.is_vault_open && connection.references().next().is_some() {
            return Ok(
                subject.error("its secrets are in the vault, which does not open", "mend the vault first")
            );
        }
        // Checking a login can refresh it, which contacts its issuer.
        let has_login =
            connection.login.is_some() || definition.source.endpoint().is_some_and(|it| it.oauth.is_some());
        if !(self.is_offline && has_login) {
            self.toolbox.check_credentials(id).await?;
        }
        let actions = count(tool.actions().len(), "action");
        if self.is_offline || !definition.is_discovered() {
            return Ok(subject.ok(match program {
                Some(_) if let Some(host) = definition.source.process().and_then(|it| it.run_on.as_ref()) => {
                    format!("{actions}; it runs on {host}, which was not contacted")
                }
                Some(program) => format!("{actions}; its program is {}", program.display()),
                None => format!("{actions}; not contacted"),
            }));
        }
        let is_server = definition.source.mcp().is_some();
        Ok(match self.toolbox.refresh(id, false).await {
            Ok(Refreshed { changes_while_running: changes @ 1.., .. }) => {
                subject.warning(format!("it {}", refresh::made_while_running(changes)), refresh::FOLLOW)
            }
            Ok(Refreshed { drift, .. }) if drift.is_empty() && is_server => {
                subject.ok(format!("{actions}; it answers"))
            }
            Ok(Refreshed { drift, .. }) if drift.is_empty() => {
                subject.ok(format!("{actions}, as its schema has"))
            }
            Ok(Refreshed { drift, .. }) => subject.warning(
                format!("it has {} since its capture", count(drift.len(), "change")),
                format!("see `kitbag refresh {id}`, and take them with `--accept`"),
            ),
            // An API's calls need only the capture, and not the document that it came from.
            Err(error) if !is_server && error.code() != ErrorCode::Unauthorized => subject.warning(
                format!("its schema cannot be read again: {error}"),
                error.hint().unwrap_or("check the address of its schema"),
            ),
            Err(error) => subject.failed(&error),
        })
    }
}

/// A tool that the user disabled is fine. A tool that is only partly set up gets a warning.
fn not_connected(report: &ToolReport, connection: &Connection, subject: &Subject) -> Finding {
    let (id, source) = (report.tool.id(), &report.tool.definition().source);
    if report.status == ConnectionStatus::Disabled {
        return match &report.reason {
            Some(reason) => subject.warning(
                format!("it is disabled: {reason}"),
                format!("run `kitbag enable {id}` once it can work, or `kitbag remove {id}`"),
            ),
            None => subject.ok("disabled, and not checked"),
        };
    }
    let missing: Vec<_> =
        report.missing.iter().filter(|slot| !slot.optional).map(|slot| slot.name.as_str()).collect();
    let wants_login = source.endpoint().is_some_and(|endpoint| match &endpoint.oauth {
        Some(oauth) => oauth.grant == GrantType::AuthorizationCode,
        None => source.mcp().is_some() && connection.incomplete && !endpoint.has_own_authorization(),
    });
    let (state, command) = why_disconnected(&missing, wants_login);
    subject.warning(format!("it {state}"), format!("run `kitbag {command} {id}`"))
}
