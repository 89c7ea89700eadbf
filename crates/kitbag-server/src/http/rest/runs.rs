//! Runs, which the server's worker advances. A loadout's token can access only the runs that it could have started.

use std::{sync::Arc, time::Duration};

use axum::http::StatusCode;
use kitbag_core::{Error, ErrorCode, JsonText, LoadoutName, Result, RunId};
use kitbag_engine::{CallRequest, ScriptRequest, ScriptRun, ScriptState, ScriptWait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Problem,
    actions::CallHeaders,
    answer::{Answer, Created, Json, ListOrOne},
    extract::{Body, ById, Decider, Holder, needs_admin},
    query::Paged,
};

const LONGEST_WAIT_SECONDS: u64 = 60;
const POLL: Duration = Duration::from_millis(100);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedRuns {
    /// Show this run, with its value, its logs and its calls.
    id: Option<RunId>,
    /// With `id`: answer only once the run has ended or waits for a person, or after this many seconds, at most 60.
    #[serde(default)]
    wait: u64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunPage {
    runs: Vec<ScriptRun>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn get(
    holder: Holder,
    Paged(wanted, paging): Paged<WantedRuns, RunId>,
) -> Answer<ListOrOne<RunPage, ScriptRun>> {
    if let Some(id) = wanted.id {
        let following = follow(&holder, &id, Duration::from_secs(wanted.wait.min(LONGEST_WAIT_SECONDS)));
        let run = holder.unless_revoked(following).await?;
        return Ok(Json(ListOrOne::One(run.into())));
    }
    let (view, mut before, mut found) = (holder.live.current().await?, paging.cursor.clone(), Vec::new());
    while found.len() <= paging.limit {
        let page = holder.toolbox.script_runs(before.as_ref(), paging.limit + 1).await?;
        before = page.get(paging.limit).map(|run| run.id.clone());
        let is_theirs =
            |run: &ScriptRun| holder.person.as_ref().is_some_and(|it| run.person.as_ref() == Some(&it.id));
        let reached = page.into_iter().filter(|run| holder.is_admin() || is_theirs(run) || view.reaches(run));
        found.extend(reached.map(|run| shown_to(&holder, run)));
        if before.is_none() {
            break;
        }
    }
    let (runs, next_cursor) = paging.cut(found, |run| run.id.clone());
    Ok(Json(ListOrOne::List(RunPage { runs, next_cursor })))
}

async fn one(holder: &Holder, id: &RunId) -> Result<ScriptRun> {
    match (holder.is_admin(), holder.self_service()) {
        (true, _) => Ok(shown_to(holder, holder.toolbox.script_run(id).await?)),
        (false, Some(own)) => own.run(id).await,
        (false, None) => holder.live.current().await?.script_run(id).await,
    }
}

/// An admin sees the state of another person's run, but none of its content.
fn shown_to(holder: &Holder, run: ScriptRun) -> ScriptRun {
    if run.person.is_none() || run.person.as_ref() == holder.person.as_ref().map(|it| &it.id) {
        run
    } else {
        run.without_content()
    }
}

async fn follow(holder: &Holder, id: &RunId, time_limit: Duration) -> Result<ScriptRun> {
    let began = tokio::time::Instant::now();
    loop {
        let run = one(holder, id).await?;
        let is_for_person =
            |wait: &ScriptWait| matches!(wait, ScriptWait::Approval { .. } | ScriptWait::Answer { .. });
        let needs_person = run.state == ScriptState::Waiting
            && !run.waits.contains(&ScriptWait::Worker)
            && run.waits.iter().any(is_for_person);
        if run.state.has_ended() || run.is_stuck || needs_person || began.elapsed() >= time_limit {
            return Ok(run);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// It has one of `code`, `id` and `task`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct NewRun {
    /// A script. A loadout's token needs `scripts` for that.
    code: Option<String>,
    /// An action, such as a saved script.
    id: Option<String>,
    /// A task for the built-in agent, on the owner's default model. For admins.
    task: Option<String>,
    /// The input of the script or the action.
    #[schemars(extend("type" = ["object", "null"]))]
    input: Option<JsonText>,
    /// Run under this loadout. For admins.
    loadout: Option<LoadoutName>,
}

pub(super) async fn start(
    holder: Holder,
    headers: CallHeaders,
    Body(new): Body<NewRun>,
) -> Result<Created<ScriptRun>, Problem> {
    let (_reservation, caller) = (holder.begin_call()?, Arc::clone(&holder.caller));
    let input = holder.parse_input(new.input)?;
    let view = holder.view(new.loadout).await?.current().await?;
    let written = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let mut request = match (written(new.code), new.id, written(new.task), input) {
        (None, Some(id), None, input) => {
            let mut request = CallRequest::new(id, input.unwrap_or_default()).with_caller(caller);
            if let Some(key) = headers.key {
                request = request.with_key(key);
            }
            return Ok(Created(view.start_run(request).await?));
        }
        (Some(code), None, None, input) => {
            let request = ScriptRequest::new(code).with_input(input.unwrap_or_default());
            if holder.is_admin() { request } else { request.by_an_agent() }
        }
        (None, None, Some(task), None) if holder.is_admin() => ScriptRequest::of_task(&task),
        (None, None, Some(_), None) => {
            return Err(needs_admin("giving a task")
                .with_hint("start an agent that is one of your tools, by its `id`")
                .into());
        }
        _ => {
            let hint = "give `code` or `id`, with `input` if it needs that, or else `task` alone";
            return Err(Error::new(ErrorCode::Usage, "the body does not name one thing to run")
                .with_hint(hint)
                .into());
        }
    };
    if let Some(key) = headers.key {
        request = request.with_key(key);
    }
    match view.run_script(request.with_caller(caller).detached()).await {
        Ok(begun) => Ok(Created(begun.run)),
        // Nothing has run yet, so the script does not parse.
        Err(error) if error.code() == ErrorCode::ScriptError => {
            Err(Problem::new(StatusCode::BAD_REQUEST, error))
        }
        Err(error) => Err(error.into()),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct GivenAnswer {
    /// The run.
    id: RunId,
    answer: String,
    /// The id of the question, among the run's `waits`. The default is the first.
    question: Option<String>,
}

/// If a person started the run, only that person may answer its questions.
pub(super) async fn answer(
    decider: Decider,
    Body(GivenAnswer { id, answer, question }): Body<GivenAnswer>,
) -> Answer<ScriptRun> {
    let (holder, question) = (decider.holder(), question.as_deref());
    let is_nobodys = holder.is_admin() && holder.toolbox.script_run(&id).await?.person.is_none();
    match (holder.as_admin().filter(|_| is_nobodys), holder.self_service()) {
        (Some(admin), _) => {
            admin
                .manager()
                .record(&format!("answer_run:{id}"), admin.toolbox.answer_run(&id, question, &answer))
                .await?
        }
        (None, Some(own)) => own.answer_run(&id, question, &answer).await?,
        (None, None) => {
            let error = Error::new(ErrorCode::Forbidden, format!("run {id} is a person's own"));
            return Err(error.with_hint("they can answer it in the console").into());
        }
    };
    Ok(Json(one(holder, &id).await?))
}

pub(super) async fn cancel(holder: Holder, Body(ById { id }): Body<ById<RunId>>) -> Answer<ScriptRun> {
    let view = holder.live.current().await?;
    Ok(Json(match (holder.as_admin(), holder.self_service()) {
        (Some(admin), _) => {
            let cancelled = admin
                .manager()
                .record(&format!("cancel_run:{id}"), holder.toolbox.cancel_script_run(&id))
                .await?;
            shown_to(&holder, cancelled)
        }
        (None, Some(own)) => own.cancel_run(&id).await?,
        (None, None) => view.cancel_run(&id, &*holder.caller).await?,
    }))
}
