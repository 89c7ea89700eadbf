//! One call as a span, in the words of OpenTelemetry's conventions for MCP and generative AI.

use kitbag_core::ErrorCode;
use kitbag_ports::{CallEnd, CallKind, CallOutcome, CallStart, Channel, Observation, TraceContext};
use opentelemetry::{
    Context, KeyValue,
    trace::{Span as _, SpanBuilder, SpanContext, SpanKind, Status, TraceContextExt, TraceFlags},
};
use opentelemetry_sdk::trace::{SdkTracer, Span};

const EXECUTE_TOOL: &str = "execute_tool";

pub(super) struct CallSpan {
    span: Span,
    /// Kept for its `tracestate`, which is passed on unchanged.
    parent: Option<TraceContext>,
}

impl CallSpan {
    pub(super) fn start(tracer: &SdkTracer, call: &CallStart<'_>) -> Self {
        let (method, is_mcp) = (method(call.kind), call.channel == Channel::Mcp);
        let is_tool = matches!(call.kind, CallKind::Action | CallKind::Own);
        let operation = if is_tool && !is_mcp { EXECUTE_TOOL } else { method };
        let name = call.name.map_or_else(|| operation.to_owned(), |name| format!("{operation} {name}"));
        let texts = [
            ("mcp.method.name", is_mcp.then_some(method)),
            ("gen_ai.operation.name", is_tool.then_some(EXECUTE_TOOL)),
            (if is_tool { "gen_ai.tool.name" } else { "gen_ai.prompt.name" }, call.name),
            ("gen_ai.conversation.id", call.session),
            ("kitbag.owner", Some(call.owner.as_str())),
            ("kitbag.caller", Some(call.who)),
            ("kitbag.loadout", call.loadout.map(|name| name.as_str())),
            ("kitbag.tool.id", call.tool.map(|tool| tool.id().as_str())),
            ("kitbag.tool.type", call.tool.map(|tool| tool.definition().source.type_name())),
        ];
        let texts = texts.into_iter().filter_map(|(key, text)| Some(KeyValue::new(key, text?.to_owned())));
        let span = SpanBuilder::from_name(name)
            .with_kind(if call.channel == Channel::Local { SpanKind::Internal } else { SpanKind::Server })
            .with_attributes(texts.chain([number("kitbag.revision", call.revision.0)]))
            .start_with_context(tracer, &call.parent.map_or_else(Context::new, remote));
        Self { span, parent: call.parent.cloned() }
    }
}

impl Observation for CallSpan {
    fn trace(&self) -> Option<TraceContext> {
        let own = self.span.span_context();
        TraceContext::new(
            u128::from_be_bytes(own.trace_id().to_bytes()),
            u64::from_be_bytes(own.span_id().to_bytes()),
            own.trace_flags().to_u8(),
            self.parent.as_ref().and_then(TraceContext::tracestate),
        )
    }

    fn end(mut self: Box<Self>, end: &CallEnd) {
        self.span.set_attributes([
            KeyValue::new("kitbag.outcome", end.outcome.as_str()),
            KeyValue::new("kitbag.replayed", end.replayed),
            number("kitbag.input.bytes", end.input_bytes),
            number("kitbag.output.bytes", end.output_bytes),
        ]);
        if end.outcome != CallOutcome::Ok {
            let uncoded = if end.outcome == CallOutcome::Error { "tool_error" } else { end.outcome.as_str() };
            let kind = end.code.map_or(uncoded, ErrorCode::as_str);
            self.span.set_attribute(KeyValue::new("error.type", kind));
            // Use only the error's kind, since its message can quote input or output.
            self.span.set_status(Status::error(kind));
        }
        self.span.end();
    }
}

fn method(kind: CallKind) -> &'static str {
    match kind {
        CallKind::Read => "resources/read",
        CallKind::Subscribe => "resources/subscribe",
        CallKind::Unsubscribe => "resources/unsubscribe",
        CallKind::Prompt => "prompts/get",
        CallKind::Complete => "completion/complete",
        _ => "tools/call",
    }
}

fn number(key: &'static str, value: impl TryInto<i64>) -> KeyValue {
    KeyValue::new(key, value.try_into().unwrap_or(i64::MAX))
}

fn remote(parent: &TraceContext) -> Context {
    /// The sampled and random flags. W3C Trace Context says that a new span must clear any flag that it does not know.
    const KNOWN_FLAGS: u8 = 0b11;
    let state = parent.tracestate().and_then(|state| state.parse().ok()).unwrap_or_default();
    let flags = TraceFlags::new(parent.flags() & KNOWN_FLAGS);
    let span = SpanContext::new(parent.trace_id().into(), parent.span_id().into(), flags, true, state);
    Context::new().with_remote_span_context(span)
}
