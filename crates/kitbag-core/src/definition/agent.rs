//! The built-in agent as a tool.

use std::num::NonZeroU32;

use serde_json::json;

use super::{ActionDefinition, ToolDefinition};
use crate::LoadoutName;

/// An agent that is given a task by each call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentSource {
    /// One of the user's named models. Without it, the default is used.
    pub model: Option<String>,
    /// What the model is told beside each task.
    pub instructions: Option<String>,
    /// Narrows what its caller is granted. Without it, the agent has all of that.
    pub loadout: Option<LoadoutName>,
    /// The most replies for one task.
    pub max_steps: Option<NonZeroU32>,
    /// Each task gets a folder of its own, to which its local tools are confined.
    pub workspace: bool,
}

impl AgentSource {
    /// The argument of an action that is the task in words.
    pub const TASK: &str = "task";

    /// The one action of an agent for which none is written.
    pub(crate) fn default_action(tool: &ToolDefinition) -> Option<ActionDefinition> {
        let about = "What is to be done, with all that the agent has to know: it sees nothing else";
        let task = json!({ "type": "string", "minLength": 1, "description": about });
        let schema =
            json!({ "type": "object", "properties": { Self::TASK: task }, "required": [Self::TASK] });
        let description = Some(&*tool.description).filter(|it| !it.is_empty());
        let description = description.unwrap_or("Gives a task to another agent, and returns its answer");
        Some(ActionDefinition::new("ask".parse().ok()?, description).with_input_schema(&schema))
    }
}
