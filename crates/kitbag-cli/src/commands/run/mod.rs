//! `kitbag run`: a task for the built-in agent.

mod narrator;
mod task;
mod work;

use std::io::{self, IsTerminal};

use kitbag::{
    LoadoutName,
    agent::{Bounds, Cost, Task},
};

pub(super) use self::work::{Start, Work, stoppage};
use super::session;
use crate::{
    context::Context,
    failure::{Failure, parsed, usage},
};

const EXAMPLES: &str = "\
Examples:
  kitbag run \"What changed this week?\" --loadout review
  kitbag run \"And who changed it?\" --session last
  kitbag run - --schema report.json --max-cost 0.50 < task.md";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// What is to be done, or - to read it from stdin. Without it, at a terminal, you type one task after another
    task: Option<String>,
    /// Grant this loadout, and not every connected tool
    #[arg(long, value_name = "L", value_parser = parsed::<LoadoutName>, conflicts_with = "session")]
    loadout: Option<LoadoutName>,
    /// Give the task to this session, which keeps its revision, loadout and instructions
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The JSON Schema that the answer has to fit
    #[arg(long, value_name = "FILE|JSON")]
    schema: Option<String>,
    /// Instructions for the whole session
    #[arg(long, value_name = "TEXT", conflicts_with = "session")]
    instructions: Option<String>,
    /// Give the session an empty folder of its own, and confine its file tools, programs and servers to that
    #[arg(long, conflicts_with = "session")]
    workspace: bool,
    #[command(flatten)]
    flags: Flags,
}

/// The model, and how far it may go.
#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The model, by its name in `kitbag model list` [default: the session's, or your default]
    #[arg(long, value_name = "NAME")]
    pub(super) model: Option<String>,
    /// Stop after this many further replies [default: 25]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_steps: Option<u32>,
    /// Make no further request once the session has used this many tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Make no further request once the session has cost this much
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
    if is_conversation && !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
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
