//! The texts by which an action is found.

use std::collections::HashSet;

use serde_json::Value;

use super::terms::lower_case_words;
use crate::{Limits, Target, Tool, Visible};

/// Parameters below this depth describe the data more than the action.
const PARAMETER_DEPTH: usize = 2;
/// Each of a tool's actions is indexed with its tool's text, so that is kept short.
const TOOL_BYTES: usize = 640;
/// No HTML tag that formats prose has a longer name.
const TAG_BYTES: usize = 10;

/// An action's name, description and path, split into the fields that are indexed.
pub(super) struct Texts {
    /// The words of the action's name, in lower case.
    pub(super) name_words: Vec<String>,
    /// The description without markup, and without what an import added to it.
    pub(super) description: String,
    /// The tags of an imported operation.
    pub(super) tags: String,
    pub(super) path: Path,
    pub(super) is_deprecated: bool,
}

/// The fixed parts of a request's path, in lower case. It is empty for any other action.
#[derive(Default)]
pub(super) struct Path {
    pub(super) words: Vec<String>,
    /// The words of the last fixed segment, which names what the request is about.
    pub(super) last_words: Vec<String>,
    /// Whether the path ends in a placeholder, as in `/users/{id}`.
    pub(super) ends_in_input: bool,
}

impl Texts {
    pub(super) fn of(entry: &Visible) -> Self {
        let name = entry.action.id().name();
        // A loadout may have put a label in front of the description, which says nothing of the action.
        let whole = entry.tool.action(name).unwrap_or(&entry.action).description();
        let (mut description, mut tags, mut path) = (whole, "", Path::default());
        if let Some(Target::Http(http)) = &entry.action.definition().target {
            (description, tags) = whole.rsplit_once("Tags: ").unwrap_or((whole, ""));
            // The importer gives an operation without a description its method and path as one. Strip those.
            if let Some(rest) = description.strip_prefix(&format!("{} /", http.method)) {
                description = rest.split_once(' ').map_or("", |(_, rest)| rest);
            }
            path = Path::of(http.path.as_str());
        }
        let name_words = lower_case_words(name);
        Self {
            is_deprecated: says_deprecated(whole) || name_words.iter().any(|word| word == "deprecated"),
            name_words,
            description: without_markup(description).trim().to_owned(),
            tags: tags.to_owned(),
            path,
        }
    }

    /// The first sentence of the description.
    pub(super) fn summary(&self) -> &str {
        first_sentence(&self.description)
    }

    /// The description after its first sentence.
    pub(super) fn details(&self) -> &str {
        &self.description[self.summary().len()..]
    }
}

impl Path {
    fn of(template: &str) -> Self {
        let path = template.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let mut parsed = Self { ends_in_input: path.ends_with('}'), ..Self::default() };
        for segment in path.split('/') {
            let fixed = segment.split('{').map(|part| part.split_once('}').map_or(part, |(_, after)| after));
            let words: Vec<_> = fixed.flat_map(lower_case_words).collect();
            if !words.is_empty() {
                parsed.words.extend_from_slice(&words);
                parsed.last_words = words;
            }
        }
        parsed
    }
}

/// A tool's id, what its user wrote of it, and the title that its source gave.
pub(super) fn of_tool(tool: &Tool) -> String {
    let cut = |text: &str| text[..text.floor_char_boundary(TOOL_BYTES)].to_owned();
    let title = tool.capture().map_or("", |capture| first_sentence(capture.description.trim()));
    format!("{} {} {}", tool.id(), cut(&tool.definition().description), cut(title))
}

fn first_sentence(text: &str) -> &str {
    let line = text.split(['\n', '。']).next().unwrap_or_default();
    line.split(". ").next().unwrap_or(line)
}

/// Whether a sentence or a bracket opens with the word "deprecated". "Lists deprecated versions" does not count.
fn says_deprecated(description: &str) -> bool {
    let text = description.to_ascii_lowercase();
    text.match_indices("deprecated").any(|(at, _)| {
        text[..at].trim_end_matches(' ').chars().next_back().is_none_or(|before| ".\n[(*".contains(before))
    })
}

/// `text` without simple HTML tags, and without the addresses of Markdown's links.
fn without_markup(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for (index, part) in text.split('<').enumerate() {
        let is_tag_name = |name: &str| {
            let name = name.strip_prefix('/').unwrap_or(name);
            (1..=TAG_BYTES).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_lowercase())
        };
        match part.split_once('>').filter(|(name, _)| index > 0 && is_tag_name(name)) {
            Some((_, after)) => plain += after,
            None => plain.extend([if index > 0 { "<" } else { "" }, part]),
        }
    }
    let mut parts = plain.split("](");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| match part.split_once(')').filter(|(link, _)| !link.contains(' ')) {
        Some((_, after)) => text + "]" + after,
        None => text + "](" + part,
    })
}

/// The names of an action's parameters, and their descriptions with enums.
#[derive(Default)]
pub(super) struct Parameters {
    pub(super) names: String,
    pub(super) details: String,
    /// Each reference is followed once, so that the texts are no longer than the schema.
    followed: HashSet<String>,
}

impl Parameters {
    pub(super) fn of(entry: &Visible) -> Self {
        let mut parameters = Self::default();
        if let Ok(schema) = entry.action.input_schema().to_value(&Limits::default()) {
            parameters.add(&schema, &schema, PARAMETER_DEPTH);
        }
        parameters
    }

    fn add(&mut self, root: &Value, schema: &Value, depth: usize) {
        let reference = schema["$ref"].as_str().filter(|to| self.followed.insert((*to).to_owned()));
        let schema = reference.and_then(|to| root.pointer(to.strip_prefix('#')?)).unwrap_or(schema);
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.names.extend([name, " "]);
            let inner = property.get("items").unwrap_or(property);
            let choices = inner["enum"].as_array().into_iter().flatten();
            for text in property.get("description").into_iter().chain(choices).filter_map(Value::as_str) {
                self.details.extend([text, " "]);
            }
            if depth > 1 {
                self.add(root, inner, depth - 1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_and_the_addresses_of_links_are_no_part_of_a_description() {
        let text = "<p>See [the guide](https://a.example/b) if a < b, or f[0](x y)</p>";
        assert_eq!(without_markup(text), "See [the guide] if a < b, or f[0](x y)");
    }

    #[test]
    fn only_a_notice_marks_an_action_as_deprecated() {
        for notice in
            ["Deprecated. Use b", "[DEPRECATED] Lists", "Lists. deprecated: use b", "A\n\nDeprecated"]
        {
            assert!(says_deprecated(notice), "{notice}");
        }
        assert!(!says_deprecated("Lists deprecated versions"));
    }
}
