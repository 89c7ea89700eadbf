//! Asks a person once about all the calls of a run that wait together.

use std::sync::Arc;

use indexmap::IndexSet;
use kitbag_core::{Digest, Result};

use super::{
    ScriptWait,
    inner_call::{RunContext, Unapproved},
    journal::{Change, Entry},
    record::Status,
};
use crate::approvals::{self, Approvals, MAX_INPUT_BYTES, Verdict};

/// Gets a verdict on as many calls of `waiting` as one request can show, and removes them from the list. If nobody
/// decides now, it leaves the request pending and gives what the run waits for.
pub(super) async fn ask(context: &RunContext, waiting: &mut Vec<Unapproved>) -> Result<Option<ScriptWait>> {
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
        context.id,
        Digest::of(calls.iter().map(|(number, digest)| format!("{number} {digest}")))
    );

    let (approvals, mut has_asked) = (&context.view.0.toolbox.0.approvals, false);
    let approver = loop {
        let (verdict, mut writes) = approvals.verdict(&key, &request, context.outermost()).await?;
        // Withdraw any earlier request of this run about other calls, which a change of the catalog can leave behind.
        let earlier = context.journal.record().await.0.approval.filter(|earlier| *earlier != key);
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
                // The request is stored before anybody is asked, so that it survives however the question ends.
                let status = Status::Waiting(vec![wait]);
                let approval = Some(key.clone());
                let change = Change { writes, ..Change::default() };
                if !context
                    .journal
                    .save(change, |record| (record.status, record.approval) = (status, approval))
                    .await?
                {
                    continue;
                }
                let _turn = context.family.asking.lock().await;
                has_asked = true;
                let Some(is_yes) = approvals::ask(&*context.caller, &request).await else {
                    if is_new {
                        approvals.announce(&id, &request);
                    }
                    continue;
                };
                writes = Approvals::withdrawal(&key).into();
                is_yes.then(|| context.caller.approver())
            }
        };
        let entry = Some(Entry::Decided { calls: calls.clone(), approver: approver.clone() });
        let change = Change { entry, writes, ..Change::default() };
        if context
            .journal
            .save(change, |record| (record.status, record.approval) = (Status::Running, None))
            .await?
        {
            break approver;
        }
    };
    let decided = calls.len();
    remember(context, calls, &approver);
    waiting.drain(..decided);
    Ok(None)
}

pub(super) fn remember(context: &RunContext, calls: Vec<(u32, Digest)>, approver: &Option<Arc<str>>) {
    let verdicts = calls.into_iter().map(|(number, digest)| (number, (digest, approver.clone())));
    context.verdicts.lock().extend(verdicts);
}
