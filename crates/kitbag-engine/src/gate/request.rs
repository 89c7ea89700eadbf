//! What a caller asks for.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{Input, JsonText, RUN_TOOL, Result, RunOnceKey};
use kitbag_ports::{Caller, Manifest, Operation, Origin, Unattended};

use super::call::{GateCall, Work};
use crate::{
    PreparedView, ScriptRequest,
    scripts::{InnerCall, RunReceiver, RunTerms},
};

/// One call, on its way to the gate.
#[must_use]
pub struct CallRequest {
    pub(super) name: Name,
    pub(super) input: Input,
    pub(super) caller: Arc<dyn Caller>,
    meta: Option<JsonText>,
    pub(super) key: Option<RunOnceKey>,
    pub(super) origin: Origin,
    pub(super) is_reading_only: bool,
    pub(super) cancelled: Option<BoxFuture<'static, ()>>,
    pub(super) held: Option<Arc<dyn Send + Sync>>,
    /// The script, if this is a call of `toolbox_run` and not of an action.
    pub(super) script: Option<Box<ScriptRequest>>,
    /// The call's link to its run, if a script makes it.
    pub(super) inner: Option<Arc<InnerCall>>,
    pub(super) run_terms: RunTerms,
}

/// How the caller named the action.
pub(super) struct Name {
    pub(super) text: String,
    is_listed: bool,
}

impl CallRequest {
    /// A call of any visible action, by its id.
    pub fn new(id: impl Into<String>, input: Input) -> Self {
        Self {
            name: Name { text: id.into(), is_listed: false },
            input,
            caller: Arc::new(Unattended),
            meta: None,
            key: None,
            origin: Origin::default(),
            is_reading_only: false,
            cancelled: None,
            held: None,
            script: None,
            inner: None,
            run_terms: RunTerms::default(),
        }
    }

    /// A call of a direct action, by the name under which it is listed.
    pub fn listed(name: impl Into<String>, input: Input) -> Self {
        let mut request = Self::new(name, input);
        request.name.is_listed = true;
        request
    }

    /// A model's call of `toolbox_run`. It takes a caller, a key and the rest as any call does.
    pub(crate) fn of_script(script: ScriptRequest) -> Self {
        Self { script: Some(Box::new(script)), ..Self::new(RUN_TOOL, Input::default()) }
    }

    /// Turns a call of `toolbox_run` into its script's request. A call of an action is given back as the error.
    #[allow(clippy::result_large_err, reason = "it is taken apart at once")]
    pub(super) fn into_script(mut self) -> Result<ScriptRequest, Self> {
        let Some(script) = self.script.take() else { return Err(self) };
        Ok(script.for_agent(self.caller, self.key, self.origin, self.cancelled, self.held, self.run_terms))
    }

    pub(crate) fn within(mut self, call: Arc<InnerCall>) -> Self {
        self.inner = Some(call);
        self
    }

    /// Says who is calling, and where progress, logs and questions go.
    pub fn with_caller(mut self, caller: Arc<dyn Caller>) -> Self {
        self.caller = caller;
        self
    }

    /// Makes the call run at most once for this key within its loadout. The same key and input get the same answer,
    /// from any process, for a day. Dropping the future no longer cancels the call.
    pub fn with_key(mut self, key: RunOnceKey) -> Self {
        self.key = Some(key);
        self
    }

    /// Says which session or run the call belongs to. A session's keys are kept until
    /// [`finish_session`](crate::Toolbox::finish_session).
    pub fn with_origin(mut self, origin: Origin) -> Self {
        self.origin = origin;
        self
    }

    /// Cancels the call when `cancelled` is ready, even if the call has a key.
    pub fn cancelled_by(mut self, cancelled: impl Future<Output = ()> + Send + 'static) -> Self {
        self.cancelled = Some(cancelled.boxed());
        self
    }

    /// Keeps `held`, such as a place in a quota, until the call has ended. A keyed call outlives its future.
    pub fn holding(mut self, held: Arc<dyn Send + Sync>) -> Self {
        self.held = Some(held);
        self
    }

    /// Hands the run to `receiver`, if the call is of a script or an agent. The caller then has to deal with that run's
    /// questions.
    pub fn reporting_run_to(mut self, receiver: &RunReceiver) -> Self {
        self.run_terms.receiver = Some(receiver.clone());
        self
    }

    /// Whether `view` has the call's action.
    pub(super) fn is_in(&self, view: &PreparedView) -> bool {
        let Name { text, is_listed } = &self.name;
        if *is_listed {
            view.get_listed(text).is_some() || view.get_for_app(text).is_some()
        } else {
            view.get(text).is_some()
        }
    }

    /// Makes the gate refuse the call unless its action only reads.
    pub(crate) fn reading_only(mut self) -> Self {
        self.is_reading_only = true;
        self
    }

    pub(super) fn look_up(self, view: PreparedView, newest: &Manifest) -> Result<GateCall> {
        let Self { name, input, caller, meta, key, origin, inner, run_terms, .. } = self;
        let for_app = || view.get_for_app(&name.text).filter(|_| caller.abilities().shows_apps);
        let shown = match name.is_listed {
            true => {
                view.get_listed(&name.text).or_else(for_app).map_or_else(|| view.find_listed(&name.text), Ok)
            }
            false => view.find(&name.text),
        }?;
        let tool = shown.tool.clone();
        let action = shown.tool.action(shown.action.id().name()).unwrap_or(&shown.action).clone();
        Ok(GateCall {
            is_for_page: name.is_listed && view.get_listed(&name.text).is_none(),
            meta,
            key,
            origin,
            inner,
            run_terms,
            ..GateCall::new(view, newest, tool, name.text, Work::Call(action, input), caller)
        })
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
