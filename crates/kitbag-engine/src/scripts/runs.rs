//! Reading and cancelling runs, none of which needs an engine.

use std::time::Duration;

use futures_util::future::BoxFuture;
use kitbag_core::{Error, ErrorCode, JsonText, Result, RunId};
use kitbag_ports::{
    Record, Scan, Shelf, Timestamp, Write,
    wake::{self, Job, Setback},
};
use tokio::time::Instant;

use super::{
    ScriptRun, ScriptWait,
    journal::Journal,
    ledger, questions,
    record::{Report, Status, Stored},
    retention,
};
use crate::{Toolbox, records::RUNS};

/// A mark under a run's id asks its worker to stop.
pub(super) const CANCELS: Shelf = Shelf("scriptcancels");
pub(super) const POLL: Duration = Duration::from_millis(100);
/// How long a cancellation waits for the calls that a run has under way.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(15);

impl Toolbox {
    /// One run of a script, with its value, its logs and its calls.
    pub async fn script_run(&self, id: &RunId) -> Result<ScriptRun> {
        let (stored, has_worker) = self.with_worker_status(Stored::get(self, id).await?).await?;
        self.with_current_state(stored.record.shown(has_worker, self.report_of(&stored).await?)).await
    }

    /// Updates an unfinished run with what has happened since it was saved: waits that are over, and workers' failures.
    async fn with_current_state(&self, mut run: ScriptRun) -> Result<ScriptRun> {
        let (records, job) = (&self.0.records, Job::Run(run.id.clone()));
        if run.state.has_ended() {
            return Ok(run);
        }
        if let Some(setback) = records.read::<Setback>(wake::SETBACKS, &job.to_string()).await? {
            (run.is_stuck, run.error) = (setback.is_stuck(), Some(setback.error));
        }
        let (mut open, count) = (Vec::new(), run.waits.len());
        for wait in std::mem::take(&mut run.waits) {
            let is_open = match &wait {
                ScriptWait::Approval { id, .. } => self.0.approvals.undecided().await?.contains(id),
                ScriptWait::Answer { id, .. } => {
                    !questions::is_answered(records, run.ancestors.first().unwrap_or(&job), id).await?
                }
                ScriptWait::Timer { until } => *until > Timestamp::now(),
                ScriptWait::Worker => false,
            };
            if is_open {
                open.push(wait);
            }
        }
        // Once any wait is over, the run needs only a worker to go on.
        if open.len() < count {
            open.insert(0, ScriptWait::Worker);
        }
        run.waits = open;
        Ok(run)
    }

    /// Up to `limit` runs, newest first, that are older than `before` if that is given. They come without their values,
    /// errors, logs, calls and questions.
    pub async fn script_runs(&self, before: Option<&RunId>, limit: usize) -> Result<Vec<ScriptRun>> {
        let scan = Scan::default().backwards().after(before.map(RunId::to_string)).limit(limit);
        let mut runs = Vec::new();
        for (_, text) in self.0.records.scan::<JsonText>(RUNS, &scan).await? {
            let (stored, has_worker) = self.with_worker_status(Stored::of(text)?).await?;
            runs.push(self.with_current_state(stored.record.shown(has_worker, Report::default())).await?);
        }
        Ok(runs)
    }

    /// Ends a run for good, whichever process has it. This waits for calls that can change something and are under way.
    /// If they take long, the run is returned as still running, and ends after them.
    pub async fn cancel_script_run(&self, id: &RunId) -> Result<ScriptRun> {
        let (deadline, mut is_marked) = (Instant::now() + CANCEL_TIMEOUT, false);
        loop {
            let mut stored = Stored::get(self, id).await?;
            if stored.record.status.has_ended() || (is_marked && Instant::now() > deadline) {
                return self.script_run(id).await;
            }
            if stored.has_worker(self).await? {
                if !std::mem::replace(&mut is_marked, true) {
                    let mark = Write::Set { shelf: CANCELS, key: id.to_string(), value: Some(().encode()?) };
                    self.0.records.write(vec![mark]).await?;
                }
                tokio::time::sleep(POLL).await;
                continue;
            }
            // A run whose journal is lost can still be cancelled.
            let report = Report { error: None, ..self.report_of(&stored).await.unwrap_or_default() };
            let journal = Journal::new(self.clone(), stored.clone());
            stored.record.status = Status::Cancelled;
            match retention::save_stop(self, &journal, stored.record, &report, true).await {
                Err(error) if error.code() == ErrorCode::Busy => {}
                saved => saved?,
            }
        }
    }

    /// Gives a run's record, and whether a worker has the run. A worker saves before it releases a run, so the record
    /// is read again if the worker is gone.
    async fn with_worker_status(&self, mut stored: Stored) -> Result<(Stored, bool)> {
        while stored.record.worker.is_some() {
            if stored.has_worker(self).await? {
                return Ok((stored, true));
            }
            match Stored::find(self, &stored.record.id).await? {
                Some(newer) if newer.text != stored.text => stored = newer,
                _ => break,
            }
        }
        Ok((stored, false))
    }

    async fn report_of(&self, stored: &Stored) -> Result<Report> {
        // The stored report is of the run's last stop. A worker has advanced the run since, so its calls are read from
        // the journal.
        if stored.record.worker.is_some() {
            return match Journal::read(self, &stored.record).await {
                // The run has just ended, which deleted its journal.
                Err(_)
                    if stored.has_worker(self).await?
                        || Stored::get(self, &stored.record.id).await?.text != stored.text =>
                {
                    Ok(Report::default())
                }
                entries => Ok(Report { calls: ledger::calls_in(&entries?), ..Report::default() }),
            };
        }
        let of_unbegun = (!stored.record.status.has_ended()).then(Report::default);
        Ok(stored.report(self).await?.or(of_unbegun).unwrap_or_else(|| {
            let message = "the run has ended, and what it gave was deleted to make room";
            let error = Error::new(ErrorCode::KeyReused, message)
                .with_hint("check its effect; only a new key runs it again");
            Report { error: Some(error.into()), ..Report::default() }
        }))
    }
}

/// Cancels a run in a boxed future. Ending one run can cancel another, which makes the future recursive.
pub(super) fn cancel_boxed<'a>(toolbox: &'a Toolbox, id: &'a RunId) -> BoxFuture<'a, Result<ScriptRun>> {
    Box::pin(toolbox.cancel_script_run(id))
}

/// Waits until another process asks the run's worker to stop.
pub(super) async fn cancel_requested(toolbox: &Toolbox, id: &RunId) {
    loop {
        tokio::time::sleep(POLL).await;
        if toolbox.0.records.get(CANCELS, id.as_str()).await.is_ok_and(|mark| mark.is_some()) {
            return;
        }
    }
}
