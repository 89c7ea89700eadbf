//! Runs a tool that its server offers only as a task, so that its caller gets a result as from any other.
//!
//! Each poll of a running task counts as progress, so the call lasts as long as the task does, up to `maxTimeMs`.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use kitbag_core::{Action, Era, Error, ErrorCode, JsonText, ObjectWriter, Result};
use kitbag_ports::Progress;
use kitbag_wire::{RpcError, code};
use rmcp::model::TASKS_EXTENSION_ID;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    CallParams, Server,
    ask::{self, Ask},
};
use crate::{
    exchange::{Failure, Pending, server_bug},
    link::{Origin, Subject},
    question::Extensions,
    router::Listener,
    turns::Party,
};

/// A task is polled as often as its server asks, within these bounds.
const POLL_MS: std::ops::Range<f64> = 50.0..5000.0;
const USUAL_POLL_MS: f64 = 500.0;
const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    task_id: String,
    status: Status,
    status_message: Option<String>,
    #[serde(alias = "pollInterval")]
    poll_interval_ms: Option<f64>,
    input_requests: Option<JsonText>,
    result: Option<JsonText>,
    error: Option<TaskError>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Deserialize)]
struct TaskError {
    code: i64,
    message: String,
}

/// Whether a legacy server's listing says that the action needs a task.
pub(super) fn is_required_by(action: &Action) -> bool {
    let listing = action
        .definition()
        .listing
        .as_ref()
        .map(JsonText::as_str)
        .filter(|text| text.contains("\"required\""));
    listing
        .and_then(|text| serde_json::from_str::<Value>(text).ok())
        .is_some_and(|it| it["execution"]["taskSupport"] == "required")
}

/// Whether a modern server has refused a call without running it, because the client did not offer to take a task.
pub(super) fn is_missed_by(error: &Error) -> bool {
    let refusal = error.protocol_error().filter(|it| it.code == code::MISSING_CLIENT_CAPABILITY);
    refusal.and_then(|it| it.data.as_ref()).is_some_and(|data| data.as_str().contains(TASKS_EXTENSION_ID))
}

fn read(task: &str) -> Result<Task> {
    serde_json::from_str(task).map_err(|error| server_bug(format!("the server's task is malformed: {error}")))
}

/// A task that is under way. If its call is given up, the server is told to cancel it.
struct RunningTask<'a> {
    server: &'a Server,
    ask: Ask<'a>,
    id: &'a str,
    has_ended: bool,
}

impl Server {
    pub(super) async fn call_as_task(&self, ask: Ask<'_>, params: CallParams<'_>) -> Result<JsonText> {
        let is_legacy = self.session.era == Era::Legacy;
        let params = CallParams { task: is_legacy.then(|| ObjectWriter::default().finish()), ..params };
        let answer = self.ask(Ask { takes_task: true, ..ask }, &params).await?;
        let members = answer.members();
        let created = match members.get("task").filter(|_| is_legacy) {
            Some(task) => task.get(),
            None if members.get("resultType").is_some_and(|kind| kind.get() == r#""task""#) => {
                answer.as_str()
            }
            None => return Ok(answer.clone()),
        };
        let task = read(created)?;
        let id = task.task_id.clone();
        let origin = Origin { subject: Some(Subject::Named(&id)), ..ask.origin };
        let mut running = RunningTask {
            server: self,
            ask: Ask { origin, meta: None, takes_task: true, ..ask },
            id: &id,
            has_ended: false,
        };
        let outcome =
            if is_legacy { running.legacy_result(task).await } else { running.modern_result(task).await };
        running.has_ended = outcome.is_ok();
        outcome.map(|result| without_mention_of_task(&result)).map_err(ask::after_first_round)
    }
}

impl RunningTask<'_> {
    fn send(&self, method: &str, params: ObjectWriter, listener: Listener) -> Result<Pending> {
        let meta =
            self.server.context.as_ref().map(|it| it.declaring(Extensions { apps: false, tasks: true }));
        let params = params.with("taskId", self.id).with_some("_meta", meta);
        self.server
            .connection
            .exchange()
            .request(method, listener, Some(self.ask.origin), |_| params.finish())
    }

    /// Waits for the task's poll interval, and returns its new state.
    async fn next(&self, task: &Task, round: u32) -> Result<Task> {
        self.ask.caller.progress(Progress::new(round.into(), None, task.status_message.clone()));
        let pause = task.poll_interval_ms.unwrap_or(USUAL_POLL_MS).clamp(POLL_MS.start, POLL_MS.end);
        tokio::time::sleep(Duration::from_secs_f64(pause / 1000.0)).await;
        read(self.send("tasks/get", ObjectWriter::default(), Listener::Nobody)?.reply().await?.as_str())
    }

    /// A legacy server holds the request for the result open, and asks its questions meanwhile.
    async fn legacy_result(&self, mut task: Task) -> Result<JsonText> {
        let ask = Ask { method: "tasks/result", ..self.ask };
        let params = json!({ "taskId": self.id });
        let watching = async {
            for round in 1.. {
                match self.next(&task, round).await {
                    Ok(now) if matches!(now.status, Status::Working | Status::InputRequired) => task = now,
                    _ => break,
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            result = self.server.ask(ask, &params) => result,
            never = watching => never,
        }
    }

    async fn modern_result(&self, mut task: Task) -> Result<JsonText> {
        // A server may go on listing a question for a while after it has the answer.
        let mut answered = BTreeSet::new();
        let mut round = 0;
        loop {
            round += 1;
            task = self.next(&task, round).await?;
            match (task.status, task.result.take(), task.error.take()) {
                (Status::Working, ..) => {}
                (Status::InputRequired, ..) => self.answer(&task, &mut answered).await?,
                (Status::Completed, Some(result), _) => return Ok(result),
                (Status::Failed, _, Some(TaskError { code, message })) => {
                    return Err(Failure::Refused(RpcError::new(code, message)).into());
                }
                _ => {
                    let why = task.status_message.map(|words| format!(": {words}")).unwrap_or_default();
                    let error = Error::new(
                        ErrorCode::Upstream,
                        format!("the server's task has ended without a result{why}"),
                    );
                    return Err(
                        error.with_hint("part of it may have run: check its effect before you try again")
                    );
                }
            }
        }
    }

    async fn answer(&self, task: &Task, answered: &mut BTreeSet<String>) -> Result<()> {
        let asked = task
            .input_requests
            .iter()
            .flat_map(JsonText::members)
            .filter(|(key, _)| answered.insert(key.clone()));
        let open: Map<_, _> = asked
            .filter_map(|(key, request)| Some((key, serde_json::from_str(request.get()).ok()?)))
            .collect();
        if open.is_empty() {
            return Ok(());
        }
        let (caller, router) = (self.ask.caller, &self.server.connection.exchange().router);
        let round = JsonText::from_value(&json!({ "inputRequests": open }));
        let answers =
            ask::answer(&round, caller.as_ref(), &caller.abilities(), router, 1).await?.input_responses;
        let listener = Listener::Caller(Arc::clone(caller), Party::of(caller.as_ref()));
        self.send("tasks/update", ObjectWriter::default().with("inputResponses", &answers), listener)?
            .reply()
            .await?;
        Ok(())
    }
}

impl Drop for RunningTask<'_> {
    fn drop(&mut self) {
        if !self.has_ended
            && let Ok(pending) = self.send("tasks/cancel", ObjectWriter::default(), Listener::Nobody)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            // Keep the request alive for a while, since over HTTP a dropped request may never be sent.
            runtime
                .spawn(tokio::time::timeout(Duration::from_secs(10), pending.without_cancelling().reply()));
        }
    }
}

/// Removes the task's id from the result's `_meta`, since the caller never asked for a task.
fn without_mention_of_task(result: &JsonText) -> JsonText {
    let meta = result
        .members()
        .get("_meta")
        .map(|&meta| ObjectWriter::default().with_members(&meta.into(), &[RELATED_TASK]).finish());
    ObjectWriter::default()
        .with_members(result, &["_meta"])
        .with_some("_meta", meta.filter(|it| !it.members().is_empty()))
        .finish()
}
