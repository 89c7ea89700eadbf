//! Lets the engine drive the agent: as a sub-agent of a run, and when a worker wakes a session.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, JsonText, Result, SessionId};
use kitbag_engine::{Agents, ChildState, ChildTask, Toolbox};
use kitbag_ports::{
    Caller, async_trait,
    script::ScriptWait,
    sessions::{Ending, RunState, Session, Wait},
    wake::Job,
};

use crate::{Agent, Sessions, Task, sessions::is_unfinished};

/// Finds models by name.
#[async_trait]
pub trait Models: Send + Sync + 'static {
    /// An agent on `toolbox` with the model of this name, or with the default one.
    async fn agent(&self, toolbox: &Toolbox, model: Option<&str>) -> Result<Agent>;
}

/// The built-in agent as the engine's [`Agents`], to pass to a toolbox's builder.
pub struct BuiltInAgents<M>(pub M);

#[async_trait]
impl<M: Models> Agents for BuiltInAgents<M> {
    async fn advance(&self, child: ChildTask) -> Result<ChildState> {
        let ChildTask { session: id, view, answers, .. } = &child;
        let toolbox = view.toolbox();
        let begun = Sessions::of(toolbox).find(id).await?;
        if let Some(ended) = begun.as_ref().filter(|it| !is_unfinished(it)) {
            return state_of(toolbox, ended).await;
        }
        let model = begun.as_ref().map(|it| &*it.model).or(child.model.as_deref());
        let agent = self.0.agent(toolbox, model).await?.with_caller(child.caller.clone());
        let session = match begun {
            Some(session) => {
                let answer_to =
                    |call: &str| answers.get(&Job::Session(id.clone()).question_id(call)).cloned();
                agent.resume_on(&session.id, view.clone(), answer_to).await?
            }
            None => {
                let mut task = Task::new(&child.text);
                (task.loadout, task.instructions) = (child.loadout.clone(), child.instructions.clone());
                (task.schema, task.may_ask, task.bounds.steps) =
                    (child.schema.clone(), child.may_ask, child.max_steps);
                task.has_workspace = child.has_workspace;
                agent.check(&task)?;
                agent.run_as(id.clone(), child.ancestors.clone(), view.clone(), task).await?
            }
        };
        state_of(toolbox, &session).await
    }

    async fn wake(&self, toolbox: &Toolbox, id: &SessionId, caller: Arc<dyn Caller>) -> Result<()> {
        let Some(session) = Sessions::of(toolbox).find(id).await?.filter(is_unfinished) else {
            return Ok(());
        };
        Sessions::of(toolbox).refuse_if_taken(&session).await?;
        self.0.agent(toolbox, Some(&session.model)).await?.with_caller(caller).wake(id).await
    }

    async fn cancel(&self, toolbox: &Toolbox, id: &SessionId) -> Result<()> {
        match Sessions::of(toolbox).find(id).await?.filter(is_unfinished) {
            Some(_) => Sessions::of(toolbox).cancel(id).await.map(drop),
            None => Ok(()),
        }
    }
}

async fn state_of(toolbox: &Toolbox, session: &Session) -> Result<ChildState> {
    let waits = match session.run.clone().map(|run| run.state) {
        Some(RunState::Waiting(waits)) => waits,
        Some(RunState::Ended(Ending::Done { text, object })) => {
            return Ok(ChildState::Done(object.unwrap_or_else(|| JsonText::from_value(&text.into()))));
        }
        // The stored hint says to resume the session, which is impossible once the parent has received the failure.
        Some(RunState::Ended(Ending::Failed { code, message, .. })) => {
            return Ok(ChildState::Failed(
                Error::new(code, message).with_hint(format!("session {} has what it did", session.id)),
            ));
        }
        _ => {
            return Ok(ChildState::Failed(Error::new(
                ErrorCode::Cancelled,
                format!("session {} was cancelled", session.id),
            )));
        }
    };
    let (pending, mut all) = (toolbox.approvals().await?, Vec::new());
    for wait in waits {
        all.extend_from_slice(wait.of_run());
        match wait {
            Wait::Approval { request: id, .. } => {
                let actions =
                    pending.iter().filter(|it| it.id == id).map(|it| it.request.action.clone()).collect();
                all.push(ScriptWait::Approval { id, actions, calls: 1 });
            }
            Wait::Answer { call, question } => {
                all.push(ScriptWait::Answer {
                    id: Job::Session(session.id.clone()).question_id(&call),
                    question,
                });
            }
            _ => {}
        }
    }
    all.dedup();
    Ok(ChildState::Waiting(all))
}
