//! Asks a person once about all the calls of a run that wait together.

use std::sync::Arc;

use indexmap::IndexSet;
use kitbag_core::{Digest, Result};

use super::{
    ScriptWait,
    inner_call::{Shared, Unapproved},
    journal::{Change, Entry},
    record::Status,
};
use crate::approvals::{self, Approvals, MAX_INPUT_BYTES, Verdict};

/// Gets a verdict on as many of `waiting` as one request can show, and takes those out. If nobody gives one now, it
/// leaves the request and gives what the run waits for.
pub(super) async fn ask(shared: &Shared, waiting: &mut Vec<Unapproved>) -> Result<Option<ScriptWait>> {
    waiting.sort_by_key(|call| call.number);
    let mut bytes = 0;
    let fits = |call: &&Unapproved| {
        bytes += call.request.input.as_str().len();
        bytes <= MAX_INPUT_BYTES
    };
    let shown: Vec<_> = waiting.iter().take_while(fits).collect();
    let Some((first, others)) = shown.split_first() else { return Ok(None) };
    let request = first.request.joined(others.iter().map(|call| &call.request));
    let calls: Vec<_> = shown.iter().map(|call| (call.number, call.digest.clone())).collect();
    let actions: IndexSet<_> = shown.iter().map(|call| call.request.action.clone()).collect();
    let key = format!(
        "{}/{}",
        shared.id,
        Digest::of(calls.iter().map(|(number, digest)| format!("{number} {digest}")))
    );

    let (approvals, mut has_asked) = (&shared.view.0.toolbox.0.approvals, false);
    let approver = loop {
        let (verdict, mut writes) = approvals.verdict(&key, &request, shared.outermost()).await?;
        // A request about other calls was left before the catalog changed.
        let earlier = shared.journal.record().await.0.approval.filter(|earlier| *earlier != key);
        writes.extend(earlier.iter().flat_map(|earlier| Approvals::withdrawal(earlier)));
        let approver = match verdict {
            Verdict::Yes(approver) => Some(approver),
            Verdict::No => None,
            Verdict::Pending { id, is_new } => {
                let wait = ScriptWait::Approval {
                    id: id.clone(),
                    actions: Vec::from_iter(actions.clone()),
                    calls: calls.len() as u32,
                };
                if has_asked {
                    return Ok(Some(wait));
                }
                // The request is left before anybody is asked, so that it is there however the question ends.
                let (status, approval) = (Status::Waiting(vec![wait]), Some(key.clone()));
                let change = Change { writes, ..Change::default() };
                if !shared
                    .journal
                    .save(change, |record| (record.status, record.approval) = (status, approval))
                    .await?
                {
                    continue;
                }
                let _turn = shared.family.asking.lock().await;
                has_asked = true;
                let Some(is_yes) = approvals::ask(&*shared.caller, &request).await else {
                    if is_new {
                        approvals.announce(&id, &request);
                    }
                    continue;
                };
                writes = Approvals::withdrawal(&key).into();
                is_yes.then(|| shared.caller.approver())
            }
        };
        let entry = Some(Entry::Decided { calls: calls.clone(), approver: approver.clone() });
        let change = Change { entry, writes, ..Change::default() };
        if shared
            .journal
            .save(change, |record| (record.status, record.approval) = (Status::Running, None))
            .await?
        {
            break approver;
        }
    };
    let decided = calls.len();
    remember(shared, calls, &approver);
    waiting.drain(..decided);
    Ok(None)
}

pub(super) fn remember(shared: &Shared, calls: Vec<(u32, Digest)>, approver: &Option<Arc<str>>) {
    let verdicts = calls.into_iter().map(|(number, digest)| (number, (digest, approver.clone())));
    shared.verdicts.lock().extend(verdicts);
}
