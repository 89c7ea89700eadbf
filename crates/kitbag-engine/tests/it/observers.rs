//! What observers are told, and which trace context a tool gets.

use std::sync::Arc;

use kitbag_contract::MemoryObserver;
use kitbag_engine::CallOutcome;
use kitbag_ports::{Caller, ClientId, TraceContext};
use serde_json::json;

use crate::rig::*;

struct Traced;

impl Caller for Traced {
    fn client(&self) -> ClientId {
        ClientId::HOST
    }

    fn trace(&self) -> Option<TraceContext> {
        TraceContext::new(7, 9, 1, Some("shop=1"))
    }
}

async fn observed() -> (Rig, MemoryObserver) {
    let observer = MemoryObserver::default();
    let rig = Rig::built(|builder| builder.observer(Arc::new(observer.clone())));
    rig.put(server("notes", json!({}))).await.unwrap();
    (rig, observer)
}

#[test]
fn an_observer_hears_of_every_end_and_of_no_name_that_the_view_lacks() {
    paused(async {
        let (rig, observer) = observed().await;
        rig.call("notes_read").await.unwrap();
        rig.call("notes.absent").await.unwrap_err();
        let call = rig.hang().await;
        assert_eq!(observer.calls()[2].end, None);
        call.abort();
        call.await.unwrap_err();

        let calls = observer.calls();
        let ends: Vec<_> =
            calls.iter().map(|it| (it.name.as_deref(), it.tool.is_some(), it.end.unwrap().outcome)).collect();
        let expected = [
            (Some("notes.read"), true, CallOutcome::Ok),
            (None, false, CallOutcome::Refused),
            (Some("notes.write"), true, CallOutcome::Cancelled),
        ];
        assert_eq!(ends, expected);
    });
}

#[test]
fn a_tool_gets_an_observers_span_or_else_the_callers() {
    paused(async {
        let ((watched, observer), plain) = (observed().await, Rig::with_notes(json!({})).await);
        // The fake observer's span id is the complement of its parent's.
        for (rig, span) in [(watched, !9), (plain, 9)] {
            rig.view().await.call(request("notes.read").with_caller(Arc::new(Traced))).await.unwrap();
            assert_eq!(rig.driver.calls()[0].trace, TraceContext::new(7, span, 1, Some("shop=1")));
        }
        assert_eq!(observer.calls()[0].parent, Traced.trace());
    });
}
