//! `kitbag script`: running a script, and looking after its runs.

mod report;
mod show;

use std::{env, path::PathBuf, sync::Arc};

use kitbag::{
    Error, ErrorCode, Remedy, Result, RunId, RunOnceKey, ScriptRequest, ScriptRun, ScriptState, Toolbox,
    ports::{model::Cancellation, wake::Job},
};

pub(super) use self::report::report;
use super::{call::Terminal, call_input, edit::manager, list, worker};
use crate::{
    context::Context,
    failure::{Failure, parsed, usage},
    output,
    signal::OnSignal,
    table,
};

const LAST: &str = "last";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a script: the body of an async function in JavaScript, which calls `tools.TOOL.ACTION(input)`
    Run(Run),
    /// List runs, newest first
    List {
        /// At most this many
        #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
        limit: usize,
    },
    /// Show a run's state, calls, logs and value
    Show(Named),
    /// Go on with a run that waits or lost its process. No call is repeated
    Resume(Resume),
    /// End a run for good, in whichever process has it
    Cancel(Named),
}

#[derive(clap::Args)]
pub(crate) struct Run {
    /// The script, or - for stdin
    #[arg(value_name = "FILE")]
    script: PathBuf,
    /// A member of its `input`: a number, a boolean or JSON if it reads as one, and else text. K:=V always takes V as JSON
    #[arg(value_name = "K=V")]
    arguments: Vec<String>,
    /// Its `input` as a JSON object, from @FILE, or from stdin with -
    #[arg(long, value_name = "JSON|@FILE|-")]
    input: Option<String>,
    /// The same key means the same run: it goes on, or gives its value again
    #[arg(long, value_name = "K", value_parser = parsed::<RunOnceKey>)]
    key: Option<RunOnceKey>,
    /// Only store the run, print its id, and leave it to a worker
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    view: list::ViewArgs,
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The run's id, the start of it, or `last`
    run: String,
}

#[derive(clap::Args)]
pub(crate) struct Resume {
    #[command(flatten)]
    named: Named,
    /// Your answer to the question that it waits on
    #[arg(long, value_name = "TEXT")]
    answer: Option<String>,
    /// Which of its questions that answers, by the id that `show` gives [default: the first]
    #[arg(long, value_name = "ID", requires = "answer")]
    question: Option<String>,
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    match command {
        Command::Run(args) => begin(args, context).await,
        Command::List { limit } => show::list(limit, context).await,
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

async fn begin(
    Run { script, arguments, input, key, detach, view }: Run,
    context: &Context,
) -> Result<(), Failure> {
    if script.as_os_str() == "-" && input.as_deref() == Some("-") {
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
    let input = call_input::assemble(None, input, &arguments, &context.limits).await?;
    let request = key.into_iter().fold(ScriptRequest::new(code).with_input(input), ScriptRequest::with_key);
    let toolbox = context.toolbox().await?;
    if !detach {
        return advance(toolbox, view.loadout, request, context).await;
    }
    let request = request.with_caller(Arc::new(Terminal)).detached();
    let run = toolbox.prepare(view.loadout.into()).await?.run_script(request).await?.run;
    if context.json { output::json(&run.to_answer()) } else { output::data(run.id.as_str()) }?;
    if !run.state.has_ended() {
        worker::say_who_goes_on(toolbox, &Job::Run(run.id), context).await;
    }
    Ok(())
}

async fn resume(run: &ScriptRun, context: &Context) -> Result<(), Failure> {
    // Where its folder is gone, it goes on here unless one of its tools worked there.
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

/// A signal lets the calls under way end, and leaves the run to be resumed.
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

/// The one run whose id starts with `name`, or the newest that no other has called.
async fn find(name: &str, context: &Context) -> Result<ScriptRun> {
    let toolbox = context.own_toolbox().await?;
    // `z` sorts after every character of an id.
    let mut found = match format!("{name}z").parse::<RunId>() {
        _ if name == LAST => toolbox.script_runs(None, 1).await?,
        Ok(end) if !name.is_empty() => toolbox.script_runs(Some(&end), 2).await?,
        _ => Vec::new(),
    };
    let is_run = |job: &&Job| name == LAST && matches!(job, Job::Run(_));
    if let Some(Job::Run(outermost)) = found.first().and_then(|run| run.ancestors.iter().find(is_run)) {
        found = vec![toolbox.script_run(outermost).await?];
    }
    found.retain(|run| name == LAST || run.id.as_str().starts_with(name));
    if let [one, other] = &found[..] {
        let message = format!("`{name}` is the start of several runs, such as {} and {}", one.id, other.id);
        return Err(usage(message, "give more of the id; see `kitbag script list`"));
    }
    found.pop().ok_or_else(|| {
        let which = if name == LAST { "yet".to_owned() } else { format!("`{}`", name.escape_debug()) };
        Error::new(ErrorCode::UnknownRun, format!("there is no run {which}")).with_remedy(Remedy::ListRuns)
    })
}
