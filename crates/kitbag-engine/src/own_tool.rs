//! A tool that belongs to the toolbox itself and not to its catalog, as an embedding program adds one.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{
    Effect, Error, ErrorCode, Input, JsonText, MAX_EXPOSED_NAME, OWN_TOOL_PREFIX, Result, ToolResult, View,
};
use kitbag_ports::Caller;
use serde_json::Value;

use crate::PreparedView;

/// One of the toolbox's own tools, as a model is told of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OwnToolSpec {
    /// Its name. It starts with `toolbox_`, which no action's can.
    pub name: &'static str,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its input.
    pub input_schema: JsonText,
    /// The worst that it can do.
    pub effect: Effect,
}

impl OwnToolSpec {
    /// A description of a tool.
    pub fn new(name: &'static str, description: impl Into<String>, schema: &Value, effect: Effect) -> Self {
        Self { name, description: description.into(), input_schema: JsonText::from_value(schema), effect }
    }
}

/// One call of an [`OwnTool`].
#[non_exhaustive]
pub struct OwnCall {
    /// What the caller may see and call. Its calls pass the gate, so pass [`Self::caller`] on to them.
    pub view: PreparedView,
    /// The arguments as the model wrote them. They have not been checked against the schema.
    pub input: Input,
    /// Who calls.
    pub caller: Arc<dyn Caller>,
}

/// A tool that works on its caller's view, as `toolbox_search` does. MCP clients and the agent both get it.
///
/// Its calls are in the audit log, and a `readOnly` loadout hides it unless it only reads. No other rule of a
/// loadout applies to it. For something that loadouts grant, confirm or limit, write a
/// [`SystemTool`](crate::SystemTool).
///
/// ```
/// use std::sync::Arc;
///
/// use kitbag_core::{Effect, ToolResult};
/// use kitbag_engine::{OwnTool, OwnToolSpec, Toolbox};
///
/// let schema = serde_json::json!({ "type": "object" });
/// let spec = OwnToolSpec::new("toolbox_count", "Counts your actions", &schema, Effect::Read);
/// let count = OwnTool::new(spec, |call| async move {
///     Ok(ToolResult::text(&call.view.actions().len().to_string()))
/// });
/// let toolbox = Toolbox::builder(Arc::new(kitbag_contract::MemoryStore::default())).own_tool(count).build()?;
/// # Ok::<(), kitbag_core::Error>(())
/// ```
#[must_use]
pub struct OwnTool {
    pub(crate) spec: OwnToolSpec,
    pub(crate) condition: Box<dyn Fn(&View) -> bool + Send + Sync>,
    pub(crate) run: Box<dyn Fn(OwnCall) -> BoxFuture<'static, Result<ToolResult>> + Send + Sync>,
}

impl OwnTool {
    /// A tool that is offered with every view, and answered by `run`.
    pub fn new<F>(spec: OwnToolSpec, run: impl Fn(OwnCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ToolResult>> + Send + 'static,
    {
        Self { spec, condition: Box::new(|_| true), run: Box::new(move |call| run(call).boxed()) }
    }

    /// Offers it only with the views for which `condition` holds.
    pub fn offered_if(mut self, condition: impl Fn(&View) -> bool + Send + Sync + 'static) -> Self {
        self.condition = Box::new(condition);
        self
    }

    /// Refuses a name or a schema that would make a client reject its whole list of tools, or that could hide an action.
    pub(crate) fn check(&self) -> Result<()> {
        let OwnToolSpec { name, input_schema, .. } = &self.spec;
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let hint = if !name.starts_with(OWN_TOOL_PREFIX)
            || name.len() > MAX_EXPOSED_NAME
            || !name.chars().all(is_legal)
        {
            format!(
                "start its name with `{OWN_TOOL_PREFIX}`, and use up to {MAX_EXPOSED_NAME} letters, digits, `_` and `-`"
            )
        } else if input_schema.members().get("type").is_none_or(|kind| kind.get() != r#""object""#) {
            "give it a schema whose `type` is `object`".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorCode::InvalidDefinition, format!("`{name}` cannot be listed as a tool"))
            .with_hint(hint))
    }
}
