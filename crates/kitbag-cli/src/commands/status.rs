//! `kitbag status`: the state of each tool.

use kitbag::{ConnectionStatus, ServerState, Source, ToolSummary, Toolbox};
use serde_json::json;

use super::{broker, edit::manager, worker};
use crate::{context::Context, failure::Failure, output, table};

pub(crate) async fn run(context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox().await?;
    let (mut tools, brokers) = (manager(toolbox).tools().await?, context.home.brokers().status().await);
    // Only the broker knows of a shared server that no process is using now.
    for ToolSummary { tool, health, .. } in &mut tools {
        let owner = toolbox.store().definer_of(toolbox.owner(), tool.id());
        let held =
            brokers.iter().flat_map(|it| &it.servers).filter(|it| it.tool == *tool.id() && it.owner == owner);
        if let servers @ 1.. = held.filter(|it| it.pid.is_some()).count() {
            (health.state, health.servers) = (ServerState::Running, health.servers.max(servers));
        }
    }
    if context.json {
        let entry = |ToolSummary { outline, reason, health, .. }: &ToolSummary| {
            json!({
                "id": outline.id,
                "type": outline.source_type,
                "status": outline.status,
                "reason": reason,
                "actions": outline.action_count,
                "state": health.state,
                "servers": health.servers,
                "restarts": health.restarts,
                "lastError": health.last_error,
                "changes": health.changes,
            })
        };
        return output::json(&json!({
            "revision": toolbox.revision().await?,
            "worker": toolbox.has_worker().await?,
            "stuck": toolbox.stuck_jobs().await?,
            "brokers": brokers,
            "tools": tools.iter().map(entry).collect::<Vec<_>>(),
        }));
    }
    if tools.is_empty() {
        output::note("There are no tools yet.");
        return warn_of_jobs(toolbox, context).await;
    }
    let rows = tools.iter().map(|ToolSummary { tool, outline, reason, health, .. }| {
        let state = match health.servers {
            _ if outline.status != ConnectionStatus::Connected => outline.status.to_string(),
            _ if tool.definition().source.mcp().is_none() => "ready".to_owned(),
            0 | 1 => health.state.to_string(),
            servers => format!("{} ({servers})", health.state),
        };
        let error = health.last_error.as_ref().map(|error| format!("{:.0} {}", error.time, error.message));
        [
            outline.id.to_string(),
            outline.source_type.to_owned(),
            state,
            outline.action_count.to_string(),
            health.restarts.to_string(),
            reason.clone().or(error).unwrap_or_default(),
        ]
    });
    table::print(["tool", "type", "state", "actions", "restarts", "last error"], rows)?;
    broker::print(&brokers)?;
    for ToolSummary { tool, health, .. } in tools.iter().filter(|summary| summary.health.drifted) {
        let refresh = context.command_line(&format!("refresh {}", tool.id()));
        output::warning(format_args!(
            "`{}` has {} since its capture; see `{refresh}`",
            tool.id(),
            output::count(health.changes, "change")
        ));
        if tool.definition().source.mcp().is_some_and(|mcp| !mcp.follow) {
            output::hint(
                "a server that changes its actions only while it runs needs `follow = true` in its source",
            );
        }
    }
    warn_of_jobs(toolbox, context).await
}

/// Warns of the jobs that are stuck, and of those that no worker will take up.
pub(super) async fn warn_of_jobs(toolbox: &Toolbox, context: &Context) -> Result<(), Failure> {
    for (fault, step) in worker::problems(toolbox, context).await? {
        output::warning(fault);
        output::hint(step);
    }
    Ok(())
}

/// The command line, the URL or the folder of a source.
pub(super) fn address(source: &Source) -> String {
    match (source.process(), source.endpoint()) {
        (Some(process), _) => {
            let quoted = |word: &String| {
                if word.contains(' ') || word.is_empty() { format!("{word:?}") } else { word.clone() }
            };
            let words = [&process.command].into_iter().chain(&process.args).map(quoted);
            words
                .chain(process.run_on.iter().map(|host| format!("(on {host})")))
                .collect::<Vec<_>>()
                .join(" ")
        }
        (_, Some(endpoint)) => endpoint.url.to_string(),
        _ => source.files().map(|files| files.root.display().to_string()).unwrap_or_default(),
    }
}
