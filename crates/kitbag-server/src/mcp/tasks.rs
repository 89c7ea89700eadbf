//! MCP's tasks extension. A call whose run has not ended is answered with a task, whose id is the run's.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, JsonText, ObjectWriter, Result, RunId, ToolResult};
use kitbag_engine::{LiveView, ScriptAnswer, ScriptRun, ScriptState, ScriptWait};
use kitbag_ports::{Caller, Timestamp};
use kitbag_wire::{RpcError, code};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Version, clients, for_client, parking::Answers, refusal};

pub(super) const EXTENSION: &str = rmcp::model::TASKS_EXTENSION_ID;
/// A client is asked to poll when the run's sleep ends, clamped to this range.
const POLL_MS: std::ops::Range<i64> = 1000..60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskMethod {
    Get,
    Update,
    Cancel,
}

/// Whether a client with this `capabilities` object has the extension.
pub(super) fn is_declared(capabilities: &str) -> bool {
    #[derive(Deserialize)]
    struct Declared {
        extensions: JsonText,
    }
    capabilities.contains(EXTENSION)
        && serde_json::from_str(capabilities)
            .is_ok_and(|it: Declared| it.extensions.members().contains_key(EXTENSION))
}

pub(super) fn undeclared() -> RpcError {
    let needed = json!({ "requiredCapabilities": { "extensions": { EXTENSION: {} } } });
    RpcError::new(code::MISSING_CLIENT_CAPABILITY, "the client has not declared the tasks extension")
        .with_data(JsonText::from_value(&needed))
}

/// The answer to the call that began `run`.
pub(super) fn created(run: &ScriptRun) -> JsonText {
    task(run, "working").with("resultType", "task").finish()
}

fn task(run: &ScriptRun, status: &str) -> ObjectWriter {
    let sleep = ScriptWait::first_due(&run.waits)
        .map_or(0, |until| until.as_millisecond() - Timestamp::now().as_millisecond());
    let steps: Vec<_> = run.waits.iter().map(|wait| run.step_for(wait)).collect();
    (ObjectWriter::default().with("taskId", &run.id).with("status", status))
        .with_some("statusMessage", (!steps.is_empty()).then(|| steps.join("; ")))
        .with("createdAt", &run.started)
        .with("lastUpdatedAt", &run.updated)
        .with("ttlMs", &Value::Null)
        .with("pollIntervalMs", &sleep.clamp(POLL_MS.start, POLL_MS.end))
}

pub(super) async fn answer(
    method: TaskMethod,
    id: &str,
    answers: Answers,
    live: &LiveView,
    caller: Arc<dyn Caller>,
    version: Version,
) -> Result<JsonText, RpcError> {
    let outcome = async {
        let (view, id) = (live.current().await?, id.parse::<RunId>()?);
        match method {
            TaskMethod::Get => {
                let who = caller.who();
                return Ok(detailed(view.poll_run(&id, caller).await?, |it| {
                    for_client(&clients::mend(it, &who), version)
                }));
            }
            TaskMethod::Cancel => drop(view.cancel_run(&id, &*caller).await?),
            TaskMethod::Update => {
                let waits = view.script_run(&id).await?.waits;
                // An answer to a question that is no longer open is ignored, as the extension asks.
                for (question, _) in questions(&waits) {
                    if let Some(text) = answers.get(question).and_then(accepted) {
                        view.toolbox().answer_run(&id, Some(question), &text).await?;
                    }
                }
            }
        }
        Ok::<_, Error>(ObjectWriter::default())
    };
    outcome.await.map(|result| result.with("resultType", "complete").finish()).map_err(|error| {
        match error.code() {
            ErrorCode::UnknownRun | ErrorCode::InvalidId => {
                RpcError::new(code::INVALID_PARAMS, "there is no such task")
            }
            ErrorCode::Usage => refusal(code::INVALID_PARAMS, &error),
            _ => refusal(code::INTERNAL_ERROR, &error),
        }
    })
}

fn detailed(
    ScriptAnswer { run, result, .. }: ScriptAnswer,
    shown: impl Fn(ToolResult) -> JsonText,
) -> ObjectWriter {
    let form = |(id, question): (&String, &String)| {
        let field = json!({ "answer": { "type": "string", "title": "Your answer" } });
        let schema = json!({ "type": "object", "properties": field, "required": ["answer"] });
        let params = json!({ "mode": "form", "message": question, "requestedSchema": schema });
        (id.clone(), json!({ "method": "elicitation/create", "params": params }))
    };
    let forms: Map<_, _> = questions(&run.waits).map(form).collect();
    match run.state {
        ScriptState::Cancelled => task(&run, "cancelled"),
        // A task has failed only if it has no result. A script's failure is a result, with `isError`.
        ScriptState::Done | ScriptState::Failed => task(&run, "completed").with("result", &shown(result)),
        _ if forms.is_empty() => task(&run, "working"),
        _ => task(&run, "input_required").with("inputRequests", &forms),
    }
}

fn questions(waits: &[ScriptWait]) -> impl Iterator<Item = (&String, &String)> {
    waits.iter().filter_map(|wait| {
        if let ScriptWait::Answer { id, question } = wait { Some((id, question)) } else { None }
    })
}

fn accepted(form: &JsonText) -> Option<String> {
    let form: Value = serde_json::from_str(form.as_str()).ok()?;
    form["content"]["answer"].as_str().filter(|_| form["action"] == "accept").map(str::to_owned)
}
