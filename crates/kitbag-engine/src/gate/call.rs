//! One call or request, on its way through the gate.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kitbag_core::{
    Action, Effect, Error, ErrorCode, Input, JsonText, Loadout, OfferingKind, Result, RunOnceKey, Tool,
};
use kitbag_ports::{Caller, Manifest, Operation, Origin, TraceContext};

use crate::{
    PreparedView, Toolbox,
    audit::Found,
    fence::Fence,
    results::Budget,
    scripts::{InnerCall, RunTerms},
};

/// A call whose action, or a request whose resource or prompt, has been found in the view.
pub(super) struct GateCall {
    pub(super) view: PreparedView,
    pub(super) tool: Arc<Tool>,
    /// The name or URI as the caller gave it.
    pub(super) asked: String,
    pub(super) work: Work,
    pub(super) caller: Arc<dyn Caller>,
    pub(super) meta: Option<JsonText>,
    pub(super) key: Option<RunOnceKey>,
    pub(super) origin: Origin,
    /// The call's link to its run, if a script makes it.
    pub(super) inner: Option<Arc<InnerCall>>,
    pub(super) trace: Option<TraceContext>,
    /// The loadout as it is now. Where the view has an older one, the protections of both apply.
    pub(super) loadout: Arc<Loadout>,
    /// For a sub-agent's call, the loadouts of its lineage, whose protections also apply.
    pub(super) inherited: Vec<Arc<Loadout>>,
    pub(super) run_terms: RunTerms,
    /// Whether the answer goes to an app's page and not to a model. Such an answer would be useless if cut or fenced.
    pub(super) is_for_page: bool,
    pub(super) is_sent: AtomicBool,
}

/// What the tool is to do, in its own names.
pub(super) enum Work {
    Call(Action, Input),
    Request(OfferingKind, Operation),
}

impl GateCall {
    pub(super) fn new(
        view: PreparedView,
        newest: &Manifest,
        tool: Arc<Tool>,
        asked: String,
        work: Work,
        caller: Arc<dyn Caller>,
    ) -> Self {
        let loadout = view.current_loadout(newest).clone();
        let is_sent = AtomicBool::new(false);
        Self {
            inherited: view.inherited_loadouts(newest),
            run_terms: RunTerms::default(),
            view,
            tool,
            asked,
            work,
            caller,
            meta: None,
            key: None,
            origin: Origin::default(),
            inner: None,
            trace: None,
            loadout,
            is_for_page: false,
            is_sent,
        }
    }

    pub(super) fn may_have_run(&self) -> bool {
        self.is_sent.load(Ordering::Relaxed)
    }

    /// Every loadout whose protections apply. Where two disagree, the later one holds.
    pub(super) fn loadouts(&self) -> impl Iterator<Item = &Loadout> {
        [self.view.loadout()].into_iter().chain(&self.inherited).chain([&self.loadout]).map(|it| &**it)
    }

    pub(super) fn needs_approval(&self) -> bool {
        self.loadouts().any(|loadout| match &self.work {
            Work::Call(action, _) => loadout.needs_approval(action),
            Work::Request(_, Operation::Unsubscribe(_)) => false,
            // Reading an app's page needs no approval. The call whose result the page shows is what gets approved.
            Work::Request(..) if self.page().is_some() => false,
            Work::Request(..) => loadout.needs_approval_to_read(self.tool.id()),
        })
    }

    /// If this reads an app's page, that page's URI as the tool knows it.
    pub(super) fn page(&self) -> Option<&str> {
        let Work::Request(_, Operation::Read(uri)) = &self.work else { return None };
        (self.asked == kitbag_core::exposed_page(self.tool.id(), uri)).then_some(uri)
    }

    pub(super) fn can_change_something(&self) -> bool {
        matches!(&self.work, Work::Call(action, _) if action.effect() != Effect::Read)
    }

    pub(super) fn makes_a_run(&self) -> bool {
        self.tool.definition().source.makes_runs()
    }

    pub(super) fn result_budget(&self) -> Option<Budget> {
        Budget::under(self.loadouts(), &*self.caller).filter(|_| !self.is_for_page)
    }

    pub(super) fn fence(&self) -> Result<Option<Fence>> {
        let origin = if let Work::Call(action, _) = &self.work {
            action.id().as_str()
        } else {
            self.tool.id().as_str()
        };
        if self.is_for_page || !self.loadouts().any(|it| it.mark_untrusted) {
            return Ok(None);
        }
        Fence::new(origin).map(Some)
    }

    pub(super) fn toolbox(&self) -> &Toolbox {
        &self.view.0.toolbox
    }

    /// Lets the caller read the resources that `answer` links to, if its view grants the tool's resources.
    pub(super) fn remember_links(&self, answer: &JsonText) {
        if self.view.resource_tool(self.tool.id()).is_some() {
            self.toolbox().0.links.remember(self.caller.client(), self.tool.id(), answer);
        }
    }

    /// The action's id or the resource's URI, as messages and records name it.
    pub(super) fn subject(&self) -> &str {
        match &self.work {
            Work::Call(action, _) => action.id().as_str(),
            Work::Request(..) => &self.asked,
        }
    }

    /// What observers are told about the call.
    pub(super) fn found(&self) -> Found<'_> {
        let is_named = matches!(self.work, Work::Call(..) | Work::Request(OfferingKind::Prompt, _));
        let name = is_named.then(|| self.subject());
        let session = self.origin.session.as_deref();
        Found { tool: Some(&self.tool), name, session }
    }

    /// The error that the call would get if the view did not have its action, resource or prompt.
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
