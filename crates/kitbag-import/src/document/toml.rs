//! Reads TOML.

use std::ops::Range;

use kitbag_core::{Error, ErrorCode, Limits, Result, Step};
use toml_edit::{Document, Item, Key, TableLike, TomlError};

use super::{Members, Node, Value, duplicate, malformed, on_line, too_deep};
use crate::Format;

/// How deep the parser lets brackets or dotted keys nest.
pub(super) const MAX_DEPTH: usize = 80;

/// Parses `text`. Returns `None` if it holds no key.
pub(super) fn parse(text: &str, limits: &Limits) -> Result<Option<Node>> {
    let reader = Reader::new(text, limits);
    let document = Document::parse(text).map_err(|error| reader.explain(&error))?;
    if document.as_table().is_empty() {
        return Ok(None);
    }
    Ok(Some(Node { line: 1, value: reader.table(document.as_table(), 1, 0)? }))
}

struct Reader<'a> {
    text: &'a str,
    limits: &'a Limits,
    line_ends: Vec<usize>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, limits: &'a Limits) -> Self {
        Self { text, limits, line_ends: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    fn line(&self, span: Option<Range<usize>>, otherwise: usize) -> usize {
        span.map_or(otherwise, |span| self.line_ends.partition_point(|end| *end < span.start) + 1)
    }

    fn descend(&self, line: usize, depth: usize) -> Result<usize> {
        if depth < self.limits.depth() { Ok(depth + 1) } else { Err(too_deep(self.limits, line)) }
    }

    fn table(&self, table: &dyn TableLike, line: usize, depth: usize) -> Result<Value> {
        let depth = self.descend(line, depth)?;
        let mut entries: Vec<_> =
            table.iter().map(|(key, item)| (table.key(key).and_then(Key::span), key, item)).collect();
        entries.sort_by_key(|(span, ..)| span.as_ref().map(|span| span.start));
        let mut members = Members::with_capacity(entries.len());
        for (span, key, item) in entries {
            let line = self.line(span, line);
            let value = match item {
                Item::None => continue,
                Item::Value(value) => self.value(value, line, depth)?,
                Item::Table(table) => self.table(table, line, depth)?,
                Item::ArrayOfTables(tables) => {
                    let depth = self.descend(line, depth)?;
                    let items = tables.iter().map(|table| {
                        let line = self.line(table.span(), line);
                        Ok(Node { line, value: self.table(table, line, depth)? })
                    });
                    Value::List(items.collect::<Result<_>>()?)
                }
            };
            members.insert(key.into(), Node { line, value });
        }
        Ok(Value::Object(members.into()))
    }

    fn value(&self, value: &toml_edit::Value, line: usize, depth: usize) -> Result<Value> {
        use toml_edit::Value as Toml;
        let written = || value.span().and_then(|span| self.text.get(span)).unwrap_or_default().into();
        Ok(match value {
            Toml::String(text) => Value::String(text.value().as_str().into()),
            Toml::Integer(_) | Toml::Float(_) => Value::Number(written()),
            Toml::Boolean(_) => Value::Bool(written()),
            Toml::Datetime(_) => Value::String(written()),
            Toml::InlineTable(table) => self.table(table, line, depth)?,
            Toml::Array(values) => {
                let depth = self.descend(line, depth)?;
                let items = values.iter().map(|value| {
                    let line = self.line(value.span(), line);
                    Ok(Node { line, value: self.value(value, line, depth)? })
                });
                Value::List(items.collect::<Result<_>>()?)
            }
        })
    }

    fn explain(&self, error: &TomlError) -> Error {
        let (cause, line) = (error.message(), self.line(error.span(), 1));
        if cause.contains("recurs") {
            let message = format!("the file is nested deeper than the limit of {MAX_DEPTH} for TOML");
            let error = Error::new(ErrorCode::LimitExceeded, message);
            return on_line(error.with_hint("flatten it, or write it as JSON or YAML"), line);
        }
        let hint = if cause.contains("duplicate key") {
            match error.span().and_then(|span| self.both_lines(span, line)) {
                Some(error) => return error,
                None => "keep one of them",
            }
        } else if cause.contains("dotted key") {
            r#"put a key that has a dot in quotes, such as `"git.log"`"#
        } else if cause.contains("escape") || cause.contains("unicode") {
            "put a value with backslashes in single quotes"
        } else {
            "put strings in straight quotes, and keys too if they hold more than letters, digits, `-` and `_`"
        };
        malformed(Format::Toml, line, cause, hint)
    }

    /// An error with the lines of both copies of a duplicate key. The parser reports only the second, so that one is
    /// renamed and the text is parsed again to find the first beside it.
    fn both_lines(&self, span: Range<usize>, line: usize) -> Option<Error> {
        const STAND_IN: &str = "kitbag-repeated-key";
        let key = Key::parse(self.text.get(span.clone())?).ok()?.pop()?;
        let renamed = [self.text.get(..span.start)?, STAND_IN, self.text.get(span.end..)?].concat();
        let document = Document::parse(renamed.as_str()).ok()?;
        let value = Reader::new(&renamed, self.limits).table(document.as_table(), 1, 0).ok()?;
        let root = Node { line: 1, value };
        let path = reversed_path_to_holder(&root, STAND_IN)?;
        let holder = root.deepest(&path.iter().rev().cloned().collect::<Vec<_>>());
        let error = duplicate(key.get(), holder.get(key.get())?.line, line);
        Some(path.into_iter().fold(error, Error::under))
    }
}

/// The steps to the object that has the member `key`, innermost first.
fn reversed_path_to_holder(node: &Node, key: &str) -> Option<Vec<Step>> {
    let inside = |step: Step, child| {
        let mut path = reversed_path_to_holder(child, key)?;
        path.push(step);
        Some(path)
    };
    match &node.value {
        Value::Object(members) if members.contains_key(key) => Some(Vec::new()),
        Value::Object(members) => members.iter().find_map(|(name, child)| inside((&**name).into(), child)),
        Value::List(items) => items.iter().enumerate().find_map(|(index, child)| inside(index.into(), child)),
        _ => None,
    }
}
