//! Reads a filter such as `warn,kitbag=debug`.

use kitbag_core::{Error, ErrorCode, Result};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;

const LEVELS: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];

/// `Targets` has its own parser, but that takes almost any mistake for the name of a target, and then logs nothing.
pub(crate) fn parse(filter: &str) -> Result<Targets> {
    let mut directives =
        filter.split(',').map(str::trim).filter(|directive| !directive.is_empty()).peekable();
    if directives.peek().is_none() {
        return Ok(Targets::new().with_default(LevelFilter::WARN));
    }
    directives.try_fold(Targets::new(), |targets, directive| match directive.split_once('=') {
        Some((name, least)) => Ok(targets.with_target(target(name.trim())?, level(least.trim())?)),
        None => match level(directive) {
            Ok(least) => Ok(targets.with_default(least)),
            Err(error) if is_misspelt_level(directive) => Err(error),
            Err(_) => Ok(targets.with_target(target(directive)?, LevelFilter::TRACE)),
        },
    })
}

fn is_misspelt_level(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    ["warning", "verbose", "all", "true", "on"].contains(&word.as_str())
        || kitbag_core::nearest(&word, LEVELS).is_some()
}

fn level(text: &str) -> Result<LevelFilter> {
    text.parse().ok().filter(|_| !text.is_empty()).ok_or_else(|| invalid(text, "a level"))
}

fn target(text: &str) -> Result<&str> {
    let is_path = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-:.".contains(c));
    if is_path { Ok(text) } else { Err(invalid(text, "a target")) }
}

fn invalid(text: &str, what: &str) -> Error {
    Error::new(ErrorCode::Usage, format!("`{}` in the log filter is not {what}", text.escape_debug()))
        .with_hint(format!("give a level ({}), or a list such as `warn,kitbag=debug`", LEVELS.join(", ")))
}
