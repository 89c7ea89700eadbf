//! Kitbag's own tools, which a model is shown beside a view's direct actions, over MCP or by the agent.

mod search;
mod stored;

use kitbag_core::{
    CALL_READ_TOOL, CALL_TOOL, Effect, Input, JsonText, RESULT_TOOL, Result, SEARCH_TOOL, ToolResult,
};
use kitbag_ports::Caller;
use serde_json::Value;

use crate::{CallRequest, PreparedView};

/// A tool of Kitbag's own, as a model is told of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OwnTool {
    /// Its name, which no action can have.
    pub name: &'static str,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its input.
    pub input_schema: JsonText,
    /// The worst that it can do.
    pub effect: Effect,
}

impl OwnTool {
    /// A tool.
    pub fn new(name: &'static str, description: impl Into<String>, schema: &Value, effect: Effect) -> Self {
        Self { name, description: description.into(), input_schema: JsonText::from_value(schema), effect }
    }
}

/// What a model's call of a listed name comes to.
#[allow(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub enum Intent {
    /// One of Kitbag's own tools has answered it.
    Answered(ToolResult),
    /// It is this call of an action, which is yet to pass the gate.
    Call(CallRequest),
}

impl PreparedView {
    /// `toolbox_search`, `toolbox_call`, `toolbox_call_read` and `toolbox_result`, as far as this view needs them.
    pub fn own_tools(&self) -> Vec<OwnTool> {
        search::tools(self).into_iter().chain(stored::tool(self)).collect()
    }

    /// Whether `name` is among [`Self::own_tools`].
    pub fn has_own_tool(&self, name: &str) -> bool {
        match name {
            SEARCH_TOOL | CALL_TOOL => self.has_searchable(),
            CALL_READ_TOOL => self.calls_reads_apart(),
            RESULT_TOOL => stored::is_in(self),
            _ => false,
        }
    }

    /// Reads a model's call of one of [`Self::own_tools`] or of a direct action.
    pub async fn interpret(&self, name: &str, input: Input, caller: &dyn Caller) -> Result<Intent> {
        let limits = self.0.toolbox.limits();
        Ok(match Some(name).filter(|name| self.has_own_tool(name)) {
            Some(SEARCH_TOOL) => Intent::Answered(search::search(self, input).await?),
            Some(CALL_TOOL) => Intent::Call(search::call_request(CALL_TOOL, input, limits)?),
            Some(CALL_READ_TOOL) => {
                Intent::Call(search::call_request(CALL_READ_TOOL, input, limits)?.reading_only())
            }
            Some(RESULT_TOOL) => Intent::Answered(self.read_result(&stored::query(input)?, caller).await?),
            _ => Intent::Call(CallRequest::listed(name, input)),
        })
    }
}
