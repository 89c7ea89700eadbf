//! `kitbag worker`, and the notes about workers and stuck jobs that other commands print.

use kitbag::{
    Error, Toolbox,
    ports::{
        model::Cancellation,
        wake::{Job, Setback},
    },
};

use crate::{context::Context, failure::Failure, output, signal::OnSignal};

pub(crate) async fn run(context: &Context) -> Result<(), Failure> {
    context.log_filter.set("warn");
    let (worker, stop) = (context.owners(None, None)?.worker(), Cancellation::default());
    context.on_signal.set(Some(OnSignal::Stop(stop.clone())));
    output::note(format_args!(
        "Advancing the runs and schedules in {}. Ctrl-C ends it.",
        context.home.store_place()
    ));
    Ok(worker.run(stop.cancelled()).await?)
}

const NO_WORKER: &str = "no worker is running";

/// The arguments of the `kitbag` command that resumes a run or a session.
fn resumption(job: &Job) -> Option<String> {
    match job {
        Job::Run(id) => Some(format!("script resume {id}")),
        Job::Session(id) => Some(format!("session resume {id}")),
        Job::Schedule(_) => None,
    }
}

/// Tells the user how a waiting job will continue: through a running worker, or only after they run a command.
pub(super) async fn note_how_job_continues(toolbox: &Toolbox, job: &Job, context: &Context) {
    let command =
        resumption(job).map(|it| format!("with `{}`, or ", context.command_line(&it))).unwrap_or_default();
    match toolbox.has_worker().await {
        Ok(true) => output::note(format_args!("A worker takes {job} up when it is due.")),
        _ => output::note(format_args!(
            "Note: {NO_WORKER}, so {job} goes on only {command}once `kitbag worker` runs."
        )),
    }
}

/// The problems that keep jobs from continuing, each as a message and a hint.
pub(super) async fn problems(toolbox: &Toolbox, context: &Context) -> kitbag::Result<Vec<(String, String)>> {
    let mut problems: Vec<_> = toolbox.stuck_jobs().await?.iter().map(|it| described(it, context)).collect();
    if toolbox.needs_worker().await? && !toolbox.has_worker().await? {
        problems.push((
            format!("runs or schedules wait, and {NO_WORKER}"),
            "keep `kitbag worker` running".to_owned(),
        ));
    }
    Ok(problems)
}

fn described(Setback { job, failures, error, retry_at }: &Setback, context: &Context) -> (String, String) {
    let end = match job {
        Job::Run(id) => format!("script cancel {id}"),
        Job::Session(id) => format!("session cancel {id}"),
        Job::Schedule(name) => format!("schedule remove {name}"),
    };
    let (error, end) = (Error::from(error.clone()), context.command_line(&end));
    let mend = error.hint().map(|hint| format!("{hint}; ")).unwrap_or_default();
    (
        format!("{job} is stuck, after {failures} tries: {error}"),
        format!("{mend}a worker tries again at {retry_at:.0}, unless you run `{end}`"),
    )
}
