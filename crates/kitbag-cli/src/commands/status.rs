//! `kitbag status`: the state of each tool.

use kitbag::{ConnectionStatus, Source, ToolHealth};
use serde_json::json;

use crate::{context::Context, failure::Failure, output, table};

pub(crate) async fn run(context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox().await?;
    let tools = toolbox.health().await?;
    let catalog = toolbox.catalog(None).await?;
    let reason =
        |health: &ToolHealth| catalog.connections().get(health.tool.id()).and_then(|it| it.reason.clone());
    if context.json {
        let entry = |health: &ToolHealth| {
            json!({
                "id": health.tool.id(),
                "type": health.tool.definition().source.type_name(),
                "status": health.status,
            "reason": reason(health),
                "actions": health.tool.actions().len(),
                "state": health.state,
                "servers": health.servers,
                "restarts": health.restarts,
                "lastError": health.last_error,
                "changes": health.changes,
            })
        };
        return output::json(
            &json!({ "revision": toolbox.revision().await?, "tools": tools.iter().map(entry).collect::<Vec<_>>() }),
        );
    }
    if tools.is_empty() {
        output::note("There are no tools yet.");
        return Ok(());
    }
    let rows = tools.iter().map(|health| {
        let source = &health.tool.definition().source;
        let state = match health.servers {
            _ if health.status != ConnectionStatus::Connected => health.status.to_string(),
            _ if source.mcp().is_none() => "ready".to_owned(),
            0 | 1 => health.state.to_string(),
            servers => format!("{} ({servers})", health.state),
        };
        let error = health.last_error.as_ref().map(|error| format!("{:.0} {}", error.time, error.message));
        let (actions, restarts) = (health.tool.actions().len().to_string(), health.restarts.to_string());
        [
            health.tool.id().to_string(),
            source.type_name().to_owned(),
            state,
            actions,
            restarts,
            reason(health).or(error).unwrap_or_default(),
        ]
    });
    table::print(["tool", "type", "state", "actions", "restarts", "last error"], rows)?;
    for ToolHealth { tool, changes, .. } in tools.iter().filter(|health| health.changes > 0) {
        let refresh = context.command_line(&format!("refresh {}", tool.id()));
        output::warning(format_args!(
            "`{}` has {} since its capture; see `{refresh}`",
            tool.id(),
            output::count(*changes, "change")
        ));
        if tool.definition().source.mcp().is_some_and(|mcp| !mcp.follow) {
            output::hint(
                "a server that changes its actions only while it runs needs `follow = true` in its source",
            );
        }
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
            [&process.command].into_iter().chain(&process.args).map(quoted).collect::<Vec<_>>().join(" ")
        }
        (_, Some(endpoint)) => endpoint.url.to_string(),
        _ => source.files().map(|files| files.root.display().to_string()).unwrap_or_default(),
    }
}
