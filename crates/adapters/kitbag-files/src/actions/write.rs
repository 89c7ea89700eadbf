//! `write`: a whole file.

use std::path::is_separator;

use kitbag_core::{Effect, Input, Result, ToolResult};
use serde::Deserialize;
use serde_json::json;

use super::{Description, arguments, file_schema};
use crate::{
    fault::{invalid, shown},
    job::Job,
    replace::replace,
    turn,
};

pub(super) const DESCRIPTION: Description = Description {
    name: "write",
    effect: Effect::Write,
    text: "Create a text file, or replace all that it holds. Missing folders are created. To change a part \
           of a file, use `edit`.",
    required: &["path", "content"],
    properties: || {
        json!({
            "path": file_schema(),
            "content": { "type": "string", "description": "The whole text, saved exactly as given" },
        })
    },
};

#[derive(Deserialize)]
struct Arguments {
    path: String,
    content: String,
}

pub(super) fn run(job: &Job, input: Input) -> Result<ToolResult> {
    let Arguments { path, content } = arguments(input)?;
    if path.ends_with(is_separator) {
        return Err(invalid("the path names a folder", "end it with the name of a file"));
    }
    let mut place = job.folder.resolve(&path)?;
    place.create_parents()?;
    let _turn = turn::take(job, &place)?;
    let old = if place.exists() { Some(place.open_file()?.1) } else { None };
    let (verb, path) = (if old.is_some() { "replaced" } else { "created" }, shown(&place.path()));
    replace(job, place, old.as_ref(), content.as_bytes())?;
    Ok(ToolResult::text(&format!("{verb} `{path}`: {} bytes", content.len())))
}
