//! `glob`: files by their paths.

use std::ops::ControlFlow;

use kitbag_core::{Effect, Input, Result, ToolResult};
use serde::Deserialize;
use serde_json::json;

use super::{Count, Description, arguments, count_schema, include_ignored_schema, start_schema};
use crate::{
    fault::shown,
    job::Job,
    page::Page,
    walk::{Walk, compile_glob},
};

const DEFAULT_LIMIT: usize = 500;

pub(super) const DESCRIPTION: Description = Description {
    name: "glob",
    effect: Effect::Read,
    text: "Find files by name, with a pattern such as `**/*.rs` or `src/*.{js,ts}`. `*` stays within one \
           folder, and `**` goes through any number. It gives one path on each line, sorted.",
    required: &["pattern"],
    properties: || {
        json!({
            "pattern": { "type": "string", "minLength": 1, "description": "The glob, matched from `path` on" },
            "path": start_schema("The directory to look in"),
            "includeIgnored": include_ignored_schema(),
            "limit": count_schema("The most paths to give", DEFAULT_LIMIT),
        })
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    pattern: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    include_ignored: bool,
    limit: Option<Count>,
}

pub(super) fn run(job: &Job, input: Input) -> Result<ToolResult> {
    let Arguments { pattern, path, include_ignored, limit } = arguments(input)?;
    let glob = compile_glob(&pattern)?;
    let is_deep = pattern.contains("**");
    let mut walk =
        Walk::new(job, include_ignored, if is_deep { usize::MAX } else { pattern.split('/').count() });
    let mut page = Page::new(Count::or(limit, DEFAULT_LIMIT), job.max_output_bytes);
    walk.run(&job.folder.resolve(&path)?, &mut |entry| {
        let is_full = glob.is_match(entry.below) && !page.push(&shown(entry.path));
        Ok(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    if page.is_cut() {
        page.note(format!("cut at {}: more files fit; narrow `pattern` or `path`", page.lines()));
    } else if page.lines() == 0 {
        page.note(if is_deep {
            "no file fits"
        } else {
            "no file fits; start with `**/` to look in subfolders"
        });
    }
    walk.explain(&mut page);
    Ok(page.finish())
}
