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
/// A server's errors that are meant for the client's own code, and would be lost in a result for the model.
const FOR_THE_CLIENT: [i64; 2] = [URL_ELICITATION_REQUIRED, code::MISSING_CLIENT_CAPABILITY];

/// What one request takes through the gate.
pub(super) struct Context {
    pub(super) live: LiveView,
    pub(super) caller: Arc<dyn Caller>,
    pub(super) meta: Option<JsonText>,
    pub(super) keyed: Option<Keyed>,
    pub(super) held: Option<Held>,
    /// Is given the call's run, if its client has tasks.
    pub(super) task: Option<RunReceiver>,
}

impl Context {
    async fn call(&self, request: CallRequest) -> Result<ToolResult> {
        let request = request.with_caller(Arc::clone(&self.caller));
        let request = self.keyed.iter().fold(request, |request, keyed| keyed.apply(request));
        let request = self.held.iter().cloned().fold(request, CallRequest::holding);
        let request = self.task.iter().fold(request, CallRequest::reporting_run_to);
        self.live.call(self.meta.iter().cloned().fold(request, CallRequest::with_meta)).await
    }

    pub(super) async fn request(&self, operation: Operation) -> Result<JsonText> {
        self.live.request(self.on_behalf(OfferingRequest::new(operation))).await
    }

    fn on_behalf(&self, request: OfferingRequest) -> OfferingRequest {
        let request = request.with_caller(Arc::clone(&self.caller));
        self.meta.iter().cloned().fold(request, OfferingRequest::with_meta)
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

/// Runs one of the toolbox's own tools. The outer error says that it is not listed.
async fn own_tool(context: &Context, name: &str, input: Input) -> Result<Result<ToolResult>, RpcError> {
    let tools = match context.live.current().await {
        Ok(view) => context.live.own_tools(view),
        Err(error) => return Ok(Err(error)),
    };
    // The others search or describe the catalog, edit it, or read a large result.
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
        // If the tool that was called exists, an unknown id in its input is a mistake for the model to read and mend.
        Err(error) if error.code() == ErrorCode::UnknownAction && !tools.has(name) => {
            Err(refusal(code::INVALID_PARAMS, &error))
        }
        outcome => Ok(outcome),
    }
}

/// Whether truncation took the structured content that the listing promises. Clients throw such a result
/// away, text and all, unless it is an error.
async fn breaks_output_schema(live: &LiveView, name: &str, result: &ToolResult) -> bool {
    result.is_truncated()
        && result.structured_content().is_none()
        && live.current().await.is_ok_and(|view| {
            view.get_listed(name).is_some_and(|visible| visible.action.definition().output_schema.is_some())
        })
}
