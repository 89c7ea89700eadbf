//! Drives a run until it next stops, and saves how it stopped.

use std::{future::pending, sync::Arc, time::Duration};

use futures_util::FutureExt;
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{LoggerExt, Timestamp, fields, wake::Job};
use tokio::sync::{mpsc, oneshot};

use super::{
    Launch, ScriptRun, ScriptState, ScriptWait, Warrant,
    inner_call::{Family, RunContext, Stopping},
    journal::{Beginning, Change, Entry, Journal},
    record::{Report, RunRecord, Status},
    retention,
    runner::{Halt, Runner},
    runs::{self, POLL},
};
use crate::{PreparedView, approvals};

impl Launch {
    /// Advances the run until it ends, waits or is stopped. Dropping the future pauses the run, unless it is an agent's
    /// script with a key.
    pub(super) async fn run_until_stopped(
        mut self,
        view: PreparedView,
        journal: Arc<Journal>,
        beginning: Arc<Beginning>,
        entries: Vec<Entry>,
    ) -> Result<ScriptRun> {
        let toolbox = view.0.toolbox.clone();
        let (record, _) = journal.record().await;
        let (unapproved, arrivals) = mpsc::unbounded_channel();
        let parent = self.parent.as_ref().map(|call| call.context.clone());
        let source = record
            .action
            .as_ref()
            .and_then(|id| view.get(id.as_str()))
            .map(|it| &it.tool.definition().source);
        let max_time = source.filter(|source| source.makes_runs()).map(|source| source.max_time);
        self.origin.run.get_or_insert_with(|| record.id.to_string());
        self.origin.ancestors = record.ancestors.iter().cloned().chain([record.job()]).collect();
        let context = Arc::new(RunContext {
            id: record.id.clone(),
            family: parent
                .as_ref()
                .map_or_else(|| Family::new(toolbox.limits(), view.loadout()), |it| it.family.clone()),
            depth: record.ancestors.iter().filter(|job| matches!(job, Job::Run(_))).count(),
            view,
            caller: self.caller.clone(),
            origin: self.origin,
            beginning,
            journal,
            verdicts: Default::default(),
            unapproved,
            stopping: Default::default(),
        });
        let (let_go, caller_left) = oneshot::channel::<()>();
        let outlives_caller = self.key.is_some() && self.warrant != Warrant::Owner && record.action.is_none();
        let interrupted = self.interrupted;
        let held = self.held;
        let attended = context.clone();
        let client = toolbox.keep_client(self.caller.client());
        let shutdown = toolbox.0.supervisor.next_shutdown();
        let work = async move {
            let (_kept, toolbox) = ((client, held), context.view.0.toolbox.clone());
            let mut runner = Runner::new(context.clone(), arrivals, &entries);
            let halt = tokio::select! {
                biased;
                () = shutdown => Halt::Broke(Error::new(ErrorCode::Cancelled, "Kitbag shut down")),
                () = or_never(interrupted) => Halt::Paused,
                Err(_) = caller_left, if !outlives_caller => Halt::Paused,
                why = or_never(parent.as_ref().map(|it| it.stopped())) => {
                    if why == Stopping::ForGood { Halt::Cancelled } else { Halt::Paused }
                }
                () = runs::cancel_requested(&toolbox, &context.id) => Halt::Cancelled,
                () = or_never(max_time.map(tokio::time::sleep)) => Halt::Failed(too_slow(max_time).into()),
                Err(halt) = runner.advance(record.started, entries) => halt,
            };
            save_stop(&context, runner, halt).await
        };
        tokio::select! {
            stopped = toolbox.0.unfinished.run_to_end(work) => stopped,
            running = or_never(self.max_wait.map(|max_wait| detach_after(max_wait, &attended))) => {
                let _ = let_go.send(());
                Ok(running)
            }
        }
    }

    /// Asks the caller's user the questions of a waiting run, and resumes it for as long as they answer.
    pub(super) async fn ask_in_place(&self, mut run: ScriptRun) -> Result<ScriptRun> {
        while self.terms.receiver.as_ref().is_none_or(|it| it.is_asked_in_place)
            && run.ancestors.is_empty()
            && let Some(ScriptWait::Answer { id, question }) =
                run.waits.iter().find(|it| matches!(it, ScriptWait::Answer { .. }))
        {
            let answer = tokio::select! {
                answer = approvals::answer(&*self.caller, question) => answer,
                () = or_never(self.interrupted.clone()) => None,
            };
            let Some(text) = answer else { break };
            // Somebody else may have answered first.
            if let Err(error) = self.view.toolbox().answer_run(&run.id, Some(id), &text).await
                && error.code() != ErrorCode::Usage
            {
                return Err(error);
            }
            run = self.resume(&run.id).await?;
        }
        Ok(run)
    }
}

/// After `max_wait`, marks the run as unattended and gives its current state. That is put off while a person is being
/// asked, and never happens once the run is stopping.
async fn detach_after(max_wait: Duration, context: &Arc<RunContext>) -> ScriptRun {
    tokio::time::sleep(max_wait).await;
    loop {
        let (own, (record, _)) = (context.clone(), context.journal.record().await);
        if record.status == Status::Running && context.family.asking.try_lock().is_ok() {
            let leave = move |it: &mut RunRecord| it.is_unattended |= own.stopping.borrow().is_none();
            let is_saved = context.journal.save(Change::default(), leave).await.is_ok();
            let (record, _) = context.journal.record().await;
            if is_saved && record.is_unattended && record.status == Status::Running {
                return record.shown(true, Report::default());
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn save_stop(context: &RunContext, mut runner: Runner, halt: Halt) -> Result<ScriptRun> {
    let (toolbox, journal) = (context.view.0.toolbox.clone(), context.journal.clone());
    let report = runner.wind_down(&halt).await;
    let (mut record, is_stored) = journal.record().await;
    let is_attended = !matches!(halt, Halt::Paused | Halt::Broke(_)) && !record.is_unattended;
    record.status = match halt {
        Halt::Done => Status::Done,
        Halt::Failed(_) => Status::Failed,
        Halt::Waiting(waits) => Status::waiting(&waits),
        Halt::Cancelled => Status::Cancelled,
        // A run that was never stored has only read, so there is nothing to resume.
        Halt::Paused if !is_stored => Status::Cancelled,
        Halt::Broke(_) if !is_stored => Status::Failed,
        // The run's worker is shutting down, and the next worker resumes it.
        Halt::Paused if record.is_unattended => Status::Waiting(vec![ScriptWait::Worker]),
        // The run has stored a request for an approval, and keeps waiting for it.
        _ if matches!(record.status, Status::Waiting(_)) => record.status,
        Halt::Paused => Status::Paused,
        Halt::Broke(_) => Status::Running,
    };
    record.updated = Timestamp::now();
    let run = record.shown(false, report.clone());
    let saving = async move {
        let saved = retention::save_stop(&toolbox, &journal, record, &report, is_attended).await;
        journal.release().await;
        if let Some(error) = saved.as_ref().err().filter(|error| error.code() != ErrorCode::UnknownRun) {
            toolbox.logger().error("a run cannot be saved", fields![error = error.to_string()]);
        }
        saved
    };
    if is_stored || !run.state.has_ended() {
        // Only a waiting run fails if it cannot be saved. A run that has ended has done its work, and a replay would
        // give the same outcome.
        let saved = saving.await;
        if run.state == ScriptState::Waiting {
            saved?;
        }
    } else {
        context.view.0.toolbox.0.unfinished.spawn(saving.map(drop).boxed());
    }
    Ok(run)
}

pub(super) async fn or_never<T>(event: Option<impl Future<Output = T>>) -> T {
    match event {
        Some(event) => event.await,
        None => pending().await,
    }
}

fn too_slow(max_time: Option<Duration>) -> Error {
    let millis = max_time.unwrap_or_default().as_millis();
    Error::new(
        ErrorCode::Timeout,
        format!("the script neither ended nor came to wait within maxTimeMs, {millis} ms"),
    )
    .with_hint("check what its calls have done; the user can raise that limit")
}
