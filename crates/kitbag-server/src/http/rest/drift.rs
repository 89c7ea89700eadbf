//! Comparing a tool's source with its capture, and accepting the difference.

use kitbag_core::{Effect, JsonText};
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
    #[serde(default)]
    yes: Yes,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Drift {
    accepted: bool,
    /// The actions that differ.
    changes: Vec<ActionChange>,
    /// The protections that loadouts lose by accepting.
    losses: Vec<String>,
    /// How many resources, prompts and instructions differ.
    other_changes: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ActionChange {
    name: String,
    kind: ItemChange,
    /// Why it cannot be called until this is accepted.
    held: Option<String>,
    before: Option<ActionVersion>,
    after: Option<ActionVersion>,
}

/// What a model reads of an action.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ActionVersion {
    description: String,
    effect: Effect,
    input_schema: JsonText,
}

impl ActionChange {
    fn of(DriftEntry { change, held, before, after, .. }: DriftEntry) -> Option<Self> {
        let [before, after] = [before, after].map(|side| match side {
            Some(Captured::Action(action)) => Some(action),
            _ => None,
        });
        let name = before.as_ref().or(after.as_ref())?.name.to_string();
        let [before, after] = [before, after].map(|action| {
            action.map(|it| ActionVersion {
                description: it.description.clone(),
                effect: it.implied_effect(),
                input_schema: it.schema().clone(),
            })
        });
        Some(Self { name, kind: change, held, before, after })
    }
}

pub(super) async fn refresh(admin: Admin, Body(Refresh { id, accept, yes }): Body<Refresh>) -> Answer<Drift> {
    let manager = admin.manager();
    let mut refreshed = manager.compare(&tool_id(&id)?).await?;
    if accept {
        refreshed = manager.accept(refreshed, yes.into()).await.map_err(Yes::ask_for)?;
    }
    let DriftReport { changes, accepted, losses, .. } = refreshed.report();
    let (all, changes) =
        (changes.len(), changes.into_iter().filter_map(ActionChange::of).collect::<Vec<_>>());
    Ok(Json(Drift { accepted, other_changes: all - changes.len(), changes, losses }))
}
