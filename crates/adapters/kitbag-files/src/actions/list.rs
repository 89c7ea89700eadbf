//! `list`: what one folder holds.

use std::path::Path;

use kitbag_core::{Effect, Input, Result, ToolResult};
use serde::Deserialize;
use serde_json::json;

use super::{Count, Description, arguments, count_schema, start_schema};
use crate::{fault::shown, job::Job, page::Page, walk::entries};

const DEFAULT_LIMIT: usize = 1000;

pub(super) const DESCRIPTION: Description = Description {
    name: "list",
    effect: Effect::Read,
    text: "List the files and folders in one directory, sorted by name. A folder ends in `/`; a file is \
           followed by a tab and its size. To look through subfolders, use `glob`.",
    required: &[],
    properties: || {
        json!({
            "path": start_schema("The directory"),
            "offset": count_schema("The number of the first entry to show", 1),
            "limit": count_schema("The most entries to show", DEFAULT_LIMIT),
        })
    },
};

#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    path: String,
    offset: Option<Count>,
    limit: Option<Count>,
}

pub(super) fn run(job: &Job, input: Input) -> Result<ToolResult> {
    let Arguments { path, offset, limit } = arguments(input)?;
    let place = job.folder.resolve(&path)?;
    place.expect_folder()?;
    let entries = entries(job, place.dir(), &place.path())?;
    let mut page = Page::new(Count::or(limit, DEFAULT_LIMIT), job.max_output_bytes);
    for (number, (name, kind)) in (1..).zip(&entries).skip(Count::or(offset, 1) - 1) {
        job.cancellation.check()?;
        let mark = if kind.is_dir() {
            "/".to_owned()
        } else if kind.is_symlink() {
            "\tlink".to_owned()
        } else if kind.is_file() {
            place
                .dir()
                .symlink_metadata(name)
                .map(|file| format!("\t{} bytes", file.len()))
                .unwrap_or_default()
        } else {
            "\tpipe, socket or device".to_owned()
        };
        if !page.push(&(shown(Path::new(name)) + &mark)) {
            page.note(format!("cut: there are {} entries; go on with offset {number}", entries.len()));
            break;
        }
    }
    if entries.is_empty() {
        page.note("the folder is empty");
    } else if page.lines() == 0 {
        page.note(format!("the folder ends at entry {}", entries.len()));
    }
    Ok(page.finish())
}
