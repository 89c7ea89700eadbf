//! Captures: the actions, offerings and instructions that a source reported when it was connected.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{ActionDefinition, ActionName, Effect, JsonText, Offering, definition::is_default};

/// The two generations of MCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Era {
    /// Revisions up to 2025-11-25, which open with `initialize`.
    Legacy,
    /// Revisions from 2026-07-28, which have no sessions.
    Modern,
}

/// A source's actions as they were discovered. Listing and searching read this, never the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", from = "Stored")]
#[non_exhaustive]
pub struct Capture {
    /// The actions, in the source's order.
    pub actions: Vec<Arc<ActionDefinition>>,
    /// The resources, resource templates and prompts, each kind in the source's order.
    #[serde(skip_serializing_if = "is_default")]
    pub offerings: Vec<Arc<Offering>>,
    /// The source's own title or description.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// The source's advice to a model.
    #[serde(skip_serializing_if = "is_default")]
    pub instructions: String,
    /// The era that an MCP server spoke. Probing for it can cost seconds at each start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub era: Option<Era>,
    /// The shapes of the actions' results according to the source's API document, each as
    /// [`ResultShape::to_json`](crate::ResultShape::to_json) writes it. Results are not validated against them, so a
    /// change in them does not count as drift.
    #[serde(skip_serializing_if = "is_default")]
    pub result_shapes: BTreeMap<ActionName, JsonText>,
}

impl Capture {
    /// A capture that has these actions and nothing else.
    pub fn new(actions: impl IntoIterator<Item = ActionDefinition>) -> Self {
        Self { actions: actions.into_iter().map(Arc::new).collect(), ..Self::default() }
    }
}

/// A capture as a store or a lock file has it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    actions: Vec<Arc<ActionDefinition>>,
    #[serde(default)]
    offerings: Vec<Arc<Offering>>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    instructions: String,
    era: Option<Era>,
    #[serde(default)]
    result_shapes: BTreeMap<ActionName, JsonText>,
}

impl From<Stored> for Capture {
    fn from(
        Stored { mut actions, offerings, description, instructions, era, result_shapes }: Stored,
    ) -> Self {
        // A stored capture may have `write` for an MCP tool that has no annotations, although MCP makes such a tool
        // destructive. Work the effect out again from the stored annotations, so that a comparison with the server
        // does not report drift.
        for action in actions.iter_mut().filter(|it| era.is_some() && it.effect == Some(Effect::Write)) {
            let listing = action.listing.as_ref().map(JsonText::members).unwrap_or_default();
            let claimed = Effect::of_annotations(listing.get("annotations").copied());
            Arc::make_mut(action).effect = Some(claimed.max(Effect::Write));
        }
        Self { actions, offerings, description, instructions, era, result_shapes }
    }
}
