//! `edit`: one literal replacement, which leaves every other byte as it was.

use kitbag_core::{Effect, Error, Input, Result, ToolResult};
use memchr::{memchr, memchr_iter, memmem, memrchr};
use serde::Deserialize;
use serde_json::json;

use super::{Description, arguments, file_schema};
use crate::{
    fault::{invalid, shown},
    job::Job,
    replace::replace,
    text::{Content, Encoding, Opened, not_text},
    turn,
};

/// How many matches an error gives the line numbers of.
const SHOWN_MATCHES: usize = 5;

pub(super) const DESCRIPTION: Description = Description {
    name: "edit",
    effect: Effect::Write,
    text: "Replace one piece of text in a file. `oldText` has to occur exactly once, so include enough of the \
           lines around it. Both texts are literal, not patterns. Read the file first, and leave out the line \
           numbers. The file keeps its encoding and line ends.",
    required: &["path", "oldText", "newText"],
    properties: || {
        json!({
            "path": file_schema(),
            "oldText": { "type": "string", "description": "The exact text to replace, with its indentation" },
            "newText": { "type": "string", "description": "What takes its place; empty to delete it" },
        })
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    path: String,
    old_text: String,
    new_text: String,
}

pub(super) fn run(job: &Job, input: Input) -> Result<ToolResult> {
    let Arguments { path, old_text, new_text } = arguments(input)?;
    let (old, new) = (old_text.replace("\r\n", "\n"), new_text.replace("\r\n", "\n"));
    if old.is_empty() {
        return Err(invalid(
            "`oldText` is empty",
            "give the text to replace, or use `write` for a whole file",
        ));
    }
    if old == new {
        return Err(invalid("`oldText` and `newText` are the same", "put the changed text in `newText`"));
    }
    let place = job.folder.resolve(&path)?;
    let _turn = turn::take(job, &place)?;
    let path = place.path();
    let (file, metadata) = place.open_file()?;
    let opened = Opened::new(job, &path, file, metadata.len())?;
    let Content::Text(encoding) = opened.content() else { return Err(not_text(&path)) };
    let bytes = opened.bytes()?;
    let text = encoding.decode(&bytes);
    let unchanged = |error: Error| error.context(format_args!("`{}` is unchanged", shown(&path)));
    if encoding.encode(&text) != bytes {
        return Err(unchanged(invalid("its UTF-16 is damaged", "use `write` to replace it whole")));
    }
    if encoding == Encoding::Plain && !(old.is_ascii() && new.is_ascii()) && str::from_utf8(&text).is_err() {
        let hint = "keep both texts to ASCII, or use `write` to replace it whole";
        return Err(unchanged(invalid("it is not UTF-8, and its encoding is unknown", hint)));
    }
    let (edited, line) = edited(&text, &old, &new).map_err(unchanged)?;
    replace(job, place, Some(&metadata), &encoding.encode(&edited))?;
    Ok(ToolResult::text(&format!("edited `{}` at line {line}", shown(&path))))
}

/// Returns the new text and the line of the change. `old` and `new` use LF, which also matches CRLF in `text`.
fn edited(text: &[u8], old: &str, new: &str) -> Result<(Vec<u8>, usize)> {
    let flat = without_returns(text);
    let found = only_match(&flat, old)?;
    let [start, end] = [found, found + old.len()].map(|offset| offset_with_returns(text, offset));
    let nearest_end = memchr(b'\n', &text[start..]).map(|at| start + at).or_else(|| memrchr(b'\n', text));
    let is_crlf = nearest_end.is_some_and(|at| text[..at].ends_with(b"\r"));
    let new = new.replace('\n', if is_crlf { "\r\n" } else { "\n" });
    Ok(([&text[..start], new.as_bytes(), &text[end..]].concat(), line_at(&flat, found)))
}

fn without_returns(text: &[u8]) -> Vec<u8> {
    let mut flat = Vec::with_capacity(text.len());
    let mut from = 0;
    for at in memmem::find_iter(text, "\r\n") {
        flat.extend(&text[from..at]);
        from = at + 1;
    }
    flat.extend(&text[from..]);
    flat
}

/// Where an offset into [`without_returns`] lies in `text`. It never splits a CRLF.
fn offset_with_returns(text: &[u8], offset: usize) -> usize {
    let returns = memmem::find_iter(text, "\r\n").enumerate();
    offset + returns.take_while(|(earlier, at)| at - earlier < offset).count()
}

fn line_at(text: &[u8], offset: usize) -> usize {
    memchr_iter(b'\n', &text[..offset]).count() + 1
}

fn only_match(text: &[u8], old: &str) -> Result<usize> {
    let finder = memmem::Finder::new(old);
    // Matches that overlap are just as ambiguous.
    let next = |at: &usize| finder.find(&text[at + 1..]).map(|further| at + 1 + further);
    let matches: Vec<_> = std::iter::successors(finder.find(text), next).take(SHOWN_MATCHES + 1).collect();
    match matches[..] {
        [only] => Ok(only),
        [] => Err(invalid("`oldText` does not occur in it", advice(text, old))),
        _ => {
            let lines: Vec<_> =
                matches.iter().take(SHOWN_MATCHES).map(|at| line_at(text, *at).to_string()).collect();
            let more = if matches.len() > SHOWN_MATCHES { " and more" } else { "" };
            Err(invalid(
                format!("`oldText` occurs more than once, at lines {}{more}", lines.join(", ")),
                "add the lines around the one that you mean to both texts",
            ))
        }
    }
}

/// A hint on why `old` was not found.
fn advice(text: &[u8], old: &str) -> String {
    let is_numbered =
        |line: &str| line.split_once('\t').is_some_and(|(start, _)| start.parse::<u64>().is_ok());
    if old.lines().all(is_numbered) {
        return "leave out the number and the tab that `read` puts before each line".to_owned();
    }
    let squeezed =
        |text: &[u8]| text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
    let wanted = squeezed(old.as_bytes());
    let found = memmem::find(&squeezed(text), &wanted).filter(|_| !wanted.is_empty());
    let mut visible = text.iter().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace());
    match found.and_then(|at| visible.nth(at)) {
        Some((at, _)) => {
            format!("the text at line {} differs only in white space; copy that exactly", line_at(text, at))
        }
        None => "`read` the file again, and copy the text exactly".to_owned(),
    }
}
