//! The driver, and one started tool.

use std::sync::Arc;

use kitbag_core::{
    Action, Effect, Error, ErrorCode, HttpMethod, Remedy, Result, Source, SourceKind, Subject, Target,
    ToolDefinition, ToolResult,
};
use kitbag_import::graphql::may_run_several_changes;
use kitbag_net::Net;
use kitbag_ports::{Call, Discovery, Launch, RunningTool, ToolDriver, async_trait};
use tokio::sync::watch;

use crate::{
    answer::ResultContext,
    discover::discover,
    exchange::Exchange,
    graphql_answer::{Mutation, is_generated},
    request::{build_pinned, with_call_headers},
};

/// Runs `api` and `graphql` tools.
#[derive(Clone, Debug)]
pub struct ApiDriver {
    net: Net,
}

impl ApiDriver {
    /// A driver whose traffic all goes through `net`.
    pub fn new(net: Net) -> Self {
        Self { net }
    }
}

#[async_trait]
impl ToolDriver for ApiDriver {
    fn handles(&self, source: &Source) -> bool {
        matches!(source.kind, SourceKind::Api(_) | SourceKind::Graphql(_))
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        Ok(Arc::new(ApiTool { net: self.net.clone(), launch, is_stopped: watch::Sender::new(false) }))
    }
}

struct ApiTool {
    net: Net,
    launch: Launch,
    is_stopped: watch::Sender<bool>,
}

impl ApiTool {
    async fn run(&self, call: &Call) -> Result<ToolResult> {
        let (tool, action) = (self.launch.tool.definition(), call.action.definition());
        check_is_one_change(tool, &call.action)?;
        let request = build_pinned(tool, action, &call.input, &call.credentials, &call.pins)?;
        let request = with_call_headers(request, call, &tool.source)?;
        // Anyone can set an action's declared effect, so only the method or the GraphQL operation decides whether to
        // retry.
        let (method, is_repeatable) = match &action.target {
            Some(Target::Http(http)) => {
                (Some(http.method), matches!(http.method, HttpMethod::Get | HttpMethod::Head))
            }
            Some(Target::Graphql(graphql)) => (None, graphql.effect() == Effect::Read),
            _ => (None, false),
        };
        let (credentials, max_bytes) = (&*call.credentials, tool.source.max_output_bytes);
        let exchange =
            Exchange { net: &self.net, credentials, is_repeatable, deadline: call.deadline, max_bytes };
        let answer = match exchange.run_call(request, call, &self.launch.tool).await {
            // A failing status is the tool's own answer to the call, so it becomes an error result.
            Err(error) if error.code() == ErrorCode::HttpStatus => return Ok(ToolResult::from_error(&error)),
            answer => answer?,
        };
        let wants_headers = matches!(method, Some(HttpMethod::Head | HttpMethod::Options));
        let context = ResultContext { action: call.action.id(), credentials, max_bytes, wants_headers };
        match method {
            Some(_) => answer.into_result(&context),
            None => answer.into_graphql_result(&context, Mutation::of(tool, &call.action)),
        }
    }
}

/// Refuses a generated mutation that may run several changes at once. A mutation that the user wrote is not checked.
fn check_is_one_change(tool: &ToolDefinition, action: &Action) -> Result<()> {
    match &action.definition().target {
        Some(Target::Graphql(target)) if is_generated(tool) && may_run_several_changes(&target.document) => {
            let message = format!("`{}` is held, since it may run several changes at once", action.id());
            Err(Error::new(ErrorCode::Held, message)
                .about(Subject::Action(action.id().clone()))
                .with_remedy(Remedy::SplitMutations(tool.id.clone())))
        }
        _ => Ok(()),
    }
}

#[async_trait]
impl RunningTool for ApiTool {
    async fn discover(&self) -> Result<Discovery> {
        discover(&self.net, &self.launch).await
    }

    async fn call(&self, call: Call) -> Result<ToolResult> {
        if !self.is_running() {
            return Err(Error::new(ErrorCode::NotSent, "the tool was stopped").with_hint("call it again"));
        }
        let mut is_stopped = self.is_stopped.subscribe();
        tokio::select! {
            result = self.run(&call) => result,
            _ = is_stopped.wait_for(|is_stopped| *is_stopped) => {
                Err(Error::new(ErrorCode::Uncertain, "the tool was stopped during the call")
                    .with_hint("it may have run: check its effect before you try again"))
            }
        }
    }

    fn is_running(&self) -> bool {
        !*self.is_stopped.borrow()
    }

    async fn stop(&self) {
        self.is_stopped.send_replace(true);
    }
}
