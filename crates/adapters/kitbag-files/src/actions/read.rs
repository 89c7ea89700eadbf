//! `read`: some lines of a text, or an image.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use kitbag_core::{Effect, Error, ErrorCode, Input, JsonText, Result, ToolResult};
use serde::Deserialize;
use serde_json::json;

use super::{Count, Description, arguments, count_schema, file_schema};
use crate::{
    fault::{invalid, shown},
    job::Job,
    page::{Page, text_budget},
    text::{Content, Lines, Opened},
};

const DEFAULT_LIMIT: usize = 2000;

pub(super) const DESCRIPTION: Description = Description {
    name: "read",
    effect: Effect::Read,
    text: "Read a file. Each line of text comes after its number and a tab, which are not part of the file. \
           A long file comes in parts: a last line in brackets gives the `offset` to go on from. PNG, JPEG, \
           GIF and WebP files come as images.",
    required: &["path"],
    properties: || {
        json!({
            "path": file_schema(),
            "offset": count_schema("The number of the first line to read", 1),
            "limit": count_schema("The most lines to read", DEFAULT_LIMIT),
        })
    },
};

#[derive(Deserialize)]
struct Arguments {
    path: String,
    offset: Option<Count>,
    limit: Option<Count>,
}

pub(super) fn run(job: &Job, input: Input) -> Result<ToolResult> {
    let Arguments { path, offset, limit } = arguments(input)?;
    let (file, metadata) = job.folder.resolve(&path)?.open_file()?;
    let (path, size) = (Path::new(&path), metadata.len());
    let opened = Opened::new(job, path, file, size)?;
    match opened.content() {
        Content::Text(encoding) => {
            numbered(job, opened.lines(encoding)?, Count::or(offset, 1), Count::or(limit, DEFAULT_LIMIT))
        }
        Content::Binary => {
            Ok(ToolResult::text(&format!("[`{}` is a binary file of {size} bytes]", shown(path))))
        }
        // The block's other members take less than a hundred bytes.
        Content::Image(_)
            if size.div_ceil(3).saturating_mul(4) > job.max_output_bytes.saturating_sub(100) as u64 =>
        {
            let message = format!("`{}` is an image of {size} bytes, too large to send", shown(path));
            Err(Error::new(ErrorCode::TooLarge, message)
                .with_hint("use a smaller copy, or raise the tool's `maxOutputBytes`"))
        }
        Content::Image(media_type) => {
            let data = BASE64_STANDARD.encode(opened.bytes()?);
            let image = json!({ "content": [{ "type": "image", "mimeType": media_type, "data": data }] });
            ToolResult::from_json(JsonText::from_value(&image))
        }
    }
}

fn numbered(job: &Job, mut lines: Lines<'_>, offset: usize, limit: usize) -> Result<ToolResult> {
    let mut page = Page::new(limit, job.max_output_bytes);
    let enough = text_budget(job.max_output_bytes) + char::MAX_LEN_UTF8;
    let mut number = 0;
    while let Some(line) = lines.next()? {
        number += 1;
        let line = &line[..line.len().min(enough)];
        if number >= offset && !page.push(&format!("{number}\t{}", String::from_utf8_lossy(line))) {
            page.note(format!("cut: there are more lines; go on with offset {number}"));
            break;
        }
    }
    if number == 0 {
        page.note("the file is empty");
    } else if number < offset {
        return Err(invalid(format!("the file ends at line {number}"), "use a smaller `offset`"));
    }
    Ok(page.finish())
}
