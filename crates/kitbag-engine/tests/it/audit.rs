//! The record that each call leaves.

use std::sync::Arc;

use kitbag_contract::Behaviour;
use kitbag_core::{Error, ErrorCode, Limits};
use kitbag_engine::{AuditRecord, CallOutcome, OfferingRequest};
use kitbag_ports::{Operation, Unattended};
use serde_json::json;

use crate::{faults::Step, rig::*};

async fn log(rig: &Rig) -> Vec<AuditRecord> {
    rig.audit_after(0, usize::MAX).await.unwrap()
}

#[test]
fn every_call_is_recorded_however_it_ends() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        rig.call("notes_read").await.unwrap();
        rig.call("notes.absent").await.unwrap_err();
        rig.view().await.request(OfferingRequest::new(Operation::Read("a://b".into()))).await.unwrap_err();
        for behaviour in
            [Behaviour::Fail("no".into()), Behaviour::Error(Error::new(ErrorCode::Upstream, "no"))]
        {
            rig.driver.behave("notes.read", behaviour);
            let _ = rig.call("notes.read").await;
        }
        let call = rig.hang().await;
        pass(3).await;
        call.abort();
        call.await.unwrap_err();

        let log = log(&rig).await;
        let ends: Vec<_> =
            log.iter().map(|record| (record.action.as_str(), record.outcome, record.code)).collect();
        let expected = [
            ("notes.read", CallOutcome::Ok, None),
            ("notes.absent", CallOutcome::Refused, Some(ErrorCode::UnknownAction)),
            ("read a://b", CallOutcome::Refused, Some(ErrorCode::UnknownResource)),
            ("notes.read", CallOutcome::Error, Some(ErrorCode::ToolError)),
            ("notes.read", CallOutcome::Failed, Some(ErrorCode::Upstream)),
            ("notes.write", CallOutcome::Cancelled, Some(ErrorCode::Cancelled)),
        ];
        assert_eq!(ends, expected);
        assert_eq!(log[5].duration_ms.round(), 3_000.0);
    });
}

#[test]
fn a_record_has_sizes_and_has_content_only_if_the_loadout_asks() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        let call = || with_input("notes.read", json!({ "q": "private" })).with_key(id("k"));
        let view = rig.agent(json!({})).await;
        let result = view.call(call()).await.unwrap();
        let first = log(&rig).await.remove(0);
        assert_eq!(
            (&*first.who, first.loadout, first.revision),
            ("host", Some(id("agent")), view.revision())
        );
        assert_eq!((first.input_bytes, first.output_bytes), (15, result.as_json().as_str().len()));
        assert!(!first.replayed && !rig.stored("audit").await[0].1.as_str().contains("private"));

        rig.agent(json!({ "auditContent": true })).await.call(call()).await.unwrap();
        let second = log(&rig).await.remove(1);
        assert_eq!((second.replayed, second.key), (true, Some(id("k"))));
        assert_eq!(value(&second.input.unwrap()), json!({ "q": "private" }));
        assert_eq!(second.output.as_ref(), Some(result.as_json()));
    });
}

#[test]
fn records_are_written_in_one_batch_and_only_the_newest_are_kept() {
    paused(async {
        let mut limits = Limits::default();
        limits.audit_entries = 10;
        let rig = Rig::built(|builder| builder.limits(limits));
        for _ in 0..2 {
            for _ in 0..25 {
                rig.manage(Arc::new(Unattended)).record("edit", async { Ok(()) }).await.unwrap();
            }
            let noted = rig.backend.writes();
            pass(2).await;
            // One write adds the calls' endings to the journal, one stores the batch, and one deletes the journal.
            assert_eq!(rig.backend.writes() - noted, 3);
            assert_eq!(rig.stored("audit").await.len(), 10);
        }
        let numbers =
            |records: Vec<AuditRecord>| records.iter().map(|record| record.number).collect::<Vec<_>>();
        assert_eq!(numbers(rig.audit_after(0, 2).await.unwrap()), [41, 42]);
        assert_eq!(numbers(rig.audit_before(Some(50), 2).await.unwrap()), [49, 48]);
    });
}

#[test]
fn a_batch_that_the_store_refused_is_written_once_it_is_back() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        rig.call("notes.read").await.unwrap();
        rig.backend.fail(Step::Write);
        pass(20).await;
        rig.backend.mend();
        pass(20).await;
        assert_eq!(rig.stored("audit").await.len(), 1);
    });
}

#[test]
fn a_shutdown_writes_the_records_of_the_calls_that_it_ends() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        rig.call("notes.read").await.unwrap();
        rig.hang().await;
        rig.shutdown().await;
        let (last_number, _) = rig.stored("audit").await.pop().unwrap();
        assert_eq!(last_number.parse(), Ok(2));
    });
}

#[test]
fn a_cursor_may_stand_anywhere_in_a_page_and_pages_are_pruned_whole() {
    paused(async {
        let mut limits = Limits::default();
        limits.audit_entries = 400;
        let rig = Rig::built(|builder| builder.limits(limits));
        for number in 1..=503 {
            rig.manage(Arc::new(Unattended))
                .record(&format!("edit{number}"), async { Ok(()) })
                .await
                .unwrap();
        }
        let numbers = |records: Vec<AuditRecord>| {
            assert!(records.iter().all(|record| record.action.ends_with(&format!("edit{}", record.number))));
            records.iter().map(|record| record.number).collect::<Vec<_>>()
        };
        assert_eq!(numbers(rig.audit_after(0, 1000).await.unwrap()), Vec::from_iter(101..=503));
        assert_eq!(numbers(rig.audit_before(None, 1000).await.unwrap()), Vec::from_iter((101..=503).rev()));
        for at in 200..210 {
            assert_eq!(numbers(rig.audit_after(at, 5).await.unwrap()), Vec::from_iter(at + 1..=at + 5));
            assert_eq!(
                numbers(rig.audit_before(Some(at), 5).await.unwrap()),
                Vec::from_iter((at - 5..at).rev())
            );
        }
    });
}
