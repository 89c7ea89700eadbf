//! One call or request, on its way through the gate.

use std::sync::Arc;

use kitbag_core::{Action, Error, ErrorCode, Input, JsonText, OfferingKind, Tool};
use kitbag_ports::{Caller, Operation};

use crate::{PreparedView, Toolbox};

/// What has been found in the view.
pub(super) struct Passage {
    pub(super) view: PreparedView,
    pub(super) tool: Arc<Tool>,
    /// The name or URI as the caller gave it.
    pub(super) asked: String,
    pub(super) work: Work,
    pub(super) caller: Arc<dyn Caller>,
    pub(super) meta: Option<JsonText>,
}

/// What the tool is to do, in its own names.
pub(super) enum Work {
    Call(Action, Input),
    Request(OfferingKind, Operation),
}

impl Passage {
    pub(super) fn toolbox(&self) -> &Toolbox {
        &self.view.0.toolbox
    }

    /// What messages call it.
    pub(super) fn subject(&self) -> &str {
        match &self.work {
            Work::Call(action, _) => action.id().as_str(),
            Work::Request(..) => &self.asked,
        }
    }

    /// The answer that it would have got if the view had never had it.
    pub(super) fn unknown(&self) -> Error {
        match &self.work {
            Work::Call(..) => self.view.unknown(&self.asked),
            Work::Request(kind, _) => unknown_offering(*kind, &self.asked),
        }
    }
}

pub(super) fn unknown_offering(kind: OfferingKind, asked: &str) -> Error {
    let shown = asked[..asked.floor_char_boundary(200)].escape_debug();
    let (code, noun) = match kind {
        OfferingKind::Prompt => (ErrorCode::UnknownPrompt, "prompt"),
        _ => (ErrorCode::UnknownResource, "resource"),
    };
    Error::new(code, format!("there is no {noun} `{shown}`"))
        .with_hint(format!("list the {noun}s to see which there are"))
}
