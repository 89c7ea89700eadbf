//! Finds the tool behind a resource or a prompt.

use kitbag_core::{Error, ErrorCode, JsonText, ObjectWriter, OfferingKind, Result};
use kitbag_ports::{CallKind, Manifest, Operation};

use super::{
    OfferingRequest,
    call::{GateCall, Work, unknown_offering},
};
use crate::PreparedView;

/// Finds the resource or prompt in the view. A resource has to be listed, to fit a listed template, or to have been
/// linked in a result to this client.
pub(super) fn look_up(view: PreparedView, newest: &Manifest, request: OfferingRequest) -> Result<GateCall> {
    let OfferingRequest { mut operation, caller, meta } = request;
    let (kind, name, is_uri) = match &mut operation {
        Operation::Read(uri) | Operation::Subscribe(uri) | Operation::Unsubscribe(uri) => {
            (OfferingKind::Resource, uri, true)
        }
        Operation::GetPrompt { name, .. } => (OfferingKind::Prompt, name, false),
        Operation::Complete { of, key, .. } => (*of, key, false),
        _ => return Err(Error::new(ErrorCode::Unsupported, "this operation is not known to the gate")),
    };
    let asked = std::mem::take(name);
    let offerings = view.offerings();
    let listed =
        || offerings.find(kind, &asked).map(|offered| (&offered.tool, offered.offering.key.as_str()));
    let linked = || {
        Some((view.resource_tool(&view.0.toolbox.0.links.tool_of(caller.client(), &asked)?)?, asked.as_str()))
    };
    let found = match (is_uri, kind) {
        (true, _) => offerings.locate(&asked).or_else(linked),
        (false, OfferingKind::Prompt) => listed(),
        (false, _) => listed().or_else(|| offerings.locate(&asked)),
    };
    let (tool, own) = found.ok_or_else(|| unknown_offering(kind, &asked))?;
    own.clone_into(name);
    let tool = tool.clone();
    Ok(GateCall { meta, ..GateCall::new(view, newest, tool, asked, Work::Request(kind, operation), caller) })
}

/// What observers and the audit log call an operation.
pub(super) fn describe(operation: &Operation) -> (CallKind, String) {
    match operation {
        Operation::Read(uri) => (CallKind::Read, format!("read {uri}")),
        Operation::Subscribe(uri) => (CallKind::Subscribe, format!("subscribe {uri}")),
        Operation::Unsubscribe(uri) => (CallKind::Unsubscribe, format!("unsubscribe {uri}")),
        Operation::GetPrompt { name, .. } => (CallKind::Prompt, format!("prompt {name}")),
        Operation::Complete { key, .. } => (CallKind::Complete, format!("complete {key}")),
        _ => (CallKind::Own, "unknown".to_owned()),
    }
}

/// What a person who is asked to approve an operation is shown: MCP's method, and its exact input.
pub(super) fn for_approval(operation: &Operation) -> (&'static str, JsonText) {
    let input = ObjectWriter::default();
    let (method, input) = match operation {
        Operation::Read(uri) => ("resources/read", input.with("uri", uri)),
        Operation::Subscribe(uri) => ("resources/subscribe", input.with("uri", uri)),
        Operation::GetPrompt { name, arguments } => {
            ("prompts/get", input.with("name", name).with_some("arguments", arguments.as_ref()))
        }
        Operation::Complete { key, argument, context, .. } => (
            "completion/complete",
            input.with("of", key).with("argument", argument).with_some("context", context.as_ref()),
        ),
        _ => ("unknown", input),
    };
    (method, input.finish())
}

/// Rewrites the answer to a read, so that contents with the URI `own` have the URI `exposed`.
pub(super) fn renamed(answer: &JsonText, own: &str, exposed: &str) -> JsonText {
    let contents = answer
        .members()
        .get("contents")
        .and_then(|all| serde_json::from_str::<Vec<JsonText>>(all.get()).ok());
    let rename = |item: &JsonText| match item
        .members()
        .get("uri")
        .and_then(|uri| serde_json::from_str::<String>(uri.get()).ok())
    {
        Some(uri) if uri == own => {
            ObjectWriter::default().with("uri", exposed).with_members(item, &["uri"]).finish()
        }
        _ => item.clone(),
    };
    let contents: Vec<_> = contents.iter().flatten().map(rename).collect();
    ObjectWriter::default().with("contents", &contents).with_members(answer, &["contents"]).finish()
}

/// Refuses an answer past `maxOutputBytes`. It is not cut, since a part of a resource would be mistaken for the whole.
pub(super) fn check_size(gated: &GateCall, answer: &JsonText) -> Result<()> {
    let most = gated.tool.definition().source.max_output_bytes;
    if answer.as_str().len() <= most {
        return Ok(());
    }
    Err(Error::new(
        ErrorCode::TooLarge,
        format!("`{}` is larger than maxOutputBytes, {most} bytes", gated.subject()),
    )
    .with_hint("raise the tool's maxOutputBytes"))
}
