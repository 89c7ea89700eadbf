//! System tools: actions that the embedding program supplies as Rust functions.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{
    ActionDefinition, ActionId, Error, ErrorCode, Limits, Result, Source, SourceKind, Tool, ToolDefinition,
    ToolId, ToolResult,
};
use kitbag_ports::{Call, Discovery, Launch, RunningTool, ToolDriver, async_trait};

use crate::schema;

type Handler = Arc<dyn Fn(Call) -> BoxFuture<'static, Result<ToolResult>> + Send + Sync>;

/// A tool whose actions are functions of the embedding program.
///
/// Loadouts grant it like any other, and its calls pass the same gate. It is never stored.
#[must_use]
pub struct SystemTool {
    definition: ToolDefinition,
    handlers: Vec<(ActionId, Handler)>,
}

impl SystemTool {
    /// A tool without actions yet.
    pub fn new(id: ToolId, description: impl Into<String>) -> Self {
        Self {
            definition: ToolDefinition::new(id, SourceKind::System).with_description(description),
            handlers: Vec::new(),
        }
    }

    /// Adds an action. `handler` gets only input that fits the action's schema.
    pub fn action<F>(
        mut self,
        action: ActionDefinition,
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ToolResult>> + Send + 'static,
    {
        let id = ActionId::new(&self.definition.id, &action.name);
        self.handlers.push((id, Arc::new(move |call| handler(call).boxed())));
        self.definition = self.definition.with_action(action);
        self
    }

    /// Sets how long a call may go without an answer or progress. The default is a minute.
    pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
        self.definition.source.timeout = timeout;
        self
    }
}

#[derive(Clone, Default)]
pub(crate) struct SystemDriver(HashMap<ActionId, Handler>);

impl SystemDriver {
    pub(crate) fn register(&mut self, tool: SystemTool, limits: &Limits) -> Result<Arc<Tool>> {
        let SystemTool { definition, handlers } = tool;
        (definition.check(limits).and_then(|()| schema::check_definition(&definition, limits)))
            .map_err(|error| error.under(definition.id.as_str()))?;
        self.0.extend(handlers);
        Tool::new(definition, None).map(Arc::new)
    }
}

#[async_trait]
impl ToolDriver for SystemDriver {
    fn handles(&self, source: &Source) -> bool {
        source.kind == SourceKind::System
    }

    async fn start(&self, _: Launch) -> Result<Arc<dyn RunningTool>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl RunningTool for SystemDriver {
    async fn discover(&self) -> Result<Discovery> {
        Ok(Discovery::default())
    }

    async fn call(&self, call: Call) -> Result<ToolResult> {
        let id = call.action.id().clone();
        let failed = |code, what: &str| {
            Error::new(code, format!("`{id}` {what}"))
                .with_hint("report this to the maker of the program that runs Kitbag")
        };
        let handler = self.0.get(&id).ok_or_else(|| failed(ErrorCode::NotSent, "has no function"))?;
        // A panic must not take the server's other calls with it.
        let outcome = AssertUnwindSafe(async { handler(call).await }).catch_unwind().await;
        outcome.unwrap_or_else(|_| {
            Err(failed(ErrorCode::Uncertain, "panicked, and may have done part of its work"))
        })
    }

    fn is_running(&self) -> bool {
        true
    }

    async fn stop(&self) {}
}
