//! What a caller asks for.

use std::sync::Arc;

use kitbag_core::{Input, JsonText, Result, View, Visible};
use kitbag_ports::{Caller, Operation, Unattended};

/// One call, on its way to the gate.
#[must_use]
pub struct CallRequest {
    pub(super) name: Name,
    pub(super) input: Input,
    pub(super) caller: Arc<dyn Caller>,
    pub(super) meta: Option<JsonText>,
}

/// How the caller named the action.
pub(super) struct Name {
    pub(super) text: String,
    is_listed: bool,
}

impl Name {
    pub(super) fn look_up<'a>(&self, view: &'a View) -> Result<&'a Visible> {
        if self.is_listed { view.find_listed(&self.text) } else { view.find(&self.text) }
    }
}

impl CallRequest {
    /// A call of any visible action, by its id.
    pub fn new(id: impl Into<String>, input: Input) -> Self {
        Self {
            name: Name { text: id.into(), is_listed: false },
            input,
            caller: Arc::new(Unattended),
            meta: None,
        }
    }

    /// A call of a direct action, by the name under which it is listed.
    pub fn listed(name: impl Into<String>, input: Input) -> Self {
        let mut request = Self::new(name, input);
        request.name.is_listed = true;
        request
    }

    /// Says who is calling, and where progress, logs and questions go.
    pub fn with_caller(mut self, caller: Arc<dyn Caller>) -> Self {
        self.caller = caller;
        self
    }

    /// Passes an MCP `_meta` object on to the tool.
    pub fn with_meta(mut self, meta: JsonText) -> Self {
        self.meta = Some(meta);
        self
    }
}

/// Reading a resource, getting a prompt or completing an argument, on its way to the gate.
#[must_use]
pub struct OfferingRequest {
    pub(super) operation: Operation,
    pub(super) caller: Arc<dyn Caller>,
    pub(super) meta: Option<JsonText>,
}

impl OfferingRequest {
    /// An operation, in the names and URIs that the view shows.
    pub fn new(operation: Operation) -> Self {
        Self { operation, caller: Arc::new(Unattended), meta: None }
    }

    /// Says who is asking, and where progress, logs and questions go.
    pub fn with_caller(mut self, caller: Arc<dyn Caller>) -> Self {
        self.caller = caller;
        self
    }

    /// Passes an MCP `_meta` object on to the tool.
    pub fn with_meta(mut self, meta: JsonText) -> Self {
        self.meta = Some(meta);
        self
    }
}
