//! Descriptions of bounded length.

use super::operation::Operation;
use crate::document::Node;

const SUMMARY_BYTES: usize = 200;
const DETAIL_BYTES: usize = 600;
const MAX_TAGS: usize = 5;

/// `text` on one line of about `limit` bytes at most, cut after a sentence or else a word.
pub(super) fn brief(text: &str, limit: usize) -> String {
    let mut line = String::new();
    for word in text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        line.extend((!line.is_empty()).then_some(' '));
        line.push_str(&word[..word.ceil_char_boundary(limit + 1)]);
        if line.len() <= limit {
            continue;
        }
        let kept = &line[..line.floor_char_boundary(limit)];
        return match kept.rfind(". ").filter(|end| *end >= limit / 3) {
            Some(end) => kept[..=end].to_owned(),
            None if kept.is_empty() => String::new(),
            None => {
                format!("{}…", &kept[..kept.rfind(' ').filter(|end| *end >= limit / 2).unwrap_or(kept.len())])
            }
        };
    }
    line
}

/// Joins the parts that are not empty, as sentences.
pub(super) fn sentences<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        if !text.is_empty() {
            text.push_str(if text.ends_with(['.', '!', '?', '…', ':', '。']) { " " } else { ". " });
        }
        text.push_str(part);
    }
    text
}

pub(super) fn of_operation(operation: &Operation<'_>) -> String {
    let own = operation.at.node;
    let is_described = own.text_of("summary").or(own.text_of("description")).is_some();
    let node = if is_described { own } else { operation.item.node };
    let mut lead = headed(node.text_of("summary"), node.text_of("description"), DETAIL_BYTES);
    if lead.is_empty() {
        lead = brief(&operation.to_string(), DETAIL_BYTES);
    }
    let deprecated = if own.flag("deprecated") == Some(true) { "Deprecated." } else { "" };
    let tags: Vec<_> = operation.tags().take(MAX_TAGS).map(|tag| brief(tag, 60)).collect();
    let tags = if tags.is_empty() { String::new() } else { format!("Tags: {}", tags.join(", ")) };
    sentences([&lead, deprecated, &tags])
}

pub(super) fn of_api(root: &Node) -> String {
    let info = |key| root.get("info")?.text_of(key);
    headed(info("title"), info("summary").or(info("description")), SUMMARY_BYTES)
}

/// The heading, unless the detail starts by repeating it, and the detail.
fn headed(heading: Option<&str>, detail: Option<&str>, limit: usize) -> String {
    let heading = brief(heading.unwrap_or_default(), SUMMARY_BYTES);
    let detail = brief(detail.unwrap_or_default(), limit);
    if detail.starts_with(heading.trim_end_matches(['.', '…'])) {
        detail
    } else {
        sentences([&*heading, &detail])
    }
}
