//! Answers `tools/call`.

use std::sync::Arc;

use kitbag_core::{
    CALL_READ_TOOL, CALL_TOOL, Error, ErrorCode, Input, JsonText, OWN_TOOL_PREFIX, ObjectWriter, RUN_TOOL,
    Result, ToolResult,
};
use kitbag_engine::{CallRequest, Intent, LiveView, OfferingRequest, RunReceiver, Weight};
use kitbag_ports::{Caller, Operation};
use kitbag_wire::{RpcError, aside, code};

use super::{Version, clients, for_client, offerings::passed_on, once::Keyed, refusal, request::Held};

/// The person has to visit the URLs in the error's data before the call can work.
const URL_ELICITATION_REQUIRED: i64 = -32042;
/// Upstream errors that the client's own code has to handle. They stay JSON-RPC errors, instead of becoming a result for the
/// model.
const FOR_THE_CLIENT: [i64; 2] = [URL_ELICITATION_REQUIRED, code::MISSING_CLIENT_CAPABILITY];

/// What a request needs in order to call the gate.
pub(super) struct Context {
    pub(super) live: LiveView,
    pub(super) caller: Arc<dyn Caller>,
    pub(super) meta: Option<JsonText>,
    pub(super) keyed: Option<Keyed>,
    pub(super) held: Option<Held>,
    /// Receives the run that the call starts, if the client supports MCP's tasks extension.
    pub(super) task: Option<RunReceiver>,
}

impl Context {
    async fn call(&self, request: CallRequest) -> Result<ToolResult> {
        let mut request = request.with_caller(Arc::clone(&self.caller));
        if let Some(keyed) = &self.keyed {
            request = keyed.apply(request);
        }
        if let Some(held) = &self.held {
            request = request.holding(Arc::clone(held));
        }
        if let Some(task) = &self.task {
            request = request.reporting_run_to(task);
        }
        if let Some(meta) = &self.meta {
            request = request.with_meta(meta.clone());
        }
        self.live.call(request).await
    }

    pub(super) async fn request(&self, operation: Operation) -> Result<JsonText> {
        self.live.request(self.on_behalf(OfferingRequest::new(operation))).await
    }

    fn on_behalf(&self, request: OfferingRequest) -> OfferingRequest {
        let request = request.with_caller(Arc::clone(&self.caller));
        match &self.meta {
            Some(meta) => request.with_meta(meta.clone()),
            None => request,
        }
    }
}

pub(super) async fn answer(
    context: &Context,
    name: &str,
    arguments: Option<&JsonText>,
    version: Version,
) -> Result<JsonText, RpcError> {
    let input = arguments.map(|arguments| Input::parse(arguments, context.live.toolbox().limits()));
    let input = input.transpose().map_err(|error| refusal(code::INVALID_PARAMS, &error))?.unwrap_or_default();
    let outcome = if name.starts_with(OWN_TOOL_PREFIX) {
        Box::pin(own_tool(context, name, input)).await?
    } else {
        match context.call(CallRequest::listed(name.to_owned(), input)).await {
            Err(error) if error.code() == ErrorCode::UnknownAction => {
                return Err(refusal(code::INVALID_PARAMS, &error));
            }
            Ok(result) if breaks_output_schema(&context.live, name, &result).await => {
                let kept = ObjectWriter::default().with_members(result.as_json(), &["isError"]);
                ToolResult::from_json(kept.with("isError", &true).finish())
            }
            outcome => outcome,
        }
    };
    if let Some(run) = context.task.as_ref().and_then(RunReceiver::take).filter(|run| !run.state.has_ended())
    {
        return Ok(super::tasks::created(&run));
    }
    let result = outcome.or_else(|error| match error.protocol_error() {
        Some(upstream) if FOR_THE_CLIENT.contains(&upstream.code) => Err(passed_on(upstream)),
        _ => Ok(ToolResult::from_error(&error)),
    })?;
    let result = clients::mend(result, &context.caller.who());
    Ok(aside(result.as_json().as_str().len(), move || for_client(&result, version)).await)
}

/// Runs one of the toolbox's own tools. The outer error means that there is no such tool.
async fn own_tool(context: &Context, name: &str, input: Input) -> Result<Result<ToolResult>, RpcError> {
    let tools = match context.live.current().await {
        Ok(view) => context.live.own_tools(view),
        Err(error) => return Ok(Err(error)),
    };
    // Tools that only forward a call are light. The others search, describe or edit the catalog, or read a large result.
    let weight =
        if [CALL_TOOL, CALL_READ_TOOL, RUN_TOOL].contains(&name) { Weight::Light } else { Weight::Heavy };
    let toolbox = context.live.toolbox();
    let outcome = match toolbox.aside(weight, tools.interpret(name, input, Arc::clone(&context.caller))).await
    {
        Ok(Intent::Answered(result)) => Ok(result),
        Ok(Intent::Call(request)) => context.call(request).await,
        Ok(Intent::Request(request)) => {
            toolbox.aside(Weight::Heavy, context.live.request_as_result(context.on_behalf(request))).await
        }
        Ok(Intent::Ask(_)) => Err(Error::new(ErrorCode::Unsupported, "an MCP client asks its user itself")),
        Err(error) => Err(error),
    };
    match outcome {
        // Only an unknown own tool is a protocol error. An unknown id in its input is a result, so that the model can correct
        // it.
        Err(error) if error.code() == ErrorCode::UnknownAction && !tools.has(name) => {
            Err(refusal(code::INVALID_PARAMS, &error))
        }
        outcome => Ok(outcome),
    }
}

/// Whether truncation removed the structured content that the output schema promises. Clients discard such a result, including
/// its text, unless it is marked as an error.
async fn breaks_output_schema(live: &LiveView, name: &str, result: &ToolResult) -> bool {
    result.is_truncated()
        && result.structured_content().is_none()
        && live.current().await.is_ok_and(|view| {
            view.get_listed(name).is_some_and(|visible| visible.action.definition().output_schema.is_some())
        })
}
