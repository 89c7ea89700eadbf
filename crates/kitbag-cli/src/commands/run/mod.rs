//! `kitbag run`: a task for the built-in agent.

mod narrator;
mod task;
mod work;

use kitbag::{
    LoadoutName,
    agent::{Bounds, Cost, Task},
};

pub(super) use self::work::{Start, Work, stop_error};
use super::session;
use crate::{
    context::Context,
    failure::{Failure, parsed, usage},
    prompt,
};

const EXAMPLES: &str = "\
Examples:
  kitbag run \"What changed this week?\" --loadout review
  kitbag run \"And who changed it?\" --session last
  kitbag run - --schema report.json --max-cost 0.50 < task.md";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The task, or - to read it from stdin. Without a task, starts an interactive conversation at the terminal
    task: Option<String>,
    /// Give the agent this loadout, instead of every connected tool
    #[arg(long, value_name = "L", value_parser = parsed::<LoadoutName>, conflicts_with = "session")]
    loadout: Option<LoadoutName>,
    /// Continue this session, with its original revision, loadout and instructions
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// A JSON Schema that the answer must match
    #[arg(long, value_name = "FILE|JSON")]
    schema: Option<String>,
    /// Instructions for the whole session
    #[arg(long, value_name = "TEXT", conflicts_with = "session")]
    instructions: Option<String>,
    /// Give the session its own empty folder, and confine its file tools, programs and servers to that folder
    #[arg(long, conflicts_with = "session")]
    workspace: bool,
    #[command(flatten)]
    flags: Flags,
}

/// The flags that choose the model and limit a run.
#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The model, by its name in `kitbag model list` [default: the session's, or your default]
    #[arg(long, value_name = "NAME")]
    pub(super) model: Option<String>,
    /// Stop after this many more replies from the model [default: 25]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_steps: Option<u32>,
    /// Stop calling the model once the session has used this many tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Stop calling the model once the session has cost this many dollars
    #[arg(long, value_name = "USD", value_parser = parsed::<Cost>)]
    max_cost: Option<Cost>,
}

impl Flags {
    pub(super) fn bounds(&self) -> Bounds {
        let mut bounds = Bounds::default();
        (bounds.steps, bounds.budget.tokens, bounds.budget.cost) =
            (self.max_steps, self.max_tokens, self.max_cost);
        bounds
    }
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let schema = args.schema.map(|schema| task::schema(&schema, &context.limits)).transpose()?;
    let is_conversation = args.task.is_none();
    if is_conversation && !prompt::is_interactive() {
        return Err(usage(
            "there is no task, and no terminal to type one at",
            "give it as an argument, or as - to read it from stdin",
        )
        .into());
    }
    let mut task = Task::new(task::text(args.task.unwrap_or_default(), context.limits).await?);
    (task.loadout, task.instructions, task.schema) = (args.loadout, args.instructions, schema);
    (task.bounds, task.may_ask, task.has_workspace) = (args.flags.bounds(), true, args.workspace);
    let start = match args.session {
        Some(id) => Start::FollowUp(session::find(&id, context).await?, task),
        None => Start::New(task),
    };
    let work = Work::new(context, args.flags.model.as_deref());
    if is_conversation { work.talk(start).await } else { work.carry_out(start).await }
}
