//! Ids for servers, whose names in a config can be anything.

use kitbag_core::{Source, ToolId};

const MAX_ID: usize = 24;

/// An endless sequence of valid ids for a server of this name, best first.
pub fn ids_for(name: &str) -> impl Iterator<Item = ToolId> + use<> {
    let slug = |name: &str| {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
    };
    // The end of `io.github.owner/server` or `@scope/server` tells more than its start.
    let last = name.rsplit('/').next().map(slug).filter(|last| !last.is_empty());
    let base = match last.unwrap_or_else(|| slug(name)) {
        base if base.is_empty() => "server".to_owned(),
        base if base == "toolbox" || base.starts_with(|c: char| c.is_ascii_digit()) => format!("mcp-{base}"),
        base => base,
    };
    (1_usize..).filter_map(move |number| {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        format!("{}{suffix}", base[..base.len().min(MAX_ID - suffix.len())].trim_end_matches('-'))
            .parse()
            .ok()
    })
}

/// A name for a pasted entry that has none: its package, its program or its host.
pub(super) fn guess_name(source: &Source) -> String {
    if let Some(process) = source.process() {
        let is_runner = ["npx", "uvx", "bunx"].contains(&process.command.as_str());
        let package = process.args.iter().find(|arg| is_runner && !arg.starts_with('-'));
        let last = package.unwrap_or(&process.command).rsplit(['/', '\\']).next().unwrap_or_default();
        return last.split(['@', '=', '.']).next().unwrap_or_default().to_owned();
    }
    let origin = source.endpoint().map(|endpoint| endpoint.url.origin()).unwrap_or_default();
    let label = origin.rsplit(['.', '/']).nth(1).filter(|label| label.starts_with(char::is_alphabetic));
    label.unwrap_or("server").to_owned()
}
