//! `kitbag find`: searches an MCP registry.

use kitbag::{
    Listed, Registry, Result,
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
    /// One has to be in a server's name, and the others in its name or description
    #[arg(required = true, num_args = 1..=8)]
    words: Vec<String>,
    /// Show at most this many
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
    let (mut found, is_whole) = registry(context)?.search(&words).await?;
    let total = found.len();
    found.truncate(limit);
    let ways = |it: &Listed| it.entry.ways().into_iter().map(Way::as_str).collect::<Vec<_>>();
    if context.json {
        let shown = |it @ Listed { entry, status, .. }: &Listed| json!({ "name": entry.name, "version": entry.version, "description": entry.description, "status": status, "ways": ways(it) });
        output::json(&json!({ "servers": found.iter().map(shown).collect::<Vec<_>>() }))?;
    } else if !found.is_empty() {
        let row = |it @ Listed { entry, status, .. }: &Listed| {
            let remark = if status == "active" { String::new() } else { format!("({status}) ") };
            [entry.name.clone(), entry.version.clone(), ways(it).join(", "), remark + &entry.description]
        };
        table::print(["server", "version", "as", "description"], found.iter().map(row))?;
    }
    if total > found.len() || !is_whole {
        let more = if is_whole { "" } else { "at least " };
        output::note(format_args!(
            "These are {} of {more}{total}; add a word, or raise `--limit`",
            found.len()
        ));
    }
    match total {
        0 => output::note("No server fits. A registry searches only names, so try the product's own"),
        _ => output::hint("`kitbag add SERVER` shows what one would run, and asks before it does"),
    }
    Ok(())
}
