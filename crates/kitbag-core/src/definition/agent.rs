//! The built-in agent as a tool.

use std::num::NonZeroU32;

use serde_json::json;

use super::{ActionDefinition, ToolDefinition};
use crate::LoadoutName;

/// The settings of a tool whose calls each give the built-in agent a task.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentSource {
    /// One of the user's named models. Without it, the default is used.
    pub model: Option<String>,
    /// Instructions that the model gets with each task.
    pub instructions: Option<String>,
    /// Narrows the caller's grants for the agent. Without a loadout, the agent may call all that its caller may.
    pub loadout: Option<LoadoutName>,
    /// The most model replies that one task may take.
    pub max_steps: Option<NonZeroU32>,
    /// Each task gets a folder of its own, to which its local tools are confined.
    pub workspace: bool,
}

impl AgentSource {
    /// The name of the argument that holds the task's text.
    pub const TASK: &str = "task";

    /// The action `ask`, which an agent tool has if its definition lists no actions.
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
