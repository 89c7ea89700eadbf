//! A script's call of `agent`.

use std::num::NonZeroU32;

use kitbag_core::{Error, ErrorCode, JsonText, LoadoutName, Result};
use kitbag_ports::{script::Fault, wake::Job};
use serde::Deserialize;

use super::{InnerCall, Warrant, children, inner_call::RunContext, journal::Change, questions};
use crate::{ChildState, ChildTask, Weight, script_host::MAX_AGENT_DEPTH};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    task: String,
    loadout: Option<LoadoutName>,
    schema: Option<JsonText>,
    model: Option<String>,
    instructions: Option<String>,
    max_steps: Option<NonZeroU32>,
    #[serde(default)]
    may_ask: bool,
    #[serde(default)]
    workspace: bool,
}

impl InnerCall {
    /// Runs the sub-agent. The inner error is the sub-agent's own failure.
    pub(super) async fn give_task(&self, input: &JsonText) -> Result<Result<JsonText, Fault>> {
        let RunContext { id, view, journal, .. } = &*self.context;
        let (toolbox, task) = (view.toolbox(), self.task_of(input).await?);
        let (agents, _place) = (toolbox.agents()?, self.place(None, true).await?);
        self.admit(&*toolbox.manifest().await?)?;
        view.check_person().await?;
        let noted = children::note(&Job::Run(id.clone()), &Job::Session(task.session.clone()))?;
        journal.save(Change { writes: vec![noted], ..Change::default() }, |_| {}).await?;
        let state = tokio::select! {
            biased;
            _ = self.context.stopped() => return Err(self.withhold()),
            state = agents.advance(task) => state,
        };
        match state {
            Ok(ChildState::Done(answer)) => Ok(Ok(answer)),
            Ok(ChildState::Failed(error)) => Ok(Err(error.context("the agent").into())),
            Ok(ChildState::Waiting(waits)) => {
                Err(self.child_is_unfinished(waits, Error::new(ErrorCode::NotApproved, "the agent waits")))
            }
            Err(error) if matches!(error.code(), ErrorCode::UnknownModel | ErrorCode::Unsupported) => {
                Err(error)
            }
            // For example, this process lacks the model's API key. The run can be resumed once that is fixed.
            Err(error) => Err(self.child_is_unfinished(Vec::new(), error)),
        }
    }

    async fn task_of(&self, input: &JsonText) -> Result<ChildTask> {
        let RunContext { id, view, origin, beginning, caller, .. } = &*self.context;
        let toolbox = view.toolbox();
        let usage = "call it like agent(\"Draft a reply\", {loadout, schema})";
        let wrong = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorCode::Usage, format!("`agent` was given {cause}")).with_hint(usage)
        };
        let request: Request = serde_json::from_str(input.as_str())
            .map_err(|error| wrong(&format_args!("something wrong: {error}")))?;
        if request.task.trim().is_empty() {
            return Err(wrong(&"an empty task"));
        }
        // Check the schema now. The model sees it only after its work has been done and paid for.
        if let Some(schema) = &request.schema {
            crate::schema::check(schema, toolbox.limits())
                .map_err(|error| error.context("`agent` cannot use its `schema`"))?;
        }
        let sessions = origin.ancestors.iter().filter(|job| matches!(job, Job::Session(_))).count();
        if sessions >= MAX_AGENT_DEPTH {
            let message =
                format!("agents give tasks to each other more deeply than the limit of {MAX_AGENT_DEPTH}");
            return Err(
                Error::new(ErrorCode::LimitExceeded, message).with_hint("do this part of the task yourself")
            );
        }
        // The built-in agent has a budget, which its sub-agents spend. An outside agent has not been given the use of
        // the user's models.
        if beginning.warrant == Warrant::Scripts && sessions == 0 {
            return Err(Error::new(ErrorCode::Forbidden, "only the user's own scripts can call `agent`")
                .with_hint("call an agent that is one of your tools, or ask the user to grant you one"));
        }
        let preparing = view.for_child(request.loadout.as_ref(), beginning.is_reading_only);
        let answers = questions::answers(toolbox, self.context.outermost()).await?;
        Ok(ChildTask {
            session: format!("{id}-{}", self.number).parse()?,
            ancestors: origin.ancestors.clone(),
            view: toolbox.aside(Weight::Heavy, preparing).await?,
            loadout: request
                .loadout
                .or_else(|| view.0.lineage.first().map_or(&view.0.grants, |it| &it.0).name().cloned()),
            caller: caller.clone(),
            text: request.task,
            model: request.model,
            instructions: request.instructions,
            schema: request.schema,
            max_steps: request.max_steps.map(NonZeroU32::get),
            may_ask: request.may_ask,
            has_workspace: request.workspace,
            answers: answers.into_iter().map(|(id, answer)| (id, answer.text)).collect(),
        })
    }
}
