//! Takes a run as far as it goes, and says how it stopped.

use std::sync::Arc;

use kitbag::{
    Error, ErrorCode, Result, SessionId,
    agent::{Agent, Bounds, Task},
    ports::{
        model::Cancellation,
        sessions::{Ending, RunState, Session, Wait},
    },
};

use super::narrator::Narrator;
use crate::{
    commands::{approve, session::Summary},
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

pub(in crate::commands) struct Work<'a> {
    context: &'a Context,
    model: Option<&'a str>,
    cancellation: Cancellation,
}

impl<'a> Work<'a> {
    /// `model` takes the place of a session's own, or of the default.
    pub(in crate::commands) fn new(context: &'a Context, model: Option<&'a str>) -> Self {
        Self { context, model, cancellation: Cancellation::default() }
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
        }
        match state.and_then(|state| stoppage(&session.id, state)) {
            // After a signal, that is the command's status, and no error is reported.
            Some(error) if self.is_cancelled() => {
                error
                    .hint()
                    .into_iter()
                    .for_each(|hint| output::hint(failure::addressed(self.context, hint)));
                Ok(())
            }
            Some(error) => Err(error.into()),
            None => Ok(()),
        }
    }

    async fn advance(&self, mut start: Start, narrator: &Arc<Narrator>) -> Result<Option<Session>> {
        let remembered = match &start {
            Start::New(_) => None,
            Start::FollowUp(it, _) | Start::Resume(it, ..) | Start::Recover(it) => Some(it.model.as_str()),
        };
        let model = self.context.models()?.open(self.model.or(remembered)).await?;
        let toolbox = match &mut start {
            Start::New(task) => self.context.toolbox_to_begin(task).await?,
            Start::FollowUp(it, _) | Start::Resume(it, ..) | Start::Recover(it) => {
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
            self.converse(&agent, session, narrator).await.map(Some)
        };
        let outcome = outcome.await;
        toolbox.shutdown().await;
        self.context.on_signal.set(None);
        outcome
    }

    /// Passes the person's answers on, for as long as the model asks and they answer.
    async fn converse(&self, agent: &Agent, mut session: Session, narrator: &Narrator) -> Result<Session> {
        while let Some(RunState::Waiting(waits)) = session.run.as_ref().map(|run| &run.state)
            && let Some(question) = question(waits)
        {
            let answer = tokio::select! {
                answer = narrator.answer(question) => answer,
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
            if awaited.contains(&pending.id.as_str()) {
                output::note(format_args!("{}: {}", pending.id, approve::described(&pending.request)));
            }
        }
        Ok(())
    }
}

fn question(waits: &[Wait]) -> Option<&str> {
    waits
        .iter()
        .find_map(|wait| if let Wait::Answer { question, .. } = wait { Some(&**question) } else { None })
}

fn requests(waits: &[Wait]) -> Vec<&str> {
    let mut requests = Vec::new();
    for wait in waits {
        if let Wait::Approval { request, .. } = wait
            && !requests.contains(&request.as_str())
        {
            requests.push(request);
        }
    }
    requests
}

/// Why a run has no answer, and the command that takes it further.
pub(in crate::commands) fn stoppage(id: &SessionId, state: &RunState) -> Option<Error> {
    let resume = format!("go on with `kitbag session resume {id}`");
    Some(match state {
        RunState::Waiting(waits) => {
            let approvals: Vec<_> =
                requests(waits).iter().map(|it| format!("`kitbag approve {it}`")).collect();
            let (what, flag) = match question(waits) {
                Some(question) => (format!("your answer to: {question}"), " --answer TEXT"),
                None => ("an approval".to_owned(), ""),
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
