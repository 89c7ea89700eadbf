//! Tells how a run has stopped: its value on stdout, and all else on stderr.

use kitbag::{
    CallState, Error, ErrorCode, JsonText, ObjectWriter, Remedy, ScriptAnswer, ScriptRun, ScriptState,
    ScriptWait, ToolResult,
};
use serde::Deserialize;

use crate::{
    commands::{call, result::Page},
    context::Context,
    failure::Failure,
    output,
};

pub(super) fn answer(
    ScriptAnswer { run, result, .. }: &ScriptAnswer,
    context: &Context,
) -> Result<(), Failure> {
    match (result.structured_content(), context.json) {
        (Some(whole), true) => output::json(&whole)?,
        (Some(_), false) => {
            run.logs.iter().for_each(output::note);
            run.value.iter().try_for_each(|value| output::data(&readable(value)))?;
        }
        // The loadout has fenced it, or has put it behind a handle.
        (None, true) => {
            let (page, start) = (Page::of(result, context), ObjectWriter::default().with("run", &run.id));
            let start = (start.with("state", &run.state))
                .with_some("waits", Some(&run.waits).filter(|waits| !waits.is_empty()))
                .with_some("more", result.meta::<JsonText>("dev.kitbag/result"));
            output::json(
                &start.with("text", &page.map_or_else(|| result.joined_text(), |page| page.text)).finish(),
            )?;
        }
        (None, false) if run.state == ScriptState::Done => {
            call::print(result, run.loadout.as_ref(), context)?
        }
        (None, false) => {}
    }
    report(run, context)
}

/// A string is printed as its text.
pub(super) fn readable(value: &JsonText) -> String {
    serde_json::from_str(value.as_str()).unwrap_or_else(|_| output::indented(value.as_str()))
}

/// The run that a saved script has answered with, in place of a value.
pub(in crate::commands) async fn unfinished_run(result: &ToolResult, context: &Context) -> Option<ScriptRun> {
    #[derive(Deserialize)]
    struct Answer {
        run: kitbag::RunId,
    }
    let answer = result.structured_content().filter(|_| result.is_error())?;
    let (Answer { run }, toolbox) =
        (serde_json::from_str(answer.as_str()).ok()?, context.whole_toolbox().await.ok()?);
    toolbox.drain().await;
    toolbox.script_run(&run).await.ok()
}

/// Says why a run has no value, and what to do. The failure has the exit status: 3 if it waits, and else 1.
pub(in crate::commands) fn report(run: &ScriptRun, context: &Context) -> Result<(), Failure> {
    let (id, resume) = (&run.id, Remedy::ResumeRun(run.id.clone()));
    let error = match (run.error.clone(), run.state) {
        (None, ScriptState::Done) => return Ok(()),
        (_, ScriptState::Waiting) => {
            let (what, steps): (Vec<_>, Vec<_>) = run.waits.iter().map(described).unzip();
            let error =
                Error::new(ErrorCode::NotApproved, format!("run {id} waits for {}", what.join(", and for ")));
            return Err(error.with_hint(format!("{}, and then {resume}", steps.join(", and "))).into());
        }
        (_, ScriptState::Running) => {
            let error = Error::new(ErrorCode::Busy, format!("another process is advancing run {id}"));
            return Err(error.with_hint(format!("follow it with `kitbag script show {id}`")).into());
        }
        (Some(fault), ScriptState::Abandoned) => {
            Error::from(fault).context(format_args!("run {id} was stopped")).with_remedy(resume)
        }
        (None, ScriptState::Abandoned) => {
            Error::new(ErrorCode::Cancelled, format!("run {id} was stopped")).with_remedy(resume)
        }
        (Some(fault), _) => Error::from(fault),
        (None, _) => Error::new(ErrorCode::Cancelled, format!("run {id} was cancelled")),
    };
    output::error(&context.addressed(error));
    let count = |outcome| run.calls.iter().filter(|call| call.outcome == outcome).count();
    let counts =
        [CallState::Ok, CallState::Failed, CallState::Uncertain, CallState::NotSent, CallState::Open]
            .into_iter()
            .filter(|outcome| count(*outcome) > 0)
            .map(|outcome| format!("{} {outcome}", count(outcome)));
    let (counts, show) = (counts.collect::<Vec<_>>(), context.command_line(&format!("script show {id}")));
    match counts.is_empty() {
        true => output::hint("it made no call"),
        false => output::hint(format_args!("see its calls ({}) with `{show}`", counts.join(", "))),
    }
    Err(Failure::Reported)
}

/// What is waited for, and what a person does about it.
pub(super) fn described(wait: &ScriptWait) -> (String, String) {
    match wait {
        ScriptWait::Approval { id, actions, calls } => (
            format!(
                "an approval of {} of `{}`",
                output::count(*calls as usize, "call"),
                actions.join("`, `")
            ),
            format!("read it with `kitbag approve`, give it with `kitbag approve {id}`"),
        ),
        _ => ("something that this Kitbag does not know".to_owned(), "upgrade Kitbag".to_owned()),
    }
}
