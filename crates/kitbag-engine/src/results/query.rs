//! Paging through, searching and selecting from a stored result.

use std::{fmt::Write, sync::Arc};

use kitbag_core::{Error, ErrorCode, JsonText, RESULT_TOOL, Result, ToolResult};
use kitbag_ports::Caller;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{Budget, page::Page, shelf};
use crate::{PreparedView, audit::Found, fence::Fence};

/// The size of a page under a loadout that no longer has a budget.
const DEFAULT_BUDGET: usize = 50_000;
const MAX_MATCHES: usize = 1_000;
/// What is shown on each side of a match, within its line.
const CONTEXT_BYTES: usize = 100;

/// Which part of a stored result to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ResultPart {
    /// Its text. A result without any gives its structured content, or else all of itself.
    #[default]
    Text,
    /// The whole result, as JSON.
    Result,
}

/// What to read of a stored result. It deserializes from the arguments of `toolbox_result`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ResultQuery {
    /// The handle that its preview gave.
    pub handle: String,
    /// The byte to start at.
    #[serde(default)]
    pub offset: usize,
    /// The part.
    #[serde(default)]
    pub part: ResultPart,
    /// A JSON pointer: into the structured content, or else into text that is JSON.
    pub pointer: Option<String>,
    /// Text to find, in any case. The matches are given with their offsets, in place of the text.
    pub search: Option<String>,
    /// Gives all that follows the offset, with no budget and no fence. It is for a person, so no model can ask for it.
    #[serde(skip)]
    pub whole: bool,
}

impl ResultQuery {
    /// The first page of a result's text.
    pub fn new(handle: impl Into<String>) -> Self {
        Self { handle: handle.into(), ..Self::default() }
    }
}

impl PreparedView {
    pub(crate) async fn read_result(&self, query: &ResultQuery, caller: &dyn Caller) -> Result<ToolResult> {
        let manifest = self.0.toolbox.manifest().await?;
        // Check against the newest revision, so that a stored result cannot be read once the loadout has lost its action.
        let newest = match self.revision() < manifest.revision {
            true => &self
                .0
                .toolbox
                .prepare_from(&manifest, self.0.grants.clone(), None, None)
                .await?
                .acting_for(self.0.person.clone()),
            false => self,
        };
        let mut entry = self.audit_entry(&manifest, kitbag_ports::CallKind::Own, RESULT_TOOL, caller);
        entry.begin(Found { name: Some(RESULT_TOOL), ..Found::default() });
        let outcome = read(newest, query, caller).await;
        entry.close(outcome.as_ref().map(ToolResult::as_json));
        outcome
    }
}

async fn read(view: &PreparedView, query: &ResultQuery, caller: &dyn Caller) -> Result<ToolResult> {
    let ResultQuery { handle, offset, part, pointer, search, whole } = query;
    let label = shelf::label(view, handle).await?;
    let cache = &view.0.toolbox.0.last_paged;
    let asked = format!("{handle} {part:?} {pointer:?} {search:?}");
    let cached = cache.lock().as_ref().filter(|(known, _)| *known == asked).map(|(_, text)| text.clone());
    let text: Arc<str> = match cached {
        Some(text) => text,
        None => {
            let text = select(
                &ToolResult::from_json(shelf::get(view, handle, &label).await?)?,
                *part,
                pointer.as_deref(),
            )?;
            search.as_ref().map(|wanted| matches(&text, wanted)).unwrap_or(text).into()
        }
    };
    *cache.lock() = Some((asked, text.clone()));
    if *offset > text.len() {
        return Err(invalid(
            format!("the offset is past the end, which is at {}", text.len()),
            "use the offset that the last page gave",
        ));
    }

    let start = text.floor_char_boundary(*offset);
    let fence =
        (view.loadout().mark_untrusted && !whole).then(|| Fence::new(&label.subject.id)).transpose()?;
    let bytes = if *whole { usize::MAX } else { view.loadout().result_budget.unwrap_or(DEFAULT_BUDGET) };
    let page = Page {
        budget: Budget::for_caller(bytes, caller),
        note: None,
        fence: fence.as_ref(),
        is_error: false,
    };
    Ok(page.fill(&text[start..], |length| {
        let next = Some(start + length).filter(|&next| next < text.len());
        let more = next.map_or_else(|| "That is the end".to_owned(), |next| format!("Next offset: {next}"));
        let notice = format!("[Bytes {start} to {} of {} follow. {more}]", start + length, text.len());
        (
            Some(notice).filter(|_| length < text.len()),
            json!({ "handle": handle, "bytes": text.len(), "nextOffset": next }),
        )
    }))
}

pub(crate) fn main_text(result: &ToolResult) -> String {
    let text = result.joined_text();
    if text.is_empty() {
        result.structured_content().as_ref().unwrap_or(result.as_json()).to_string()
    } else {
        text
    }
}

fn select(result: &ToolResult, part: ResultPart, pointer: Option<&str>) -> Result<String> {
    let Some(pointer) = pointer.filter(|pointer| !pointer.is_empty()) else {
        return Ok(if part == ResultPart::Result { result.as_json().to_string() } else { main_text(result) });
    };
    let path = pointer.strip_prefix('/').ok_or_else(|| {
        invalid("the pointer does not start with `/`".to_owned(), "write it as /items/0/name")
    })?;
    let mut roots = Vec::new();
    if part == ResultPart::Text {
        roots.extend(result.structured_content());
        roots.extend(JsonText::parse(result.joined_text()).ok());
    }
    roots.push(result.as_json().clone());
    let steps: Vec<_> = path.split('/').take(128).map(kitbag_core::unescaped).collect();
    let found =
        roots.iter().find_map(|root| steps.iter().try_fold(root.clone(), |value, step| child(&value, step)));
    let found = found.ok_or_else(|| {
        invalid("there is nothing at that pointer".to_owned(), "read the first page to see the shape")
    })?;
    Ok(serde_json::from_str::<String>(found.as_str()).unwrap_or_else(|_| found.to_string()))
}

fn child(value: &JsonText, step: &str) -> Option<JsonText> {
    match serde_json::from_str::<Vec<&RawValue>>(value.as_str()) {
        Ok(items) => items.get(step.parse::<usize>().ok()?).map(|&item| item.into()),
        Err(_) => value.members().get(step).map(|&member| member.into()),
    }
}

/// One line for each match: its offset, and the text around it.
fn matches(text: &str, wanted: &str) -> String {
    // Only letters whose lower case has the same length in bytes are folded, so that offsets stay right.
    let fold = |text: &str| -> String {
        text.chars()
            .map(|c| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c))
            .collect()
    };
    let (folded, wanted) = (fold(text), fold(wanted));
    let mut found = folded.match_indices(&wanted).filter(|_| !wanted.is_empty());
    let mut lines = String::new();
    for (at, _) in found.by_ref().take(MAX_MATCHES) {
        let end = at + wanted.len();
        let before = text[text.ceil_char_boundary(at.saturating_sub(CONTEXT_BYTES))..at]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let after =
            text[end..text.floor_char_boundary(end + CONTEXT_BYTES)].split('\n').next().unwrap_or_default();
        let _ = writeln!(lines, "offset {}: {before}{}{after}", at - before.len(), &text[at..end]);
    }
    match found.count() {
        _ if lines.is_empty() => "There is no match.".to_owned(),
        0 => lines,
        more => format!("{lines}and {more} more"),
    }
}

fn invalid(message: String, hint: &str) -> Error {
    Error::new(ErrorCode::InvalidInput, message).with_hint(hint)
}
