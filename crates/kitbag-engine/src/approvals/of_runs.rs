//! Approval requests of scripts' runs. A run consumes a verdict in the same commit that adds it to the run's journal,
//! so a crash can neither lose a yes nor let it be used twice.

use std::sync::Arc;

use kitbag_core::Result;
use kitbag_ports::{ApprovalRequest, Record, Shelf, Write, wake::Job};

use super::{APPROVALS, Approvals, Stored};

/// The keys of denied requests. Each is kept until its run has seen the denial.
const DENIALS: Shelf = Shelf("denials");

/// The state of a run's request.
pub(crate) enum Verdict {
    /// This person approved it.
    Yes(Arc<str>),
    No,
    /// It waits under this id. If `is_new`, the writes that come with the verdict store it.
    Pending {
        id: String,
        is_new: bool,
    },
}

/// The further writes of a decision: they record a run's denial, and wake the jobs that wait.
pub(super) fn decision(stored: &Stored, is_yes: bool) -> Result<Vec<Write>> {
    let mut writes = Vec::new();
    if stored.pending.request.run.is_some() && !is_yes {
        writes.push(Write::Set { shelf: DENIALS, key: stored.key.clone(), value: Some(().encode()?) });
    }
    for job in &stored.pending.waiting {
        writes.extend([job.cancel_wake_at(stored.pending.expires_at), job.wake()?]);
    }
    Ok(writes)
}

impl Approvals {
    /// Gives the state of the request under `key`, and the writes that consume its verdict or store it as a new
    /// request. The writes conflict if the request has changed since.
    pub(crate) async fn verdict(
        &self,
        key: &str,
        request: &ApprovalRequest,
        waiter: &Job,
    ) -> Result<(Verdict, Vec<Write>)> {
        match self.find_live(key).await? {
            Some(known) => Ok(match known.pending.approved_by.clone() {
                Some(approver) => (Verdict::Yes(approver), vec![known.swap(None)]),
                None => (
                    Verdict::Pending { id: known.pending.id.clone(), is_new: false },
                    vec![known.swap(Some(known.text.clone()))],
                ),
            }),
            None if self.records.get(DENIALS, key).await?.is_some() => {
                Ok((Verdict::No, Self::withdrawal(key).into()))
            }
            None => {
                let (writes, id) = self.new_request(key, request, Some(waiter)).await?;
                Ok((Verdict::Pending { id, is_new: true }, writes))
            }
        }
    }

    /// The writes that delete the request under `key`, and any verdict on it.
    pub(crate) fn withdrawal(key: &str) -> [Write; 2] {
        [APPROVALS, DENIALS].map(|shelf| Write::Set { shelf, key: key.to_owned(), value: None })
    }
}
