//! Reports how a run stopped: its value on stdout, and everything else on stderr.

use kitbag::{
    CallState, Error, ErrorCode, JsonText, ObjectWriter, Remedy, RunId, ScriptAnswer, ScriptRun, ScriptState,
    ScriptWait, Toolbox, ports::wake::Job,
};

use crate::{
    commands::{call, result::Page, worker},
    context::Context,
    failure::Failure,
    output,
};

pub(super) async fn answer(
    ScriptAnswer { run, result, .. }: &ScriptAnswer,
    toolbox: &Toolbox,
    context: &Context,
) -> Result<(), Failure> {
    match (result.structured_content(), context.json) {
        (Some(whole), true) => output::json(&whole)?,
        (Some(_), false) => {
            run.logs.iter().for_each(output::note);
            run.value.iter().try_for_each(|value| output::data(&readable(value)))?;
        }
        // There is no structured value if the loadout has marked it as untrusted, or replaced it with a preview.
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
    report(run, toolbox, context).await
}

/// A string is printed as its text.
pub(super) fn readable(value: &JsonText) -> String {
    serde_json::from_str(value.as_str()).unwrap_or_else(|_| output::indented(value.as_str()))
}

/// Reports why a run has no value, and what to do next. The exit status is 3 if the run is waiting, and otherwise 1.
pub(in crate::commands) async fn report(
    run: &ScriptRun,
    toolbox: &Toolbox,
    context: &Context,
) -> Result<(), Failure> {
    let (id, resume) = (&run.id, Remedy::ResumeRun(run.id.clone()));
    let error = match (run.error.clone(), run.state) {
        (None, ScriptState::Done) => return Ok(()),
        (_, ScriptState::Waiting) => {
            worker::note_how_job_continues(toolbox, &Job::Run(id.clone()), context).await;
            let (what, steps): (Vec<_>, Vec<_>) = run.waits.iter().map(|wait| described(id, wait)).unzip();
            let error =
                Error::new(ErrorCode::NotApproved, format!("run {id} waits for {}", what.join(", and for ")));
            let steps: Vec<_> = steps.into_iter().flatten().collect();
            let follow = format!("follow it with `kitbag script show {id}`");
            return Err(error.with_hint(if steps.is_empty() { follow } else { steps.join("; ") }).into());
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
    output::error(&context.adjust_hint(error));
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

/// Describes what a run waits for, and the next step if a person has to act.
pub(super) fn described(run: &RunId, wait: &ScriptWait) -> (String, Option<String>) {
    match wait {
        ScriptWait::Approval { id, actions, calls } => (
            format!(
                "an approval of {} of `{}`",
                output::count(*calls as usize, "call"),
                actions.join("`, `")
            ),
            Some(format!("read it with `kitbag approve`, and give it with `kitbag approve {id}`")),
        ),
        ScriptWait::Answer { id, question } => (
            format!("your answer to: {question}"),
            Some(format!("answer with `kitbag script resume {run} --question {id} --answer TEXT`")),
        ),
        ScriptWait::Timer { until } => (format!("the end of a sleep, at {until:.0}"), None),
        ScriptWait::Worker => ("a process to go on with it".to_owned(), None),
    }
}
