//! What is kept of a run once it has stopped, and for how long.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use kitbag_core::{JsonText, LoadoutName, Result, Revision, RunId};
use kitbag_ports::{Record, Scan, Shelf, Timestamp, Write};

use super::{
    ScriptWait, children,
    journal::{self, Change, Journal, UNFINISHED},
    record::{FoundBy, RECORD_BYTES, Report, RunRecord, SEALED_FOR, Size, Status, Stored, id_prefix},
    runs::{self, CANCELS},
};
use crate::{
    Toolbox, Weight,
    approvals::Approvals,
    gate,
    records::{self, RUN_KEYS, RUN_REPORTS, RUNS, Records},
};

/// The runs that have ended, in that order. Each append takes as many numbers as its run has bytes, so the difference
/// of two numbers is the bytes stored between them.
const ENDED: Shelf = Shelf("scriptsended");
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
/// A run that has not been saved for this long is cancelled, which deletes its journal. A sleeping run is spared.
const GIVEN_UP_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);
const LOOKED_AT_ONCE: usize = 50;

/// Saves how a run has stopped, and releases it. `is_attended` says that its caller gets the outcome.
pub(super) async fn save_stop(
    toolbox: &Toolbox,
    journal: &Arc<Journal>,
    mut stopped: RunRecord,
    report: &Report,
    is_attended: bool,
) -> Result<()> {
    let records = &toolbox.0.records;
    let id = stopped.id.to_string();
    let has_ended = stopped.status.has_ended();
    let weight = Weight::of_result(report.value.as_ref().map_or(0, |value| value.as_str().len()));
    let sealed =
        toolbox.aside(weight, async { toolbox.0.secrets.seal(SEALED_FOR, &report.encode()?).await }).await?;
    let bytes = sealed.as_str().len() + RECORD_BYTES;
    let count = u32::try_from(bytes).ok().and_then(NonZeroU32::new);
    let mut writes = vec![Write::Set { shelf: RUN_REPORTS, key: id.clone(), value: Some(sealed) }];
    let (job, was_stored) = (stopped.job(), stopped.pages > 0);
    if has_ended {
        writes.push(Write::Append {
            shelf: ENDED,
            value: stopped.id.encode()?,
            count: count.unwrap_or(NonZeroU32::MAX),
        });
        let mut expiring = vec![(RUNS, id.as_str()), (RUN_REPORTS, &id)];
        if was_stored {
            writes.extend(cleanup_writes(records, &stopped).await?);
            match &stopped.found_by {
                Some(FoundBy::SameCall(_)) if is_attended => writes.extend(forget_same_call(&stopped)),
                found_by => expiring.extend(found_by.iter().map(|it| (RUN_KEYS, it.slot()))),
            }
        }
        for (shelf, key) in expiring {
            writes.push(records::expire_at(shelf, key, records::from_now(KEPT_FOR))?);
        }
        stopped.approval = None;
    }
    let edit = move |record: &mut RunRecord| {
        *record =
            RunRecord { pages: record.pages, size: Size { rest: bytes as u64, ..record.size }, ..stopped };
    };
    journal.save(Change { writes, is_last: true, ..Change::default() }, edit).await?;
    if !has_ended {
        return Ok(());
    }
    if was_stored {
        children::end_family(toolbox, &job).await?;
    }
    prune(toolbox).await
}

/// The writes that make an identical call begin a new run, now that the caller has this run's outcome.
pub(super) fn forget_same_call(record: &RunRecord) -> Vec<Write> {
    let Some(FoundBy::SameCall(key)) = record.found_by.clone() else { return Vec::new() };
    vec![Write::Set { shelf: RUN_KEYS, key, value: None }]
}

/// The writes that delete what only an unfinished run needs, apart from its journal.
async fn cleanup_writes(records: &Records, record: &RunRecord) -> Result<Vec<Write>> {
    let mut writes = gate::key_expiries(records, record.id.as_str()).await?;
    writes.extend(record.approval.iter().flat_map(|key| Approvals::withdrawal(key)));
    if let Some(parent) = record.ancestors.last() {
        writes.push(children::forget(parent, &record.job()));
    }
    writes.push(Write::Set { shelf: CANCELS, key: record.id.to_string(), value: None });
    Ok(writes)
}

async fn prune(toolbox: &Toolbox) -> Result<()> {
    let records = &toolbox.0.records;
    records.prune().await?;
    make_room(toolbox).await?;
    let Ok(long_ago) = Timestamp::now().checked_sub(GIVEN_UP_AFTER) else { return Ok(()) };
    let old = Scan::default().backwards().after(Some(id_prefix(long_ago))).limit(LOOKED_AT_ONCE);
    for (id, _) in records.scan::<Revision>(UNFINISHED, &old).await? {
        if let Some(stored) = Stored::find(toolbox, &id.parse()?).await?
            && stored.record.updated < long_ago
            && stored.record.ancestors.is_empty()
            && !is_sleeping(&stored.record.status)
            && !stored.has_worker(toolbox).await?
        {
            // Ending this run prunes again, which cancels the next abandoned run.
            return runs::cancel_boxed(toolbox, &stored.record.id).await.map(drop);
        }
    }
    Ok(())
}

fn is_sleeping(status: &Status) -> bool {
    let Status::Waiting(waits) = status else { return false };
    waits.iter().any(|wait| matches!(wait, ScriptWait::Timer { .. }))
}

/// Deletes the oldest ended runs while they take more than `stored_result_bytes`. A run with a key keeps its record, so
/// that it never runs again.
async fn make_room(toolbox: &Toolbox) -> Result<()> {
    let records = &toolbox.0.records;
    let most = toolbox.limits().stored_result_bytes as u64;
    let Some(end) = records.last_number(ENDED).await?.checked_sub(most) else { return Ok(()) };
    let mut writes = Vec::new();
    let oldest = Scan::default().backwards().after(Some(format!("{end:020}"))).limit(LOOKED_AT_ONCE);
    for (mark, id) in records.scan::<RunId>(ENDED, &oldest).await? {
        let has_key = Stored::find(toolbox, &id)
            .await?
            .is_some_and(|it| matches!(it.record.found_by, Some(FoundBy::Key(_))));
        let shelves = [RUN_REPORTS].into_iter().chain((!has_key).then_some(RUNS));
        writes.extend(shelves.map(|shelf| Write::Set { shelf, key: id.to_string(), value: None }));
        writes.push(Write::Set { shelf: ENDED, key: mark, value: None });
    }
    records.write(writes).await
}

/// The revisions that unfinished runs have pinned.
pub(crate) async fn pinned_revisions(records: &Records) -> Result<Vec<Revision>> {
    Ok(records.under(UNFINISHED, "").await?.into_iter().map(|(_, revision)| revision).collect())
}

/// The writes that delete the runs of loadouts that are gone, so that no later loadout of the same name gets them.
pub(crate) async fn deletions(toolbox: &Toolbox, loadouts: &[LoadoutName]) -> Result<Vec<Write>> {
    let (records, mut writes) = (&toolbox.0.records, Vec::new());
    if loadouts.is_empty() {
        return Ok(writes);
    }
    for (id, text) in records.under::<JsonText>(RUNS, "").await? {
        let record = RunRecord::decode(&text)?;
        if record.grants.name().is_some_and(|name| loadouts.contains(name)) {
            writes.extend(journal::page_deletions(&record).into_iter().chain(forget_same_call(&record)));
            writes.extend(cleanup_writes(records, &record).await?);
            writes.extend(toolbox.0.room_for_runs.change(record.size.total(), 0)?);
            let job = record.job();
            writes.extend(job.rest());
            writes.extend(record.wakes_at.map(|time| job.cancel_wake_at(time)));
            if !record.status.has_ended() {
                children::end_family(toolbox, &job).await?;
            }
            writes.extend([RUNS, RUN_REPORTS].map(|shelf| Write::Set {
                shelf,
                key: id.clone(),
                value: None,
            }));
            if let Some(FoundBy::Key(key)) = record.found_by.as_ref().filter(|_| !record.status.has_ended()) {
                writes.push(records::expire_at(RUN_KEYS, key, records::from_now(KEPT_FOR))?);
            }
        }
    }
    Ok(writes)
}
