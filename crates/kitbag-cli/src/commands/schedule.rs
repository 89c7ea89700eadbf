//! `kitbag schedule`: actions that are called at set times.

use kitbag::{Schedule, ScheduleName, Timetable, ports::wake::Job};
use serde_json::json;

use super::{call_input, edit::manager, list, worker};
use crate::{
    context::Context,
    failure::{Failure, parsed},
    output, table,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Call an action on a cron schedule. A worker or a team server has to be running
    Add(Add),
    /// List the schedules, with their next times and their last runs
    List,
    /// Delete a schedule. Runs that it has already started continue
    Remove {
        /// The schedule's name
        #[arg(value_parser = parsed::<ScheduleName>)]
        name: ScheduleName,
    },
}

#[derive(clap::Args)]
pub(crate) struct Add {
    /// A name for the schedule
    #[arg(value_parser = parsed::<ScheduleName>)]
    name: ScheduleName,
    /// A cron expression in quotes: minute, hour, day, month and weekday. With six fields, the first is seconds
    cron: String,
    /// The action's id, such as that of a saved script
    action: String,
    #[command(flatten)]
    input: call_input::InputArgs,
    /// The time zone, such as Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "TZ")]
    zone: Option<String>,
    #[command(flatten)]
    view: list::ViewArgs,
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    match command {
        Command::Add(args) => add(args, context).await,
        Command::List => list(context).await,
        Command::Remove { name } => {
            let toolbox = context.own_toolbox().await?;
            let removed = manager(toolbox)
                .record(&format!("remove_schedule:{name}"), toolbox.remove_schedule(&name))
                .await?;
            output::note(format_args!(
                "Removed schedule {name}, which called {} at `{}`",
                removed.action,
                removed.when.cron()
            ));
            if context.json { output::json(&removed) } else { Ok(()) }
        }
    }
}

async fn add(Add { name, cron, action, input, zone, view }: Add, context: &Context) -> Result<(), Failure> {
    let (when, toolbox) = (Timetable::new(&cron, zone.as_deref())?, context.toolbox().await?);
    let shown = toolbox.prepare(view.loadout.clone().into()).await?.find(&action)?.action.clone();
    let input = call_input::assemble(Some(&shown), input, &context.limits).await?;
    let adding = toolbox.add_schedule(name.clone(), when, &action, input, view.loadout);
    let added = manager(toolbox).record(&format!("add_schedule:{name}"), adding).await?;
    output::note(format_args!(
        "Added schedule {name}. It first calls {} at {}",
        added.action,
        next_of(&added)
    ));
    worker::note_how_job_continues(toolbox, &Job::Schedule(name), context).await;
    if context.json { output::json(&added) } else { Ok(()) }
}

/// The schedule's next time, in its own time zone.
fn next_of(schedule: &Schedule) -> String {
    let next = schedule.next.and_then(|time| time.in_tz(schedule.when.zone()).ok());
    next.map_or_else(
        || "never".to_owned(),
        |time| format!("{} {}", time.strftime("%F %T"), schedule.when.zone()),
    )
}

async fn list(context: &Context) -> Result<(), Failure> {
    let toolbox = context.own_toolbox().await?;
    let schedules = toolbox.schedules().await?;
    if context.json {
        return output::json(&json!({ "schedules": schedules }));
    }
    if schedules.is_empty() {
        output::note(format_args!(
            "There is no schedule. Add one with `{}`.",
            context.command_line("schedule add NAME CRON ACTION")
        ));
        return Ok(());
    }
    let mut rows = Vec::new();
    for it in &schedules {
        let mut last = it.last_run.as_ref().map(ToString::to_string).unwrap_or_default();
        if let Some(id) = &it.last_run
            && let Ok(run) = toolbox.script_run(id).await
        {
            last = format!("{id} {}", run.state);
        }
        let loadout = it.loadout.as_ref().map(ToString::to_string).unwrap_or_default();
        rows.push([
            it.name.to_string(),
            it.when.cron().to_owned(),
            next_of(it),
            it.action.to_string(),
            loadout,
            last,
        ]);
    }
    table::print(["name", "cron", "next", "action", "loadout", "last run"], rows)?;
    super::status::warn_of_jobs(toolbox, context).await
}
