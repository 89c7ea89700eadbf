//! Checks that the broker answers, and estimates the memory that sharing a server would save.

use kitbag::{Sharing, ToolHealth, Toolbox};

use super::finding::{Finding, Subject};
use crate::{commands::broker, context::Context};

pub(super) async fn findings(toolbox: &Toolbox, context: &Context) -> Vec<Finding> {
    let silent = context.home.brokers().status().await.into_iter().filter(|it| it.version.is_none());
    let silent =
        silent.map(|it| broker::unresponsive(&it)).map(|(fault, step)| Subject::Broker.warning(fault, step));
    // With PostgreSQL, the process ids may belong to other machines.
    let are_here = context.home.postgres().is_none();
    let health = toolbox.health().await.unwrap_or_default();
    silent.chain(health.iter().filter_map(|it| saving(it, are_here, context))).collect()
}

fn saving(
    ToolHealth { tool, processes, servers, .. }: &ToolHealth,
    are_here: bool,
    context: &Context,
) -> Option<Finding> {
    let source = &tool.definition().source;
    source.mcp().filter(|mcp| mcp.sharing == Sharing::Client && *servers > 1 && cfg!(unix))?;
    let is_measured = source.process()?.run_on.is_none() && are_here;
    let sizes: Vec<_> =
        processes.iter().filter(|_| is_measured).filter_map(|id| kitbag::memory_of_tree(*id)).collect();
    let saved = sizes
        .iter()
        .max()
        .map(|kept| format!(", and save about {} MiB", (sizes.iter().sum::<u64>() - kept).div_ceil(1 << 20)));
    let command = context.command_line(&format!("set {} sharing=shared", tool.id()));
    Some(Subject::Tool(tool.id().to_string()).ok(format!(
        "{servers} copies of its server run. If its clients may see each other's state, `{command}` would leave one for each \
         folder{}",
        saved.unwrap_or_default()
    )))
}
