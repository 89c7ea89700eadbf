//! `tools/list`: which tools there are, and how they are paged.

use std::num::NonZeroUsize;

use serde_json::value::RawValue;

use super::options::{Era, Options};
use super::server::UNCACHED;
use super::wire::{INTERNAL_ERROR, INVALID_PARAMS, Object, Reply};
use crate::Result;

/// Each tool's JSON text, on one line.
pub(super) fn tools(options: &Options) -> Result<Vec<String>> {
    let text = match &options.tools {
        Some(file) => std::fs::read_to_string(file)?,
        None => include_str!("tools.json").to_owned(),
    };
    let tools: Vec<&RawValue> = serde_json::from_str(&text)?;
    // In valid JSON a line break can only be white space.
    Ok(tools.iter().map(|tool| tool.get().replace(['\r', '\n'], "")).collect())
}

pub(super) fn page(options: &Options, params: &Object) -> Reply {
    let tools = match tools(options) {
        Ok(tools) => tools,
        Err(error) => return Reply::error(INTERNAL_ERROR, format!("cannot read the tools: {error}")),
    };
    let start = match params.string("cursor").filter(|_| !options.stuck_cursor).map(|it| it.parse()) {
        None => 0,
        Some(Ok(start)) if start <= tools.len() => start,
        Some(_) => return Reply::error(INVALID_PARAMS, "unknown cursor"),
    };
    let end = start + options.page_size.map_or(usize::MAX, NonZeroUsize::get).min(tools.len() - start);

    let mut members = vec![format!(r#""tools":[{}]"#, tools[start..end].join(","))];
    if end < tools.len() || options.stuck_cursor {
        members.push(format!(r#""nextCursor":"{end}""#));
    }
    if options.era == Era::Modern {
        members.push(UNCACHED.to_owned());
    }
    Reply::Members(members.join(","))
}
