//! `grep`: lines by their content.

use std::{ops::ControlFlow, path::Path};

use kitbag_core::{Effect, Input, Result, ToolResult};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::json;

use super::{Count, Description, arguments, count_schema, include_ignored_schema, start_schema};
use crate::{
    fault::{invalid, shown},
    job::Job,
    page::Page,
    text::{Content, Opened, not_text},
    walk::{Walk, compile_glob},
};

const DEFAULT_LIMIT: usize = 200;
/// How much of one line is shown, and how much of that may come before the match.
const EXCERPT_BYTES: usize = 400;
const LEAD_BYTES: usize = 100;
/// Patterns are limited, since a search can take time in proportion to the text's length times the pattern's size.
const MAX_PATTERN_BYTES: usize = 4096;
const MAX_COMPILED_BYTES: usize = 2 << 20;

pub(super) const DESCRIPTION: Description = Description {
    name: "grep",
    effect: Effect::Read,
    text: "Search the contents of text files with a regular expression. Each matching line comes as \
           `path:line:text`. A match lies within one line; there is no look-around and no backreference. Set \
           `literal` to search for plain text.",
    required: &["pattern"],
    properties: || {
        json!({
            "pattern": { "type": "string", "minLength": 1, "description": "The regular expression" },
            "path": start_schema("The directory or file to search"),
            "glob": { "type": "string", "description": "Search only files that fit, such as `*.rs` or `src/**`" },
            "literal": { "type": "boolean", "description": "Take `pattern` as plain text" },
            "ignoreCase": { "type": "boolean", "description": "Match upper and lower case alike" },
            "filesOnly": { "type": "boolean", "description": "Give only the paths of the files that match" },
            "includeIgnored": include_ignored_schema(),
            "limit": count_schema("The most matches to give", DEFAULT_LIMIT),
        })
    },
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Arguments {
    pattern: String,
    path: String,
    glob: String,
    literal: bool,
    ignore_case: bool,
    files_only: bool,
    include_ignored: bool,
    limit: Option<Count>,
}

struct Search {
    regex: Regex,
    files_only: bool,
    page: Page,
}

pub(super) fn run(job: &Job, input: Input) -> Result<ToolResult> {
    let arguments: Arguments = arguments(input)?;
    let page = Page::new(Count::or(arguments.limit, DEFAULT_LIMIT), job.max_output_bytes);
    let mut search = Search { regex: compile(&arguments)?, files_only: arguments.files_only, page };
    let glob = match &*arguments.glob {
        "" => None,
        glob if glob.contains('/') => Some(compile_glob(glob)?),
        name => Some(compile_glob(&format!("**/{name}"))?),
    };
    let place = job.folder.resolve(&arguments.path)?;
    let mut walk = Walk::new(job, arguments.include_ignored, usize::MAX);
    let (mut unreadable, mut first_error) = (0, None);
    if place.is_folder() {
        walk.run(&place, &mut |entry| {
            if entry.kind.is_file() && glob.as_ref().is_none_or(|glob| glob.is_match(entry.below)) {
                let searched = (job.folder.open_file(entry.dir, entry.name, entry.path))
                    .and_then(|(file, metadata)| Opened::new(job, entry.path, file, metadata.len()))
                    .and_then(|opened| search.file(opened, entry.path));
                if let Err(error) = searched {
                    unreadable += 1;
                    first_error.get_or_insert(error);
                }
            }
            Ok(if search.page.is_cut() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
    } else {
        let (path, (file, metadata)) = (place.path(), place.open_file()?);
        let opened = Opened::new(job, &path, file, metadata.len())?;
        if !matches!(opened.content(), Content::Text(_)) {
            return Err(not_text(&path));
        }
        search.file(opened, &path)?;
    }

    let mut page = search.page;
    if page.is_cut() {
        page.note(format!(
            "cut at {}: there are more matches; narrow `pattern`, `path` or `glob`",
            page.lines()
        ));
    } else if page.lines() == 0 {
        page.note("no match");
    }
    if let Some(error) = first_error {
        page.note(format!("files that were not searched to their end: {unreadable}; the first: {error}"));
    }
    walk.explain(&mut page);
    Ok(page.finish())
}

impl Search {
    fn file(&mut self, opened: Opened<'_>, path: &Path) -> Result<()> {
        let Content::Text(encoding) = opened.content() else { return Ok(()) };
        let (mut lines, path) = (opened.lines(encoding)?, shown(path));
        let mut number = 0_u64;
        while let Some(line) = lines.next()? {
            number += 1;
            let Some(found) = self.regex.find(line) else { continue };
            if self.files_only {
                self.page.push(&path);
                break;
            }
            if !self.page.push(&format!("{path}:{number}:{}", excerpt(line, found.start()))) {
                break;
            }
        }
        Ok(())
    }
}

fn compile(arguments: &Arguments) -> Result<Regex> {
    let Arguments { pattern, literal, ignore_case, .. } = arguments;
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(invalid(format!("the pattern is longer than {MAX_PATTERN_BYTES} bytes"), "shorten it"));
    }
    if pattern.contains('\n') {
        return Err(invalid("the pattern holds a line break", "search for one line of it"));
    }
    let pattern = if *literal { regex::escape(pattern) } else { pattern.clone() };
    let built =
        RegexBuilder::new(&pattern).case_insensitive(*ignore_case).size_limit(MAX_COMPILED_BYTES).build();
    built.map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => invalid("the pattern is too large", "use smaller counts in `{…}`"),
        error => {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            invalid(
                format!("the pattern is not valid: {cause}"),
                "correct it, or set `literal` for plain text",
            )
        }
    })
}

/// The line, or the part of a long one that lies around `at`.
fn excerpt(line: &[u8], at: usize) -> String {
    if line.len() <= EXCERPT_BYTES {
        return String::from_utf8_lossy(line).into_owned();
    }
    let start = at.saturating_sub(LEAD_BYTES);
    let end = line.len().min(start + EXCERPT_BYTES);
    let part = String::from_utf8_lossy(&line[start..end]);
    let [before, after] = [start > 0, end < line.len()].map(|is_cut| if is_cut { "[…]" } else { "" });
    // The cuts can fall within characters.
    format!("{before}{}{after}", part.trim_matches(char::REPLACEMENT_CHARACTER))
}
