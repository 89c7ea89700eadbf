//! The list of a run's calls and the lines that it logs, each within bounds.

use kitbag_core::{DESCRIBE_TOOL, ErrorCode, JsonText, SEARCH_TOOL};
use kitbag_ports::script::{Fault, Operation, Request};

use super::{CallState, ScriptCall, journal::Entry};

const SHOWN_BYTES: usize = 200;
const MAX_LOG_BYTES: usize = 64 << 10;

impl ScriptCall {
    pub(super) fn requested(request: &Request, can_change_something: bool) -> Self {
        let action = match &request.operation {
            Operation::Call(id) => clipped(id),
            Operation::Search => SEARCH_TOOL.to_owned(),
            Operation::Describe => DESCRIBE_TOOL.to_owned(),
            Operation::Sleep => "sleep".to_owned(),
            Operation::Ask => "ask".to_owned(),
            Operation::Agent => "agent".to_owned(),
        };
        let input = can_change_something.then(|| clipped(request.input.as_str()));
        Self { action, input, outcome: CallState::Open, code: None }
    }

    pub(super) fn end(&mut self, outcome: &Result<JsonText, Fault>) {
        self.code = outcome.as_ref().err().map(|fault| fault.code);
        self.outcome = match self.code {
            None => CallState::Ok,
            Some(ErrorCode::Uncertain | ErrorCode::Timeout | ErrorCode::Cancelled) => CallState::Uncertain,
            Some(_) => CallState::Failed,
        };
    }
}

/// The calls that a journal records, with their outcomes.
pub(super) fn calls_in(entries: &[Entry]) -> Vec<ScriptCall> {
    let mut all = Vec::<ScriptCall>::new();
    for entry in entries {
        let Entry::Step { delivery, calls, .. } = entry else { continue };
        if let Some((delivery, call)) =
            delivery.as_ref().and_then(|it| Some((it, all.get_mut(it.request as usize)?)))
        {
            call.end(&delivery.outcome);
        }
        all.extend_from_slice(calls);
    }
    all
}

fn clipped(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    format!("{kept}{}", if kept.len() < text.len() { "…" } else { "" })
}

#[derive(Default)]
pub(super) struct Logs {
    pub(super) lines: Vec<String>,
    bytes: usize,
}

impl Logs {
    pub(super) fn add(&mut self, mut line: String) {
        let Some(room) = MAX_LOG_BYTES.checked_sub(self.bytes) else { return };
        self.bytes += line.len() + r#""","#.len();
        line.truncate(line.floor_char_boundary(room));
        self.lines.push(line);
        if self.bytes > MAX_LOG_BYTES {
            self.lines.push(format!("[what was logged past {MAX_LOG_BYTES} bytes is left out]"));
        }
    }
}
