//! `kitbag find`, which searches an MCP registry, and what the registry now says of a tool that came from there.

use kitbag::{
    EntryStatus, FoundServers, Listed, Registry, Result, ToolDefinition,
    import::registry::Way,
    net::{Net, NetConfig},
};
use serde_json::json;

use crate::{context::Context, failure::Failure, output, settings, table};

const EXAMPLES: &str = "\
The registry is the official one, or that at KITBAG_REGISTRY_URL. Anybody can publish there, so read
what `kitbag add` shows before you agree to it.

Examples:
  kitbag find postgres
  kitbag find github issues --limit 5";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Words to look for. One must be in a server's name, and the rest may be in its description
    #[arg(required = true, num_args = 1..=8)]
    words: Vec<String>,
    /// Show at most this many servers
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

pub(super) fn registry(context: &Context) -> Result<Registry> {
    let url = settings::variable("KITBAG_REGISTRY_URL");
    Registry::new(
        url.as_deref().unwrap_or(Registry::OFFICIAL),
        Net::new(NetConfig::from_env()?),
        context.limits,
    )
}

pub(crate) async fn run(Args { words, limit }: Args, context: &Context) -> Result<(), Failure> {
    let FoundServers { servers: mut found, is_complete, .. } = registry(context)?.search(&words).await?;
    let total = found.len();
    found.truncate(limit);
    let ways = |it: &Listed| it.entry.ways().into_iter().map(Way::as_str).collect::<Vec<_>>();
    if context.json {
        let shown = |it @ Listed { entry, status, .. }: &Listed| json!({ "name": entry.name, "version": entry.version, "description": entry.description, "status": status, "ways": ways(it) });
        output::json(&json!({ "servers": found.iter().map(shown).collect::<Vec<_>>() }))?;
    } else if !found.is_empty() {
        let row = |it @ Listed { entry, status, .. }: &Listed| {
            let remark = if *status == EntryStatus::Active { String::new() } else { format!("({status}) ") };
            [entry.name.clone(), entry.version.clone(), ways(it).join(", "), remark + &entry.description]
        };
        table::print(["server", "version", "as", "description"], found.iter().map(row))?;
    }
    if total > found.len() || !is_complete {
        let more = if is_complete { "" } else { "at least " };
        output::note(format_args!(
            "These are {} of {more}{total}; add a word, or raise `--limit`",
            found.len()
        ));
    }
    match total {
        0 => output::note("No server fits. A registry searches only names, so try the name of the product"),
        _ => output::hint("`kitbag add SERVER` shows what one would run, and asks before it does"),
    }
    Ok(())
}

/// Says that a version is deprecated or withdrawn, with the registry's reason. An active version gives nothing.
pub(super) fn status_notice(Listed { entry, status, status_message, .. }: &Listed) -> Option<String> {
    let verb = match status {
        EntryStatus::Active => return None,
        EntryStatus::Deleted => "withdrawn",
        _ => "deprecated",
    };
    let reason = status_message.as_ref().map(|it| format!(": {it:.300}")).unwrap_or_default();
    Some(format!("the registry has {verb} `{}` {}{reason}", entry.name, entry.version))
}

/// A pinned version never changes by itself, so only its registry can tell that it is withdrawn or out of date.
pub(super) async fn recheck(definition: &ToolDefinition, context: &Context) {
    let (id, Some(url)) = (&definition.id, &definition.source.registry) else { return };
    let asking = async {
        let net = Net::new(NetConfig::from_env()?);
        let is_public_only = definition.source.endpoint().is_some_and(|endpoint| endpoint.public_only);
        Registry::recheck(url, if is_public_only { net.public_only() } else { net }, context.limits).await
    };
    let (pinned, Listed { entry: latest, status, .. }) = match asking.await {
        Ok(versions) => versions,
        Err(error) => {
            return output::warning(format_args!("whether `{id}` has a newer version is unknown: {error}"));
        }
    };
    if let Some(notice) = status_notice(&pinned) {
        output::warning(notice);
    }
    if latest.version != pinned.entry.version && status != EntryStatus::Deleted {
        output::note(format_args!("The registry now lists {} at version {}", latest.name, latest.version));
        let command = context.command_line(&format!("add {id} {} --replace", latest.name));
        output::hint(format_args!("take it with `{command}`"));
    }
}
