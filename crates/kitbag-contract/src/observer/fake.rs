//! An observer that records calls, and panics if one is dropped without being ended.

use std::{
    sync::{Arc, Mutex},
    thread,
};

use kitbag_core::{OwnerId, ToolId};
use kitbag_ports::{CallEnd, CallKind, CallObserver, CallOutcome, CallStart, Observation, TraceContext};

use super::ObserverHarness;
use crate::run::lock;

/// One call, as a [`MemoryObserver`] was told of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Observed {
    /// Whose catalog it ran on.
    pub owner: OwnerId,
    /// What it asked for.
    pub kind: CallKind,
    /// Its tool, if the view had it.
    pub tool: Option<ToolId>,
    /// The name that it asked for, if the view had that.
    pub name: Option<String>,
    /// The caller's trace context.
    pub parent: Option<TraceContext>,
    /// How it ended, once it has.
    pub end: Option<CallEnd>,
}

/// Remembers every call. Clones share their memory, and it is its own harness.
///
/// A call in a trace gets a span whose id is its parent's with every bit flipped.
#[derive(Clone, Debug, Default)]
pub struct MemoryObserver(Arc<Mutex<Vec<Observed>>>);

impl MemoryObserver {
    /// The calls, in the order in which they began.
    pub fn calls(&self) -> Vec<Observed> {
        lock(&self.0).clone()
    }
}

impl CallObserver for MemoryObserver {
    fn begin(&self, call: &CallStart<'_>) -> Box<dyn Observation> {
        let mut calls = lock(&self.0);
        calls.push(Observed {
            owner: call.owner.clone(),
            kind: call.kind,
            tool: call.tool.map(|tool| tool.id().clone()),
            name: call.name.map(str::to_owned),
            parent: call.parent.cloned(),
            end: None,
        });
        Box::new(Running { observer: self.clone(), index: calls.len() - 1 })
    }
}

impl ObserverHarness for MemoryObserver {
    fn observer(&self) -> Arc<dyn CallObserver> {
        Arc::new(self.clone())
    }

    fn reported(&self) -> Vec<(String, CallOutcome)> {
        lock(&self.0).iter().filter_map(|call| Some((call.owner.to_string(), call.end?.outcome))).collect()
    }
}

struct Running {
    observer: MemoryObserver,
    index: usize,
}

impl Observation for Running {
    fn trace(&self) -> Option<TraceContext> {
        let parent = lock(&self.observer.0)[self.index].parent.clone()?;
        TraceContext::new(parent.trace_id(), !parent.span_id(), parent.flags(), parent.tracestate())
    }

    fn end(self: Box<Self>, end: &CallEnd) {
        lock(&self.observer.0)[self.index].end = Some(*end);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let has_ended = lock(&self.observer.0)[self.index].end.is_some();
        assert!(has_ended || thread::panicking(), "a call was dropped, and its observer was not told");
    }
}
