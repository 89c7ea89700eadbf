//! Advances one run: replays its journal, then makes the script's calls and hands it their results, one at a time.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use kitbag_core::{Digest, Error, ErrorCode, JsonText, Limits};
use kitbag_ports::{
    Progress, Record, Timestamp,
    script::{Delivery, Event, Fault, Request, Script},
};
use tokio::{sync::mpsc, task::JoinSet, time::Instant};

use super::{
    CallState, ScriptCall, ScriptWait, asking,
    inner_call::{InnerCall, Outcome, RunContext, Stopping, Unapproved},
    journal::Entry,
    ledger::{self, Logs},
    pauses::Pauses,
    questions,
    record::Report,
};
use crate::script_host::ReadyScript;

/// Extra time in which a script that is over its limit can fail by itself, and so name its line. After that it is
/// stopped, since some built-in functions never check the time.
const GRACE: Duration = Duration::from_millis(250);

/// A run stays in its process for a sleep that ends within this time. Saving and replaying it would take about as long.
const SHORT_SLEEP: Duration = Duration::from_secs(1);

/// Why a run stops.
pub(super) enum Halt {
    Done,
    Failed(Fault),
    Waiting(Vec<ScriptWait>),
    Cancelled,
    /// Its caller has interrupted it.
    Paused,
    /// A shutdown, or a failure of the store or the engine, has interrupted it. It can be resumed.
    Broke(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Broke(error)
    }
}

pub(super) struct Runner {
    context: Arc<RunContext>,
    limits: Limits,
    script: Option<ReadyScript>,
    /// The requests that the script has had no result for.
    open: BTreeMap<u32, Request>,
    requested: u32,
    in_flight: JoinSet<(u32, Outcome)>,
    arrivals: mpsc::UnboundedReceiver<Unapproved>,
    /// Those of the calls in flight that wait for a person.
    unapproved: Vec<Unapproved>,
    pauses: Pauses,
    /// What the saved scripts and the agents that it has called wait for.
    waits_of_children: Vec<ScriptWait>,
    computed_for: Duration,
    journal_bytes: usize,
    /// What the script's function has returned, once it has.
    returned: Option<Option<JsonText>>,
    calls: Vec<ScriptCall>,
    logs: Logs,
}

impl Runner {
    pub(super) fn new(
        context: Arc<RunContext>,
        arrivals: mpsc::UnboundedReceiver<Unapproved>,
        journal: &[Entry],
    ) -> Self {
        Self {
            limits: *context.view.0.toolbox.limits(),
            script: None,
            open: BTreeMap::new(),
            requested: 0,
            in_flight: JoinSet::new(),
            arrivals,
            unapproved: Vec::new(),
            pauses: Pauses::default(),
            waits_of_children: Vec::new(),
            computed_for: Duration::ZERO,
            journal_bytes: 0,
            returned: None,
            calls: ledger::calls_in(journal),
            logs: Logs::default(),
            context,
        }
    }

    /// Runs until the script ends or waits. The future may be dropped; [`Self::wind_down`] has to follow either way.
    pub(super) async fn advance(
        &mut self,
        started: Timestamp,
        journal: Vec<Entry>,
    ) -> Result<std::convert::Infallible, Halt> {
        self.start(started).await?;
        if self.replay(journal).await? {
            if self.pauses.waits().any(|wait| matches!(wait, ScriptWait::Answer { .. })) {
                self.pauses.answers =
                    questions::answers(self.context.view.toolbox(), self.context.outermost()).await?;
            }
            // Send the open requests again. The journal that led to them is saved already.
            self.open.clone().into_keys().for_each(|number| self.send(number, 0));
        } else {
            self.step(None).await?;
        }
        loop {
            // Once the script has returned, any open sleep or question has lost a race, and is not waited for.
            if self.returned.is_some() && self.open.keys().all(|&number| self.pauses.has(number)) {
                return Err(Halt::Done);
            }
            if self.open.is_empty() {
                return Err(Halt::Failed(stalled()));
            }
            if let Some(delivery) = self.pauses.due() {
                if let Some(call) = self.calls.get_mut(delivery.request as usize) {
                    call.end(&delivery.outcome);
                }
                self.step(Some(delivery)).await?;
                continue;
            }
            let next_timer = self.pauses.time_to_next();
            if self.in_flight.len() == self.unapproved.len()
                && next_timer.is_none_or(|left| left > SHORT_SLEEP)
            {
                self.ask().await?;
                continue;
            }
            tokio::select! {
                () = tokio::time::sleep(next_timer.unwrap_or_default()), if next_timer.is_some() => {}
                Some(call) = self.arrivals.recv() => self.unapproved.push(call),
                Some(joined) = self.in_flight.join_next() => {
                    let (number, outcome) = joined.map_err(|_| Error::new(ErrorCode::Io, "a script's call has panicked"))?;
                    self.take(number, outcome).await?;
                }
            }
        }
    }

    async fn start(&mut self, started: Timestamp) -> Result<(), Halt> {
        let context = self.context.clone();
        let beginning = &context.beginning;
        self.count_bytes(beginning.code.len() + beginning.input.as_str().len(), None)?;
        let mut script = Script::new(beginning.code.clone());
        (script.input, script.time, script.seed) = (beginning.input.clone(), started, beginning.seed);
        script.limits = self.limits;
        let ready = context.view.0.toolbox.0.script_host.start(script, context.depth).await?;
        self.script = Some(ready.map_err(Halt::Failed)?);
        Ok(())
    }

    /// Gives the script the journal's results again, and checks that it makes the same requests. It says whether the
    /// journal had any step.
    async fn replay(&mut self, journal: Vec<Entry>) -> Result<bool, Halt> {
        let mut steps = 0;
        for entry in journal {
            match entry {
                Entry::Began(_) => {}
                Entry::Decided { calls, approver } => asking::remember(&self.context, calls, &approver),
                Entry::Step { delivery, requests, time, .. } => {
                    steps += 1;
                    let first = self.requested;
                    let is_awaited = delivery.as_ref().is_none_or(|it| self.open.contains_key(&it.request));
                    match self.compute(delivery).await {
                        Ok(()) if is_awaited && self.digest_from(first)? == requests => {
                            self.note_pauses(first, time)
                        }
                        // The run has passed this step before, so a process with higher limits can resume it.
                        Err(Halt::Failed(fault)) if fault.code == ErrorCode::LimitExceeded => {
                            return Err(Halt::Broke(fault.into()));
                        }
                        Ok(()) | Err(Halt::Failed(_)) => {
                            return Err(diverged(format!(
                                "at step {steps} it did something other than before"
                            )));
                        }
                        Err(halt) => return Err(halt),
                    }
                }
            }
        }
        Ok(steps > 0)
    }

    /// Hands the script a result, journals that, and sends what it then asks for.
    async fn step(&mut self, delivery: Option<Delivery>) -> Result<(), Halt> {
        // Without room the run stops before this step, so it loses nothing and can be resumed.
        let crate::Toolbox(toolbox) = self.context.view.toolbox();
        toolbox.room_for_runs.check_for_next_step(&toolbox.records, &self.limits).await?;
        let first = self.requested;
        self.compute(delivery.clone()).await?;
        let requested =
            self.open.range(first..).map(|(_, it)| ScriptCall::requested(it, self.context.is_keyed(it)));
        let calls: Vec<_> = requested.collect();
        self.calls.extend_from_slice(&calls);
        let (requests, time) = (self.digest_from(first)?, Timestamp::now());
        self.note_pauses(first, time);
        let length = self.context.journal.add(Entry::Step { delivery, requests, calls, time });
        (first..self.requested).for_each(|number| self.send(number, length));
        Ok(())
    }

    fn note_pauses(&mut self, first: u32, time: Timestamp) {
        for (&number, request) in self.open.range(first..) {
            self.pauses.add(&self.context.id, number, request, time);
        }
    }

    /// Lets the script run until it is idle. If it fails, nothing that it has asked for meanwhile is sent.
    async fn compute(&mut self, delivery: Option<Delivery>) -> Result<(), Halt> {
        if let Some(Delivery { request, outcome, .. }) = &delivery {
            self.pauses.remove(*request);
            let line = self.open.remove(request).and_then(|request| request.line);
            self.count_bytes(
                outcome.as_ref().map_or_else(|fault| fault.message.len(), |it| it.as_str().len()),
                line,
            )?;
        }
        let time_left = Duration::from_millis(self.limits.script_ms as u64).saturating_sub(self.computed_for);
        let began = Instant::now();
        let out_of_time = Halt::Failed(self.limits.script_out_of_time().into());
        let Some(mut ready) = self.script.take().filter(|_| !time_left.is_zero()) else {
            return Err(out_of_time);
        };
        let computing = async {
            ready.script.advance(delivery, time_left).await?;
            loop {
                match ready.script.next_event().await? {
                    Event::Requested(request) => self.admit(request)?,
                    Event::Logged(line) => self.logs.add(line),
                    Event::Returned(value) => self.returned = Some(value),
                    Event::Failed(fault) => return Err(Halt::Failed(fault)),
                    Event::Idle => return Ok(()),
                }
            }
        };
        tokio::time::timeout(time_left.saturating_add(GRACE), computing).await.unwrap_or(Err(out_of_time))?;
        self.computed_for += began.elapsed();
        self.script = Some(ready);
        Ok(())
    }

    fn admit(&mut self, request: Request) -> Result<(), Halt> {
        if self.context.family.calls.fetch_add(1, Ordering::Relaxed) >= self.limits.script_calls {
            return Err(Halt::Failed(Fault::from(self.limits.too_many_script_calls()).at(request.line)));
        }
        self.count_bytes(request.encode()?.as_str().len(), request.line)?;
        self.open.insert(self.requested, request);
        self.requested += 1;
        Ok(())
    }

    fn count_bytes(&mut self, bytes: usize, line: Option<u32>) -> Result<(), Halt> {
        self.journal_bytes += bytes;
        match self.journal_bytes <= self.limits.script_journal_bytes {
            true => Ok(()),
            false => Err(Halt::Failed(Fault::from(self.limits.script_journal_too_large()).at(line))),
        }
    }

    /// The digest of the requests from number `first` on. It leaves out their line numbers, which may differ in another engine.
    fn digest_from(&self, first: u32) -> kitbag_core::Result<Digest> {
        let mut parts = Vec::new();
        for (_, request) in self.open.range(first..) {
            parts.extend([request.operation.encode()?, request.input.clone()]);
        }
        Ok(Digest::of(parts.iter().map(JsonText::as_str)))
    }

    fn send(&mut self, number: u32, journal_length: usize) {
        let Some(request) = self.open.get(&number).filter(|_| !self.pauses.has(number)).cloned() else {
            return;
        };
        let call = InnerCall::make(self.context.clone(), number, journal_length, request);
        self.in_flight.spawn(async move { (number, call.await) });
    }

    async fn take(&mut self, number: u32, outcome: Outcome) -> Result<(), Halt> {
        match self.note(number, outcome) {
            Ok(Some(outcome)) => {
                if self.context.depth == 0 {
                    let done = f64::from(self.requested) - self.open.len() as f64 + 1.0;
                    self.context.caller.progress(Progress::new(done, None, None));
                }
                self.step(Some(Delivery::new(number, outcome))).await
            }
            Ok(None) => Ok(()),
            Err(error) if error.code() == ErrorCode::KeyReused => {
                Err(diverged(format!("its call {} cannot be answered as it was: {error}", number + 1)))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Notes how a call came back, and gives what the script is to get.
    fn note(
        &mut self,
        number: u32,
        outcome: Outcome,
    ) -> kitbag_core::Result<Option<Result<JsonText, Fault>>> {
        let call = self.calls.get_mut(number as usize);
        match outcome {
            Outcome::Answered(outcome) => {
                if let Some(call) = call {
                    call.end(&outcome);
                }
                return Ok(Some(outcome));
            }
            Outcome::Withheld => {
                if let Some(call) = call {
                    call.outcome = CallState::NotSent;
                }
            }
            Outcome::Waits(waits) => self.waits_of_children.extend(waits),
            Outcome::Broke(error) => return Err(error),
        }
        Ok(None)
    }

    /// Called when every open call waits. It returns `Ok` if a person decides on some calls now, and otherwise halts
    /// the run as waiting.
    async fn ask(&mut self) -> Result<(), Halt> {
        let own = self.pauses.waits().filter(|_| self.returned.is_none());
        let mut waits: Vec<_> = own.chain(&self.waits_of_children).cloned().collect();
        if !self.unapproved.is_empty() {
            match asking::ask(&self.context, &mut self.unapproved).await? {
                None => return Ok(()),
                Some(wait) => waits.insert(0, wait),
            }
        }
        Err(Halt::Waiting(waits))
    }

    /// Ends the script, sends nothing more, and waits for the calls that can change something and are under way.
    pub(super) async fn wind_down(&mut self, halt: &Halt) -> Report {
        self.script = None;
        self.context.stopping.send_replace(Some(match halt {
            Halt::Waiting(_) => Stopping::ToWait,
            Halt::Paused | Halt::Broke(_) => Stopping::ForNow,
            Halt::Done | Halt::Failed(_) | Halt::Cancelled => Stopping::ForGood,
        }));
        while let Some(joined) = self.in_flight.join_next().await {
            // These results are not journaled. If the run is resumed, it finds them under their run-once keys.
            let _ = joined.map(|(number, outcome)| self.note(number, outcome));
        }
        let error = match halt {
            Halt::Failed(fault) => Some(fault.clone()),
            Halt::Broke(error) => Some(error.clone().into()),
            _ => None,
        };
        let value = self.returned.take().flatten().filter(|_| matches!(halt, Halt::Done));
        Report {
            value,
            logs: std::mem::take(&mut self.logs.lines),
            error,
            calls: std::mem::take(&mut self.calls),
            waits: if let Halt::Waiting(waits) = halt { waits.clone() } else { Vec::new() },
        }
    }
}

fn stalled() -> Fault {
    Error::new(ErrorCode::ScriptError, "the script waits for a promise that nothing can settle")
        .with_hint("await only calls, and promises that those settle")
        .into()
}

fn diverged(how: String) -> Halt {
    let error =
        Error::new(ErrorCode::Diverged, format!("the run cannot be replayed, and was stopped: {how}"));
    Halt::Failed(
        error.with_hint("check what its calls have done, and write a new script for the rest").into(),
    )
}
