//! Checks a result against the output schema that its action declares, and bounds it.

use kitbag_core::{Error, ErrorCode, JsonText, Result, ToolResult};

use super::call::{GateCall, Work};
use crate::{Weight, schema};

/// The weight of finishing `answer`. Checking it against a schema can be slow whatever its size.
pub(super) fn weight(gated: &GateCall, answer: &JsonText) -> Weight {
    let is_checked = gated.tool.definition().source.mcp().is_none()
        && matches!(&gated.work, Work::Call(action, _) if action.definition().output_schema.is_some());
    Weight::checking_if(is_checked).max(Weight::of_result(answer.as_str().len()))
}

const QUOTED_CHARACTERS: usize = 2000;

pub(super) fn finish(gated: &GateCall, answer: JsonText) -> Result<ToolResult> {
    let result = ToolResult::from_json(answer)?;
    check(gated, &result)?;
    Ok(result.bounded(gated.tool.definition().source.max_output_bytes))
}

/// Checks `result` against its action's output schema. An MCP server's results are left for its clients to check.
fn check(gated: &GateCall, result: &ToolResult) -> Result<()> {
    let Work::Call(action, _) = &gated.work else { return Ok(()) };
    let (view, limits) = (&gated.view.0, gated.toolbox().limits());
    let declared =
        action.definition().output_schema.as_ref().filter(|_| gated.tool.definition().source.mcp().is_none());
    let Some(declared) = declared.filter(|_| !result.is_error()) else { return Ok(()) };
    let validator = view.validators_of(action).of(action.id(), schema::Side::Output, declared, limits)?;
    let fault = match result.structured_content().map(|structured| structured.to_value(limits)).transpose()? {
        // The call has run, so the error quotes its output, which has been redacted already.
        None => format!("it is not JSON, and begins: {:.QUOTED_CHARACTERS$}", result.joined_text()),
        // A value that is not an object is wrapped as `{"result": value}`.
        Some(value) => {
            let unwrapped = value
                .get("result")
                .filter(|inner| !inner.is_object() && value.as_object().is_some_and(|all| all.len() == 1));
            match validator.validate(unwrapped.unwrap_or(&value)) {
                Err(fault) if !validator.is_valid(&value) => schema::describe_at(&fault),
                _ => return Ok(()),
            }
        }
    };
    Err(Error::new(
        ErrorCode::InvalidOutput,
        format!("`{}` ran, and its answer breaks its output schema: {fault}", action.id()),
    )
    .with_hint("do not repeat the call for this; the action's `outputSchema` needs correcting or removing"))
}
