//! The interface by which the toolbox runs an agent: as a sub-agent of a run, or to resume a session that is due.

use std::{collections::HashMap, sync::Arc};

use kitbag_core::{Error, ErrorCode, JsonText, LoadoutName, Result, SessionId};
use kitbag_ports::{Caller, async_trait, script::ScriptWait, wake::Job};

use crate::{PreparedView, Toolbox, Workspace};

/// Runs sessions for a toolbox. `kitbag-agent` implements it.
#[async_trait]
pub trait Agents: Send + Sync + 'static {
    /// Starts or resumes the task's session, and runs it until it ends or waits. The future may be dropped, and the
    /// same task given again later. An error does not end the session.
    async fn advance(&self, task: ChildTask) -> Result<ChildState>;

    /// Resumes a session that waits or has lost its process. A session in any other state is left as it is.
    async fn wake(&self, toolbox: &Toolbox, session: &SessionId, caller: Arc<dyn Caller>) -> Result<()>;

    /// Cancels a session's run. It does nothing if the session does not exist or the run has ended.
    async fn cancel(&self, toolbox: &Toolbox, session: &SessionId) -> Result<()>;
}

/// What a run asks of a sub-agent.
#[non_exhaustive]
pub struct ChildTask {
    /// The id of the sub-agent's session, which is the same each time that the run is resumed.
    pub session: SessionId,
    /// The runs and sessions that wait for the sub-agent, outermost first. Its spending counts against the budget of
    /// each of those sessions.
    pub ancestors: Vec<Job>,
    /// Everything that the sub-agent may see and call.
    pub view: PreparedView,
    /// The innermost named loadout of that view.
    pub loadout: Option<LoadoutName>,
    /// Who is asked for approvals.
    pub caller: Arc<dyn Caller>,
    /// The task, in words.
    pub text: String,
    /// The name of its model, unless that is the default.
    pub model: Option<String>,
    /// What the model is told beside the task.
    pub instructions: Option<String>,
    /// The JSON Schema that its answer has to fit.
    pub schema: Option<JsonText>,
    /// The most replies that it may have.
    pub max_steps: Option<u32>,
    /// Whether it may stop to ask a person something.
    pub may_ask: bool,
    /// Whether the sub-agent gets a new workspace. Otherwise it uses its view's workspace, if there is one.
    pub has_workspace: bool,
    /// What people have answered, by the ids of the questions.
    pub answers: HashMap<String, String>,
}

/// The state in which a sub-agent has stopped.
#[derive(Clone, Debug)]
pub enum ChildState {
    /// It has answered: with an object if the task had a schema, and with a string otherwise.
    Done(JsonText),
    /// It has failed, or was cancelled.
    Failed(Error),
    /// It waits. Once one of these waits is over, giving it the same task resumes it.
    Waiting(Vec<ScriptWait>),
}

impl Toolbox {
    /// The workspace of a session. Its folder need not exist.
    pub fn workspace(&self, session: &SessionId) -> Result<Workspace> {
        let all = self.0.launcher.workspaces.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, "this toolbox has no folder for workspaces")
                .with_hint("give its builder one")
        })?;
        Ok(Workspace::within(all, self.owner(), session))
    }

    /// Stops the servers that run in a workspace, and deletes its folder.
    pub async fn delete_workspace(&self, workspace: Workspace) -> Result<()> {
        self.0.supervisor.stop_in(&workspace);
        self.0.supervisor.settled().await;
        let deleting = tokio::task::spawn_blocking(move || workspace.delete());
        deleting.await.unwrap_or_else(|error| Err(Error::new(ErrorCode::Io, error.to_string())))
    }

    pub(crate) fn agents(&self) -> Result<&Arc<dyn Agents>> {
        self.0.agents.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, "this toolbox cannot run agents")
                .with_hint("give its builder some")
        })
    }
}
