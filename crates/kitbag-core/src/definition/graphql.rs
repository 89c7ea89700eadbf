//! The one document that a GraphQL action sends.

use std::collections::BTreeMap;

use super::Effect;

/// The GraphQL input types that can contain a file. Each type's name maps to the fields that lead to a file, and each
/// field to the name of its own type.
pub type UploadTypes = BTreeMap<String, BTreeMap<String, String>>;

/// One operation of a `graphql` tool. A call's input becomes its variables.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GraphqlTarget {
    /// The document.
    pub document: String,
    /// Which of its operations to run, if it has several.
    pub operation_name: Option<String>,
    /// Where its variables hold files. A variable that is itself an `Upload` needs no entry.
    pub upload_types: UploadTypes,
}

impl GraphqlTarget {
    /// A document of one operation.
    pub fn new(document: impl Into<String>) -> Self {
        Self { document: document.into(), operation_name: None, upload_types: UploadTypes::new() }
    }

    /// `read` if the document defines nothing but queries and fragments, and `write` otherwise.
    pub fn effect(&self) -> Effect {
        let (mut rest, mut depth, mut starts_definition) = (self.document.as_str(), 0_usize, true);
        while let Some(c) = rest.chars().next() {
            let length = match c {
                '#' => rest.find(['\n', '\r']).unwrap_or(rest.len()),
                '"' => string_length(rest),
                c if c.is_ascii_alphabetic() => {
                    let word =
                        rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or(rest);
                    if std::mem::take(&mut starts_definition) && word != "query" && word != "fragment" {
                        return Effect::Write;
                    }
                    word.len()
                }
                '{' | '(' => {
                    (depth, starts_definition) = (depth + 1, false);
                    1
                }
                '}' | ')' => {
                    depth = depth.saturating_sub(1);
                    starts_definition = depth == 0 && c == '}';
                    1
                }
                c => c.len_utf8(),
            };
            rest = &rest[length..];
        }
        Effect::Read
    }
}

/// The length of the string or block string at the start of `text`.
fn string_length(text: &str) -> usize {
    let (quote, escape) = if text.starts_with(r#"""""#) { (r#"""""#, r#"\""""#) } else { ("\"", "\\") };
    let mut at = quote.len();
    while let Some(rest) = text.as_bytes().get(at..).filter(|rest| !rest.is_empty()) {
        if rest.starts_with(quote.as_bytes()) {
            return at + quote.len();
        }
        at += if rest.starts_with(escape.as_bytes()) { escape.len().max(2) } else { 1 };
    }
    text.len()
}
