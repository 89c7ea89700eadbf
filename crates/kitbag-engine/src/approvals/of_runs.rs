//! The requests of scripts' runs. A run takes a verdict in the same commit in which its journal records that, so a
//! crash can neither lose a yes nor let it be used twice.

use std::sync::Arc;

use kitbag_core::Result;
use kitbag_ports::{ApprovalRequest, Record, Shelf, Write, wake::Job};

use super::{APPROVALS, Approvals, Stored};

/// The keys of the requests that were denied, until their runs have seen that.
const DENIALS: Shelf = Shelf("denials");

/// How a request stands.
pub(crate) enum Verdict {
    /// From this person.
    Yes(Arc<str>),
    No,
    /// Under this id, which the writes leave if it is new.
    Pending {
        id: String,
        is_new: bool,
    },
}

/// What else is written when a person decides on a request.
pub(super) fn decision(stored: &Stored, is_yes: bool) -> Result<Vec<Write>> {
    let is_denial = stored.pending.request.run.is_some() && !is_yes;
    let value = Some(().encode()?);
    let mut writes =
        Vec::from_iter(is_denial.then(|| Write::Set { shelf: DENIALS, key: stored.key.clone(), value }));
    for job in &stored.pending.waiting {
        writes.extend([job.cancel_wake_at(stored.pending.expires_at), job.wake()?]);
    }
    Ok(writes)
}

impl Approvals {
    /// How the request under `key` stands, and the writes that take its verdict, or that leave the request if it is new.
    /// They conflict if that has changed since.
    pub(crate) async fn verdict(
        &self,
        key: &str,
        request: &ApprovalRequest,
        waiter: &Job,
    ) -> Result<(Verdict, Vec<Write>)> {
        let known = self.records.get(APPROVALS, key).await?.map(|text| Stored::read(key.to_owned(), text));
        match known.transpose()?.filter(|known| known.pending.is_live()) {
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
            None => self
                .new_request(key, request, Some(waiter))
                .await
                .map(|(writes, id)| (Verdict::Pending { id, is_new: true }, writes)),
        }
    }

    /// The writes that delete the request under `key`, and any verdict on it.
    pub(crate) fn withdrawal(key: &str) -> [Write; 2] {
        [APPROVALS, DENIALS].map(|shelf| Write::Set { shelf, key: key.to_owned(), value: None })
    }
}
