//! The flags that set how an MCP server is run.

use std::time::Duration;

use kitbag::{McpSource, McpTransport, Pattern, Result, Sharing};

use crate::{
    commands::log,
    failure::{parsed, usage},
};

#[derive(clap::Args)]
#[group(id = "mcp", conflicts_with_all = ["openapi", "graphql"])]
#[command(next_help_heading = "MCP servers")]
pub(super) struct McpFlags {
    /// Use only the server's tools whose names match this pattern
    #[arg(long, value_name = "PATTERN", value_parser = parsed::<Pattern>)]
    allow: Vec<Pattern>,
    /// Leave out the server's tools whose names match this pattern
    #[arg(long, value_name = "PATTERN", value_parser = parsed::<Pattern>)]
    deny: Vec<Pattern>,
    /// Show agents the server's own tool names, without this tool's id as a prefix
    #[arg(long)]
    no_prefix: bool,
    /// Connect with the older HTTP+SSE transport
    #[arg(long, conflicts_with = "command")]
    sse: bool,
    /// Accept changes to the server's tools automatically, without `refresh --accept`
    #[arg(long)]
    follow: bool,
    /// Let the server ask the agent's model for completions
    #[arg(long)]
    allow_sampling: bool,
    /// Let the server ask for the folders that the agent works in
    #[arg(long)]
    allow_roots: bool,
    /// Share one running server between all clients, instead of starting one for each
    #[arg(long)]
    shared: bool,
    /// How long the server may take to start [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = timeout)]
    start_timeout: Option<Duration>,
}

impl McpFlags {
    pub(super) fn source(&self, transport: McpTransport) -> McpSource {
        let mut mcp = McpSource::new(match transport {
            McpTransport::Http(endpoint) if self.sse => McpTransport::Sse(endpoint),
            transport => transport,
        });
        (mcp.allow, mcp.deny, mcp.prefix) = (self.allow.clone(), self.deny.clone(), !self.no_prefix);
        (mcp.follow, mcp.sampling, mcp.roots) = (self.follow, self.allow_sampling, self.allow_roots);
        mcp.sharing = if self.shared { Sharing::Shared } else { Sharing::Client };
        mcp.start_timeout = self.start_timeout.unwrap_or(mcp.start_timeout);
        mcp
    }
}

/// Parses a number of seconds, or a number with a unit.
pub(super) fn timeout(text: &str) -> Result<Duration> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let millis = text.strip_suffix("ms").and_then(|number| number.parse().ok()).map(Duration::from_millis);
    let time = text.parse().ok().map(Duration::from_secs).or(millis).or_else(|| log::duration(text));
    time.filter(|time| !time.is_zero() && *time <= YEAR).ok_or_else(|| {
        usage(format!("`{}` is not a timeout", text.escape_debug()), "write it as `500ms`, `90s` or `5m`")
    })
}
