//! Fences the answers and errors of a tool, for a loadout with `markUntrusted`.

use kitbag_core::{Error, ErrorCode, ErrorKind, JsonText};
use kitbag_ports::Operation;

use super::call::{GateCall, Work};
use crate::fence::Fence;

/// Fences the answer to reading a resource or getting a prompt. The answer is rebuilt, so that no part of it passes unfenced.
pub(super) fn offering(gated: &GateCall, answer: JsonText, fence: Option<&Fence>) -> JsonText {
    JsonText::from_value(&match (fence, &gated.work) {
        (Some(fence), Work::Request(_, Operation::Read(_))) => fence.contents(&answer, &gated.asked),
        (Some(fence), Work::Request(_, Operation::GetPrompt { .. })) => fence.messages(&answer),
        _ => return answer,
    })
}

/// Fences the message of an error that may quote the tool: a failure, a held action, or any error after the call was sent.
pub(super) fn error(gated: &GateCall, error: Error, fence: Option<&Fence>) -> Error {
    let may_quote = error.kind() == ErrorKind::Failed || error.code() == ErrorCode::Held;
    let Some(fence) = fence.filter(|_| may_quote || gated.may_have_run()) else { return error };
    let mut room = Fence::MAX_TEXT_BYTES;
    let fenced = Error::new(error.code(), fence.within(error.message(), &mut room));
    fenced.with_hint_of(&error)
}
