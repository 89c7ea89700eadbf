//! A server's own instructions, with its tools named as they are listed.

use std::collections::HashMap;

use super::{clip, count_searchable, sections::Section};
use crate::Visible;

const INSTRUCTION_BYTES: usize = 8 << 10;

/// The instructions of the server that `actions` belong to. They may mention any of its actions, so they are passed
/// on only if all of those are listed directly.
pub(super) fn of_server(actions: &[Visible]) -> Option<Section> {
    let tool = &actions.first()?.tool;
    let capture = tool.capture().filter(|capture| {
        !capture.instructions.trim().is_empty()
            && capture.actions.len() == actions.len() - count_searchable(actions)
    })?;
    let listed: HashMap<_, _> =
        actions.iter().map(|it| (it.action.id().name(), it.action.exposed_name())).collect();
    let prefix =
        if tool.is_prefixed() { format!(" (its tools start with `{}_`)", tool.id()) } else { String::new() };
    let text = renamed(clip(capture.instructions.trim(), INSTRUCTION_BYTES), &listed);
    Some(Section::new(format!("The `{}` server{prefix} says", tool.id()), text))
}

/// Replaces the server's names for its actions with the listed ones. A name that is also an ordinary word, such as
/// `search`, is replaced only where it is quoted, or followed by `(` or by "tool".
fn renamed(text: &str, listed: &HashMap<&str, &str>) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || "_-./".contains(c);
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find(is_in_name) {
        out += &rest[..start];
        let run = rest[start..].split(|c| !is_in_name(c)).next().unwrap_or_default();
        let word = run.trim_end_matches('.');
        let after = &rest[start + word.len()..];
        let is_quoted =
            ['`', '"', '\''].iter().any(|&quote| out.ends_with(quote) && after.starts_with(quote));
        let is_ordinary = word.chars().skip(1).all(char::is_lowercase);
        let is_name = !is_ordinary || is_quoted || after.starts_with('(') || after.starts_with(" tool");
        out += listed.get(word).filter(|_| is_name).unwrap_or(&word);
        out += &run[word.len()..];
        rest = &rest[start + run.len()..];
    }
    out + rest
}
