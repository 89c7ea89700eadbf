//! The table, or the JSON, that says what became of each server.

use std::{collections::BTreeSet, path::PathBuf};

use kitbag::{
    ConnectionStatus, Result, SecretName, Source, ToolId, ToolReport,
    setup::clients::{Imported, Intent, Planned},
};
use serde::Serialize;

use crate::{context::Context, failure::Failure, output, table};

/// One server of the report.
#[derive(Serialize)]
pub(crate) struct Row<'a> {
    pub(super) id: &'a ToolId,
    from: &'a [String],
    /// Whether the import changes the catalog for it.
    pub(super) changed: bool,
    /// `None` if the server has not been tried yet, or could not be stored.
    status: Option<ConnectionStatus>,
    detail: String,
    secrets: Vec<SecretName>,
    #[serde(rename = "onlyIn", skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) only_in: &'a BTreeSet<PathBuf>,
    source: &'a Source,
}

fn lacks<'a>(names: impl Iterator<Item = &'a SecretName>) -> String {
    format!("lacks {}", names.map(SecretName::as_str).collect::<Vec<_>>().join(", "))
}

pub(super) fn detail(report: &ToolReport) -> String {
    match (report.status, &report.reason) {
        (ConnectionStatus::Connected, _) => output::count(report.tool.actions().len(), "action"),
        _ if !report.missing.is_empty() => lacks(report.missing.iter().map(|slot| &slot.name)),
        (ConnectionStatus::Disabled, reason) => reason.clone().unwrap_or_default(),
        (ConnectionStatus::Disconnected, _) if report.tool.awaits_capture() => "waits for a login".to_owned(),
        (ConnectionStatus::Disconnected, _) => String::new(),
    }
}

impl<'a> Row<'a> {
    /// A line on what the import does with this server, if it changes the catalog.
    pub(crate) fn line(&self) -> Option<String> {
        self.changed.then(|| format!("+ {}: {}", self.id, self.detail))
    }

    pub(crate) fn new(planned: &'a Planned, result: Option<&Result<Imported>>) -> Self {
        let Planned { definition, labels, intent, .. } = planned;
        let (changed, status, detail) = match (intent, result) {
            (Intent::Keep(report), _) => (false, Some(report.status), "already in the catalog".to_owned()),
            (Intent::Extend, None | Some(Ok(Imported { changed: true, .. }))) => (
                true,
                Some(ConnectionStatus::Connected),
                "gets the projects, time, roots and variables of this entry".to_owned(),
            ),
            (_, Some(Ok(Imported { report, changed, .. }))) => {
                (*changed, Some(report.status), detail(report))
            }
            (_, Some(Err(error))) => (false, None, format!("not stored: {error}")),
            (Intent::Connect, None) => (true, None, reached_by(&definition.source)),
            (Intent::Disable(_), None) => {
                (true, Some(ConnectionStatus::Disabled), reached_by(&definition.source))
            }
            (Intent::Await(names), None) => (true, None, lacks(names.iter())),
        };
        let secrets = definition.secret_slots().into_iter().map(|slot| slot.name).collect();
        Self {
            id: &definition.id,
            from: labels,
            changed,
            status,
            detail,
            secrets,
            only_in: &definition.only_in,
            source: &definition.source,
        }
    }
}

fn reached_by(source: &Source) -> String {
    let command = source.process().map(|it| [std::slice::from_ref(&it.command), &it.args].concat().join(" "));
    command.or_else(|| Some(source.endpoint()?.url.to_string())).unwrap_or_default()
}

pub(super) fn print(rows: &[Row<'_>], context: &Context) -> Result<(), Failure> {
    #[derive(Serialize)]
    struct Report<'a> {
        changed: bool,
        tools: &'a [Row<'a>],
    }
    if context.json {
        return output::json(&Report { changed: rows.iter().any(|row| row.changed), tools: rows });
    }
    if rows.is_empty() {
        return Ok(());
    }
    let cells = |row: &Row<'_>| {
        let untried = if row.changed { "new" } else { "failed" };
        let status = row.status.map_or(untried.to_owned(), |status| status.to_string());
        let secrets: Vec<_> = row.secrets.iter().map(SecretName::as_str).collect();
        [row.id.to_string(), row.from.join(", "), status, secrets.join(", "), row.detail.clone()]
    };
    table::print(["tool", "from", "status", "secrets", "detail"], rows.iter().map(cells))
}
