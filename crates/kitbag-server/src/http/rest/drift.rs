//! Comparing a tool's source with its capture, and accepting the difference.

use kitbag_core::{Digest, Error, ErrorCode, JsonText, ObjectWriter};
use kitbag_engine::{Captured, DriftEntry, DriftReport, ItemChange};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    answer::{Answer, Json},
    extract::{Admin, Body, Yes},
    summary::tool_id,
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Refresh {
    id: String,
    /// Take the changes.
    #[serde(default)]
    accept: bool,
    /// With `accept`: answer 409 unless this is still the `digest` of the changes.
    expected: Option<String>,
    #[serde(default)]
    yes: Yes,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Drift {
    accepted: bool,
    /// The actions that differ.
    changes: Vec<Change>,
    /// The resources, prompts and instructions that differ.
    others: Vec<Change>,
    /// How many of those there are.
    other_changes: usize,
    /// The protections that loadouts lose by accepting.
    losses: Vec<String>,
    /// Tells these changes and losses from any others.
    digest: String,
}

#[derive(Serialize, JsonSchema)]
struct Change {
    /// `action`, `resource`, `template`, `prompt` or `instructions`.
    of: String,
    name: String,
    kind: ItemChange,
    /// Why it cannot be called until this is accepted.
    held: Option<String>,
    /// All that was captured of it. An action always has `description`, `effect` and `inputSchema`.
    before: Option<JsonText>,
    /// All that the source has of it now.
    after: Option<JsonText>,
}

impl Change {
    fn new(DriftEntry { kind, id, change, held, before, after, .. }: DriftEntry) -> Self {
        let name = match before.as_ref().or(after.as_ref()) {
            Some(Captured::Action(action)) => action.name.to_string(),
            _ => id,
        };
        Self {
            of: kind,
            name,
            kind: change,
            held,
            before: before.as_ref().map(in_full),
            after: after.as_ref().map(in_full),
        }
    }
}

fn in_full(captured: &Captured) -> JsonText {
    let stored = JsonText::from_value(&serde_json::json!(captured));
    let Captured::Action(action) = captured else { return stored };
    (ObjectWriter::default()
        .with("description", &action.description)
        .with("effect", &action.implied_effect()))
    .with("inputSchema", action.schema())
    .with_members(&stored, &["name", "description", "effect", "inputSchema"])
    .finish()
}

fn digest(report: &DriftReport) -> String {
    Digest::of([ObjectWriter::default()
        .with("changes", &report.changes)
        .with("losses", &report.losses)
        .finish()
        .as_str()])
    .to_string()
}

pub(super) async fn refresh(
    admin: Admin,
    Body(Refresh { id, accept, expected, yes }): Body<Refresh>,
) -> Answer<Drift> {
    let manager = admin.manager();
    let mut refreshed = manager.compare(&tool_id(&id)?).await?;
    let digest = digest(&refreshed.report());
    if expected.is_some_and(|expected| expected != digest) {
        let error = Error::new(ErrorCode::Conflict, "the source has changed again, so nothing was accepted");
        return Err(error.with_hint("read the new changes first").into());
    }
    if accept {
        refreshed = manager.accept(refreshed, yes.into()).await.map_err(Yes::ask_for)?;
    }
    let DriftReport { changes, accepted, losses, .. } = refreshed.report();
    let (changes, others): (_, Vec<_>) =
        changes.into_iter().map(Change::new).partition(|change| change.of == "action");
    Ok(Json(Drift { accepted, changes, other_changes: others.len(), others, losses, digest }))
}
