//! Reads YAML, with anchors and merge keys.

use std::{collections::HashMap, sync::Arc};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use kitbag_core::{Error, Limits, Result};

use super::{Leniency, Members, Node, Value, duplicate, malformed, number, on_line, shown, too_deep, under};
use crate::Format;

/// The size that each value adds to its text when aliases are measured, so that empty values are not free.
const NODE_BYTES: usize = 8;

/// Parses `text`. Returns `None` if it holds no value.
pub(super) fn parse(text: &str, limits: &Limits, leniency: &mut Leniency) -> Result<Option<Node>> {
    // The scanner looks ahead, so it needs nesting limits of its own. They are one higher than ours, so that ours is
    // hit first.
    let options = granit_parser::options! {
        flow_nesting_limit: limits.depth() + 1,
        block_nesting_limit: limits.depth() + 1,
        emit_comments: false,
    };
    let parser = Parser::new_from_str_with_options(text, options);
    let mut reader =
        Reader { parser, text, limits, leniency, line: 1, anchors: HashMap::new(), aliased_bytes: 0 };
    let mut root = None;
    loop {
        match reader.next()? {
            Event::StreamEnd { .. } => return Ok(root),
            Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. } => {}
            event => {
                let (node, _) = reader.node(event, 0)?;
                let line = node.line;
                if !matches!(node.value, Value::Null) && root.replace(node).is_some() {
                    let hint = "remove the `---` and join the two, or give each its own file";
                    return Err(malformed(Format::Yaml, line, "a second document starts here", hint));
                }
            }
        }
    }
}

/// How large a value is with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: usize,
    depth: usize,
}

impl Extent {
    const EMPTY_COLLECTION: Self = Self { bytes: NODE_BYTES, depth: 1 };

    fn add(&mut self, child: Self) {
        self.bytes = self.bytes.saturating_add(child.bytes);
        self.depth = self.depth.max(child.depth + 1);
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    limits: &'a Limits,
    leniency: &'a mut Leniency,
    /// The line of the latest event.
    line: usize,
    anchors: HashMap<usize, (Value, Extent)>,
    aliased_bytes: usize,
}

impl<'a> Reader<'a> {
    fn fault(&self, cause: &str, hint: &str) -> Error {
        malformed(Format::Yaml, self.line, cause, hint)
    }

    fn next(&mut self) -> Result<Event<'a>> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => Err(self.explain(&error)),
            None => Ok(Event::stream_end()),
        }
    }

    fn explain(&self, error: &ScanError) -> Error {
        let mut line = error.marker().line();
        if matches!(error.kind(), ErrorKind::TabInPlainScalar) {
            // The error points at the value before the tab, which the scanner read as continuing on the next lines.
            let mut below = self.text.lines().skip(line);
            line += below.position(|text| text.contains('\t')).map_or(0, |lines| lines + 1);
        }
        let written = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let hint = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return too_deep(self.limits, line),
            ErrorKind::UnknownAnchor => {
                "define the anchor above, or put a value that starts with `*` in quotes"
            }
            _ if written.trim_start_matches(' ').starts_with('\t') => "indent with spaces, not tabs",
            _ if written.contains('\\') => "put a value with backslashes in single quotes",
            _ => {
                "check the indentation, and put a value in quotes if it holds `: `, `{` or `[`, or starts with a symbol"
            }
        };
        malformed(Format::Yaml, line, &error.info(), hint)
    }

    fn node(&mut self, first: Event<'a>, depth: usize) -> Result<(Node, Extent)> {
        let line = self.line;
        if let Some(tag) = first.tag().filter(|tag| !tag.is_yaml_core_schema() && tag.original() != "!") {
            let cause = format!("the tag `{}` is not known", shown(&tag.original()));
            self.leniency
                .note(self.fault(&cause, "put a value that starts with `!` in quotes"), "it is ignored")?;
        }
        let anchor = first.anchor_id();
        let (value, extent) = match first {
            Event::SequenceStart { .. } | Event::MappingStart { .. } if depth >= self.limits.depth() => {
                return Err(too_deep(self.limits, line));
            }
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.object(depth + 1)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, depth)?,
            Event::Scalar { value, style, tag, .. } => {
                (scalar(&value, style, tag.as_deref()), Extent { bytes: NODE_BYTES + value.len(), depth: 0 })
            }
            _ => return Err(self.fault("a value is missing", "check that the file is complete")),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (value.clone(), extent));
        }
        Ok((Node { line, value }, extent))
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<(Value, Extent)> {
        let Some((value, extent)) = self.anchors.get(&anchor).cloned() else {
            return Err(self.fault(
                "an alias stands inside its own anchor",
                "use `$ref` for a schema that holds itself",
            ));
        };
        self.aliased_bytes = self.aliased_bytes.saturating_add(extent.bytes);
        if self.aliased_bytes.saturating_add(self.text.len()) > self.limits.document_bytes {
            let error = self.limits.document_too_large("the file, with its aliases written out,");
            return Err(on_line(error, self.line));
        }
        if depth + extent.depth > self.limits.depth() {
            return Err(too_deep(self.limits, self.line));
        }
        Ok((value, extent))
    }

    fn list(&mut self, depth: usize) -> Result<(Value, Extent)> {
        let (mut items, mut extent) = (Vec::new(), Extent::EMPTY_COLLECTION);
        loop {
            let event = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                return Ok((Value::List(items.into()), extent));
            }
            let (item, size) = self.node(event, depth).map_err(|error| under(error, items.len()))?;
            items.push(item);
            extent.add(size);
        }
    }

    fn object(&mut self, depth: usize) -> Result<(Value, Extent)> {
        let (mut members, mut extent) = (Members::new(), Extent::EMPTY_COLLECTION);
        // A key that came from a merge may be overridden. Only a key that is written here twice is a duplicate.
        let mut merged = std::collections::HashSet::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                members.shrink_to_fit();
                return Ok((Value::Object(members.into()), extent));
            }
            let line = self.line;
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.key(event, depth)?;
            let event = self.next().map_err(|error| under(error, &*key))?;
            let (Node { value, .. }, size) = self.node(event, depth).map_err(|error| under(error, &*key))?;
            extent.add(Extent { bytes: size.bytes.saturating_add(key.len()), ..size });
            if is_merge {
                merged.extend(merge(&mut members, &value, line)?);
            } else if let Some(first) = members.insert(key.clone(), Node { line, value })
                && !merged.remove(&key)
            {
                self.leniency.note(duplicate(&key, first.line, line), "the last one counts")?;
            }
        }
    }

    /// A key is its text, so `200:` and `null:` name the members `200` and `null`.
    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<Arc<str>> {
        let written = event.scalar().map(|(text, _)| Arc::from(text));
        let (node, _) = self.node(event, depth)?;
        written.or_else(|| node.value.text().cloned()).ok_or_else(|| {
            self.fault("a list or an object stands where a key belongs", "put text that has braces in quotes")
        })
    }
}

/// Adds the members of `<<` that `members` lacks, and returns their keys.
fn merge(members: &mut Members, value: &Value, line: usize) -> Result<Vec<Arc<str>>> {
    let sources = match value {
        Value::List(items) => items.iter().map(|item| &item.value).collect(),
        single => vec![single],
    };
    let mut added = Vec::new();
    for source in sources {
        let Value::Object(source) = source else {
            let cause = format!("`<<` merges objects, but is given {}", source.kind());
            return Err(malformed(Format::Yaml, line, &cause, "write `<<: *name`, or `<<: [*one, *other]`"));
        };
        for (key, member) in source.iter() {
            if !members.contains_key(key) {
                members.insert(key.clone(), member.clone());
                added.push(key.clone());
            }
        }
    }
    Ok(added)
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_string = match tag {
        Some(tag) => !matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")),
        None => !matches!(style, ScalarStyle::Plain { .. }),
    };
    match text {
        _ if is_string => Value::String(text.into()),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Value::Bool(text.into()),
        _ if number::is_yaml_number(text) => Value::Number(text.into()),
        _ => Value::String(text.into()),
    }
}
