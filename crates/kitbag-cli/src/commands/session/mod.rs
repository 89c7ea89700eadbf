//! `kitbag session`: the conversations of the built-in agent.

mod show;
mod summary;

use kitbag::{Error, ErrorCode, Result, agent::Sessions, ports::sessions::Session};
use serde_json::json;

use self::summary::SessionState;
pub(super) use self::summary::{Awaited, Summary};
use super::{
    edit::manager,
    lookup::{self, LAST, ListArgs},
    run::{Flags, Start, Work},
};
use crate::{
    context::Context,
    failure::{Failure, usage},
    output, table,
};

/// How many recent sessions are searched to resolve `last`.
const RECENT: usize = 200;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List sessions, newest first
    List(ListArgs),
    /// Show a session's transcript, state and token usage
    Show(Named),
    /// Resume a run that is waiting, was stopped or whose process died. No call is repeated
    Resume(Resume),
    /// Stop a session's run, even if another process is running it
    Cancel(Named),
    /// Delete a session with its transcript, usage records and workspace
    Remove(Named),
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The session's id, a prefix of it, or `last`
    id: String,
}

#[derive(clap::Args)]
pub(crate) struct Resume {
    /// The session's id, a prefix of it, or `last`
    #[arg(required_unless_present = "abandoned")]
    id: Option<String>,
    /// Your answer to the question that the session is waiting on
    #[arg(long, value_name = "TEXT")]
    answer: Option<String>,
    /// Resume every run whose process died, one after the other
    #[arg(long, conflicts_with_all = ["id", "answer", "max_steps", "max_tokens", "max_cost"])]
    abandoned: bool,
    #[command(flatten)]
    flags: Flags,
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    match command {
        Command::List(ListArgs { limit }) => list(limit, context).await,
        Command::Show(Named { id }) => show::run(&find(&id, context).await?, context).await,
        Command::Resume(Resume { id, answer, flags, .. }) => {
            let work = Work::new(context, flags.model.as_deref());
            let Some(id) = id else { return sweep(&work, context).await };
            if answer.as_ref().is_some_and(|answer| answer.trim().is_empty()) {
                return Err(usage("the answer is empty", "give it in words, or leave `--answer` out").into());
            }
            work.carry_out(Start::Resume(find(&id, context).await?, answer, flags.bounds())).await
        }
        Command::Cancel(Named { id }) => {
            let (id, sessions) = (find(&id, context).await?.id, context.sessions().await?);
            let manager = manager(context.own_toolbox().await?);
            let cancelled = manager.record(&format!("cancel_session:{id}"), sessions.cancel(&id)).await?;
            let summary = Summary::of(&cancelled, &sessions).await?;
            match summary.state {
                SessionState::Cancelled => output::note(format_args!("Cancelled session {id}")),
                state => output::note(format_args!("Session {id} had ended already: {}", state.as_str())),
            }
            if context.json { output::json(&summary) } else { Ok(()) }
        }
        Command::Remove(Named { id }) => {
            let id = find(&id, context).await?.id;
            let (manager, sessions) = (manager(context.own_toolbox().await?), context.sessions().await?);
            manager.record(&format!("delete_session:{id}"), sessions.remove(&id)).await?;
            output::note(format_args!("Removed session {id}"));
            if context.json { output::json(&json!({ "removed": id })) } else { Ok(()) }
        }
    }
}

/// Finds the session whose id starts with `name`, or the newest for `last`.
pub(super) async fn find(name: &str, context: &Context) -> Result<Session> {
    let sessions = context.sessions().await?;
    let mut found = match lookup::after_prefix(name) {
        _ if name == LAST => newest(&sessions).await?,
        Some(end) => sessions.list(Some(&end), 2).await?,
        None => Vec::new(),
    };
    found.retain(|session| name == LAST || session.id.as_str().starts_with(name));
    // A sub-agent's id starts with its run's id, and can be a prefix of a sibling's id. So an exact match wins.
    if let Some(exact) = name.parse().ok().filter(|_| found.len() > 1)
        && let Ok(session) = sessions.get(&exact).await
    {
        return Ok(session);
    }
    if let [one, other] = &found[..] {
        return Err(lookup::ambiguous(name, "sessions", [&one.id, &other.id], "session"));
    }
    found.pop().ok_or_else(|| {
        let (which, hint) = match name {
            LAST => ("yet".to_owned(), "begin one with `kitbag run TASK`"),
            _ => (format!("`{}`", name.escape_debug()), "see `kitbag session list`"),
        };
        Error::new(ErrorCode::UnknownSession, format!("there is no session {which}")).with_hint(hint)
    })
}

/// The newest top-level session, or the newest sub-agent if there are only those.
async fn newest(sessions: &Sessions) -> Result<Vec<Session>> {
    let recent = sessions.list(None, RECENT).await?;
    Ok(Vec::from_iter(recent.iter().find(|it| it.ancestors.is_empty()).or(recent.first()).cloned()))
}

async fn list(limit: usize, context: &Context) -> Result<(), Failure> {
    let (sessions, mut summaries) = (context.sessions().await?, Vec::new());
    for session in sessions.list(None, limit).await? {
        summaries.push(Summary::of(&session, &sessions).await?);
    }
    if context.json {
        return output::json(&json!({ "sessions": summaries }));
    }
    if summaries.is_empty() {
        output::note(format_args!(
            "There is no session. Begin one with `{}`.",
            context.command_line("run TASK")
        ));
        return Ok(());
    }
    table::print(
        ["id", "state", "updated", "model", "tokens", "cost", "task"],
        summaries.iter().map(Summary::row),
    )?;
    if summaries.iter().any(|summary| summary.state == SessionState::Abandoned) {
        let command = context.command_line("session resume --abandoned");
        output::hint(format_args!("go on with the abandoned runs with `{command}`"));
    }
    Ok(())
}

/// Resumes every abandoned session. A failure in one does not stop the others.
async fn sweep(work: &Work<'_>, context: &Context) -> Result<(), Failure> {
    let abandoned = context.sessions().await?.sweep().await?;
    if abandoned.is_empty() {
        output::note("No run is abandoned.");
    }
    let mut unfinished = 0;
    for session in abandoned.into_iter().take_while(|_| !work.is_cancelled()) {
        match work.carry_out(Start::Recover(session)).await {
            Err(Failure::Error(error)) => {
                unfinished += 1;
                output::error(&context.adjust_hint(error));
            }
            outcome => outcome?,
        }
    }
    if unfinished == 0 { Ok(()) } else { Err(Failure::Reported) }
}
