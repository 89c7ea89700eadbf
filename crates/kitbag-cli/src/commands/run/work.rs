//! Drives an agent's run until it ends or has to wait, and reports how it stopped.

use std::{cell::RefCell, sync::Arc};

use kitbag::{
    Error, ErrorCode, Result, SessionId, Toolbox,
    agent::{Agent, Bounds, Task},
    ports::{
        Caller,
        model::Cancellation,
        script::ScriptWait,
        sessions::{Ending, RunState, Session, Wait},
        wake::Job,
    },
};

use super::{narrator::Narrator, task};
use crate::{
    commands::{
        approve,
        call::Terminal,
        session::{Awaited, Summary},
        worker,
    },
    context::Context,
    failure::{self, Failure},
    output,
    signal::OnSignal,
};

pub(in crate::commands) enum Start {
    New(Task),
    FollowUp(Session, Task),
    Resume(Session, Option<String>, Bounds),
    Recover(Session),
}

impl Start {
    /// The model that the session has been using.
    fn model(&self) -> Option<&str> {
        match self {
            Self::New(_) => None,
            Self::FollowUp(it, _) | Self::Resume(it, ..) | Self::Recover(it) => Some(&it.model),
        }
    }
}

pub(in crate::commands) struct Work<'a> {
    context: &'a Context,
    model: Option<&'a str>,
    cancellation: Cancellation,
    /// `Some` in an interactive conversation. It keeps the session and the toolbox between tasks, so that servers keep their
    /// state.
    kept: Option<RefCell<Option<(Toolbox, Session)>>>,
}

impl<'a> Work<'a> {
    /// `model` overrides the session's model, or the default.
    pub(in crate::commands) fn new(context: &'a Context, model: Option<&'a str>) -> Self {
        Self { context, model, cancellation: Cancellation::default(), kept: None }
    }

    /// Reads and runs tasks from the terminal until input ends. `start` describes the first task, except for its text.
    pub(in crate::commands) async fn talk(mut self, mut start: Start) -> Result<(), Failure> {
        self.kept = Some(RefCell::default());
        self.context.models()?.open(self.model.or(start.model())).await?;
        output::note("Type a task, and Enter. Ctrl-D ends the conversation.");
        let outcome = loop {
            let Some(text) = task::typed().await else { break Ok(()) };
            let (Start::New(task) | Start::FollowUp(_, task)) = &mut start else { break Ok(()) };
            task.text = text;
            let task = task.clone();
            let outcome = self.carry_out(start).await;
            let session = self.kept.as_ref().and_then(|kept| Some(kept.borrow().as_ref()?.1.clone()));
            // A session whose run is still waiting cannot take another task.
            let has_ended = |it: &Session| it.run.as_ref().is_some_and(|run| run.state.has_ended());
            start = match (session.filter(|it| has_ended(it) && !self.is_cancelled()), outcome) {
                (Some(session), Ok(())) => Start::FollowUp(session, task),
                (Some(session), Err(Failure::Error(error))) => {
                    output::error(&self.context.adjust_hint(error));
                    Start::FollowUp(session, task)
                }
                (_, outcome) => break outcome,
            };
        };
        if let Some((toolbox, _)) = self.kept.and_then(RefCell::into_inner) {
            toolbox.shutdown().await;
        }
        outcome
    }

    pub(in crate::commands) fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    pub(in crate::commands) async fn carry_out(&self, start: Start) -> Result<(), Failure> {
        let narrator = Narrator::new(self.context.json);
        let Some(session) = self.advance(start, &narrator).await? else { return Ok(()) };
        let summary = Summary::of(&session, &self.context.sessions().await?).await?;
        let state = session.run.as_ref().map(|run| &run.state);
        let printed = match state {
            _ if self.context.json => output::json(&summary),
            Some(RunState::Ended(Ending::Done { object: Some(object), .. })) => output::json(object),
            Some(RunState::Ended(Ending::Done { text, .. })) if !narrator.has_streamed_answer() => {
                output::data(text)
            }
            _ => Ok(()),
        };
        output::note(summary.closing_line());
        printed?;
        if let Some(RunState::Waiting(waits)) = state {
            self.describe(waits).await?;
            worker::note_how_job_continues(
                self.context.own_toolbox().await?,
                &Job::Session(session.id.clone()),
                self.context,
            )
            .await;
        }
        match state.and_then(|state| stop_error(&session.id, state)) {
            // After a signal, the exit status is the signal's, so we print only the hint and no error.
            Some(error) if self.is_cancelled() => {
                if let Some(hint) = error.hint() {
                    output::hint(failure::adjusted_hint(self.context, hint));
                }
                Ok(())
            }
            Some(error) => Err(error.into()),
            None => Ok(()),
        }
    }

    async fn advance(&self, mut start: Start, narrator: &Arc<Narrator>) -> Result<Option<Session>> {
        let model = self.context.models()?.open(self.model.or(start.model())).await?;
        let toolbox = match (self.kept.as_ref().and_then(|kept| kept.borrow().clone()), &mut start) {
            (Some((toolbox, _)), _) => toolbox,
            (_, Start::New(task)) => self.context.toolbox_to_begin(task).await?,
            (_, Start::FollowUp(it, _) | Start::Resume(it, ..) | Start::Recover(it)) => {
                self.context.toolbox_to_resume(&it.id).await?
            }
        };
        let observer = narrator.clone();
        let agent = (Agent::new(&toolbox, model.provider).with_name(model.name).with_price(model.price))
            .with_caller(narrator.clone())
            .with_cancellation(self.cancellation.clone())
            .with_observer(move |update| observer.show(update));
        self.context.on_signal.set(Some(OnSignal::Cancel(self.cancellation.clone())));
        let outcome = async {
            let session = match start {
                Start::New(task) => agent.run(task).await?,
                Start::FollowUp(session, task) => agent.follow_up(&session.id, task).await?,
                Start::Resume(session, answer, bounds) => {
                    agent.resume(&session.id, answer.as_deref(), bounds).await?
                }
                Start::Recover(session) => match agent.recover(&session.id).await? {
                    Some(session) => session,
                    None => return Ok(None),
                },
            };
            self.converse(&agent, session).await.map(Some)
        };
        let outcome = outcome.await;
        match (&self.kept, &outcome) {
            (Some(kept), Ok(Some(session))) => *kept.borrow_mut() = Some((toolbox, session.clone())),
            _ => toolbox.shutdown().await,
        }
        self.context.on_signal.set(None);
        outcome
    }

    /// Passes the person's answers on, for as long as the model asks and they answer.
    async fn converse(&self, agent: &Agent, mut session: Session) -> Result<Session> {
        while let Some(RunState::Waiting(waits)) = session.run.as_ref().map(|run| &run.state)
            && let Some(question) = question(waits)
        {
            let question = format!("The model asks: {question}");
            let answer = tokio::select! {
                answer = Terminal.ask_person(&question) => answer,
                () = self.cancellation.cancelled() => None,
            };
            let Some(answer) = answer else { break };
            session = agent.resume(&session.id, Some(&answer), Bounds::default()).await?;
        }
        Ok(session)
    }

    /// Shows the calls that the hint will ask a person to approve.
    async fn describe(&self, waits: &[Wait]) -> Result<()> {
        let awaited = requests(waits);
        for pending in self.context.own_toolbox().await?.approvals().await? {
            if awaited.contains(&pending.id) {
                output::note(format_args!("{}: {}", pending.id, approve::described(&pending.request)));
            }
        }
        Ok(())
    }
}

fn question(waits: &[Wait]) -> Option<String> {
    waits
        .iter()
        .flat_map(Awaited::of)
        .find_map(|it| if let Awaited::Question(text) = it { Some(text) } else { None })
}

fn requests(waits: &[Wait]) -> Vec<String> {
    let mut requests = Vec::new();
    for awaited in waits.iter().flat_map(Awaited::of) {
        if let Awaited::Approval(request) = awaited
            && !requests.contains(&request)
        {
            requests.push(request);
        }
    }
    requests
}

/// The error for a run that stopped without an answer. Its hint is the command that continues the run.
pub(in crate::commands) fn stop_error(id: &SessionId, state: &RunState) -> Option<Error> {
    let resume = format!("go on with `kitbag session resume {id}`");
    Some(match state {
        RunState::Waiting(waits) => {
            let approvals: Vec<_> =
                requests(waits).iter().map(|it| format!("`kitbag approve {it}`")).collect();
            let (what, flag) =
                match (question(waits), ScriptWait::first_due(waits.iter().flat_map(Wait::of_run))) {
                    (Some(question), _) => (format!("your answer to: {question}"), " --answer TEXT"),
                    (None, Some(time)) if approvals.is_empty() => {
                        (format!("a run that sleeps until {time:.0}"), "")
                    }
                    (None, _) => ("an approval".to_owned(), ""),
                };
            let first = match approvals.is_empty() {
                true => String::new(),
                false => format!("run {} (or add `--deny`), then ", approvals.join(" and ")),
            };
            Error::new(ErrorCode::NotApproved, format!("session {id} waits for {what}"))
                .with_hint(format!("{first}go on with `kitbag session resume {id}{flag}`"))
        }
        RunState::Ended(Ending::Failed { code, message, hint }) => {
            Error::new(*code, message).with_hint(match hint {
                Some(hint) if hint.contains("session resume") => hint.clone(),
                Some(hint) => format!("{hint}; then {resume}"),
                None => resume,
            })
        }
        RunState::Ended(Ending::Cancelled) => {
            Error::new(ErrorCode::Cancelled, format!("session {id} was cancelled")).with_hint(resume)
        }
        _ => return None,
    })
}
