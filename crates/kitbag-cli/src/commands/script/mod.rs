//! `kitbag script`: runs a script, and lists, resumes and cancels its runs.

mod report;
mod show;

use std::{env, path::PathBuf, sync::Arc};

use kitbag::{
    Error, ErrorCode, Remedy, Result, RunOnceKey, ScriptRequest, ScriptRun, ScriptState, Toolbox,
    ports::{model::Cancellation, wake::Job},
};

pub(super) use self::report::report;
use super::{
    call::Terminal,
    call_input,
    edit::manager,
    list,
    lookup::{self, LAST, ListArgs},
    worker,
};
use crate::{
    context::Context,
    failure::{Failure, parsed, usage},
    output,
    signal::OnSignal,
    table,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a script: the body of an async function in JavaScript, which calls `tools.TOOL.ACTION(input)`
    Run(Run),
    /// List runs, newest first
    List(ListArgs),
    /// Show a run's state, calls, logs and value
    Show(Named),
    /// Resume a run that is waiting or whose process died. No call is repeated
    Resume(Resume),
    /// Cancel a run permanently, even if another process is running it
    Cancel(Named),
}

#[derive(clap::Args)]
pub(crate) struct Run {
    /// The script's file, or - for stdin
    #[arg(value_name = "FILE")]
    script: PathBuf,
    #[command(flatten)]
    input: call_input::InputArgs,
    /// Identify the run by this key. Repeating the command with it resumes that run, or returns its value again
    #[arg(long, value_name = "K", value_parser = parsed::<RunOnceKey>)]
    key: Option<RunOnceKey>,
    /// Queue the run for a worker, and print its id
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    view: list::ViewArgs,
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The run's id, a prefix of it, or `last`
    run: String,
}

#[derive(clap::Args)]
pub(crate) struct Resume {
    #[command(flatten)]
    named: Named,
    /// Your answer to the question that the run is waiting on
    #[arg(long, value_name = "TEXT")]
    answer: Option<String>,
    /// Which question to answer, by the id that `script show` prints [default: the first]
    #[arg(long, value_name = "ID", requires = "answer")]
    question: Option<String>,
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    match command {
        Command::Run(args) => begin(args, context).await,
        Command::List(ListArgs { limit }) => show::list(limit, context).await,
        Command::Show(Named { run }) => {
            let id = find(&run, context).await?.id;
            show::one(&context.own_toolbox().await?.script_run(&id).await?, context)
        }
        Command::Resume(Resume { named, answer, question }) => {
            let (run, toolbox) = (find(&named.run, context).await?, context.own_toolbox().await?);
            if let Some(text) = answer {
                let answering = toolbox.answer_run(&run.id, question.as_deref(), &text);
                let asked = manager(toolbox).record(&format!("answer_run:{}", run.id), answering).await?;
                output::note(format_args!(
                    "Answered: {}",
                    table::fit(asked.lines().next().unwrap_or_default(), Some(100))
                ));
            }
            resume(&run, context).await
        }
        Command::Cancel(Named { run }) => {
            let (id, toolbox) = (find(&run, context).await?.id, context.own_toolbox().await?);
            let run =
                manager(toolbox).record(&format!("cancel_run:{id}"), toolbox.cancel_script_run(&id)).await?;
            match run.state {
                ScriptState::Cancelled => output::note(format_args!("Cancelled run {id}")),
                state if state.has_ended() => {
                    output::note(format_args!("Run {id} had ended already: {state}"))
                }
                _ => output::note(format_args!(
                    "Run {id} sends nothing more, and ends when its calls under way have"
                )),
            }
            if context.json { output::json(&run) } else { Ok(()) }
        }
    }
}

async fn begin(Run { script, input, key, detach, view }: Run, context: &Context) -> Result<(), Failure> {
    if script.as_os_str() == "-" && input.reads_stdin() {
        return Err(
            usage("stdin cannot hold both the script and its input", "give one of them as a file").into()
        );
    }
    let code = call_input::read_text(script, "the script", context.limits).await?;
    if code.trim().is_empty() {
        return Err(usage(
            "the script is empty",
            "write a line such as `return await tools.git.log({count: 3})`",
        )
        .into());
    }
    let input = call_input::assemble(None, input, &context.limits).await?;
    let mut request = ScriptRequest::new(code).with_input(input);
    if let Some(key) = key {
        request = request.with_key(key);
    }
    let toolbox = context.toolbox().await?;
    if !detach {
        return advance(toolbox, view.loadout, request, context).await;
    }
    let request = request.with_caller(Arc::new(Terminal)).detached();
    let run = toolbox.prepare(view.loadout.into()).await?.run_script(request).await?.run;
    if context.json { output::json(&run.to_answer()) } else { output::data(run.id.as_str()) }?;
    if !run.state.has_ended() {
        worker::note_how_job_continues(toolbox, &Job::Run(run.id), context).await;
    }
    Ok(())
}

async fn resume(run: &ScriptRun, context: &Context) -> Result<(), Failure> {
    // If the run's folder is gone, the run continues in the current one, unless one of its tools ran in the old folder.
    if let Some(folder) =
        run.workplace.folder.as_ref().filter(|it| env::current_dir().ok().as_ref() != Some(it))
        && !run.state.has_ended()
        && context.move_to(folder).is_ok()
    {
        output::note(format_args!("Working in {}", folder.display()));
    }
    let toolbox = context.toolbox_here(run.workplace.project.is_some()).await?;
    advance(toolbox, run.loadout.clone(), ScriptRequest::resume(run.id.clone()), context).await
}

/// Runs or resumes a script. After a signal, the calls in flight finish, and the run can be resumed later.
async fn advance(
    toolbox: &Toolbox,
    loadout: Option<kitbag::LoadoutName>,
    request: ScriptRequest,
    context: &Context,
) -> Result<(), Failure> {
    let (view, signal) = (toolbox.prepare(loadout.into()).await?, Cancellation::default());
    context.on_signal.set(Some(OnSignal::Cancel(signal.clone())));
    let answer =
        view.run_script(request.with_caller(Arc::new(Terminal)).interrupted_by(signal.cancelled())).await?;
    report::answer(&answer, toolbox, context).await
}

/// Finds the run whose id starts with `name`. `last` means the newest run, or the outermost run that called it.
async fn find(name: &str, context: &Context) -> Result<ScriptRun> {
    let toolbox = context.own_toolbox().await?;
    let mut found = match lookup::after_prefix(name) {
        _ if name == LAST => toolbox.script_runs(None, 1).await?,
        Some(end) => toolbox.script_runs(Some(&end), 2).await?,
        None => Vec::new(),
    };
    let is_run = |job: &&Job| name == LAST && matches!(job, Job::Run(_));
    if let Some(Job::Run(outermost)) = found.first().and_then(|run| run.ancestors.iter().find(is_run)) {
        found = vec![toolbox.script_run(outermost).await?];
    }
    found.retain(|run| name == LAST || run.id.as_str().starts_with(name));
    if let [one, other] = &found[..] {
        return Err(lookup::ambiguous(name, "runs", [&one.id, &other.id], "script"));
    }
    found.pop().ok_or_else(|| {
        let which = if name == LAST { "yet".to_owned() } else { format!("`{}`", name.escape_debug()) };
        Error::new(ErrorCode::UnknownRun, format!("there is no run {which}")).with_remedy(Remedy::ListRuns)
    })
}
