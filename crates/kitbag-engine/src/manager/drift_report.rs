//! The report on how a source differs from its capture.

use std::sync::Arc;

use kitbag_core::{ActionDefinition, Difference, Drift, Offering, Revision, ToolId};
use serde::Serialize;

use crate::{ItemChange, Loss, Refreshed};

/// What a source has changed, and whether that was accepted.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DriftReport {
    /// Each thing that differs: actions first, then resources and prompts, then the instructions.
    pub changes: Vec<DriftEntry>,
    /// Whether they became the tool's capture.
    pub accepted: bool,
    /// The newest revision.
    pub revision: Revision,
    /// The protections that loadouts lose by accepting them.
    pub losses: Vec<String>,
    /// If nothing differs, how many changes a server was seen to make while it ran.
    pub changes_while_running: usize,
}

/// One thing that differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DriftEntry {
    /// `action`, `instructions`, or the kind of a resource or a prompt.
    pub kind: String,
    /// The action's id, the tool's id, or the URI or name.
    pub id: String,
    /// What became of it.
    pub change: ItemChange,
    /// Why the action cannot be called until this is accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    /// As it was captured, unless it is new.
    pub before: Option<Captured>,
    /// As the source has it now, unless it is gone.
    pub after: Option<Captured>,
}

/// One thing that a source offers.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Captured {
    /// An action.
    Action(Arc<ActionDefinition>),
    /// A resource, a template or a prompt.
    Offering(Arc<Offering>),
    /// Its advice to a model.
    Instructions(String),
}

impl DriftEntry {
    /// Each thing in which the source of `tool` has drifted.
    pub fn all_of(tool: &ToolId, drift: &Drift) -> Vec<Self> {
        let actions = drift.actions.iter().map(|(name, difference)| Self {
            held: drift.held.get(name).map(ToString::to_string),
            ..Self::new("action", format!("{tool}.{name}"), difference, Captured::Action)
        });
        let offerings = drift.offerings.iter().filter_map(|difference| {
            let offering = difference.after.as_ref().or(difference.before.as_ref())?;
            Some(Self::new(offering.kind, offering.key.clone(), difference, Captured::Offering))
        });
        let instructions = drift.instructions.iter();
        let instructions =
            instructions.map(|it| Self::new("instructions", tool.to_string(), it, Captured::Instructions));
        actions.chain(offerings).chain(instructions).collect()
    }

    fn new<T: Clone>(
        kind: impl ToString,
        id: String,
        difference: &Difference<T>,
        wrap: fn(T) -> Captured,
    ) -> Self {
        let before = difference.before.clone().map(wrap);
        let after = difference.after.clone().map(wrap);
        let change = match (&before, &after) {
            (None, _) => ItemChange::Added,
            (_, None) => ItemChange::Removed,
            _ => ItemChange::Changed,
        };
        Self { kind: kind.to_string(), id, change, held: None, before, after }
    }
}

impl Refreshed {
    /// The comparison as a report for people and programs.
    pub fn report(&self) -> DriftReport {
        DriftReport {
            changes: DriftEntry::all_of(self.tool(), &self.drift),
            accepted: self.outcome.changed,
            revision: self.outcome.revision,
            losses: self.losses.iter().map(Loss::to_string).collect(),
            changes_while_running: self.changes_while_running,
        }
    }
}
