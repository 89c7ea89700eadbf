//! JSON, YAML and TOML as one tree that keeps lines, key order and every digit.
//!
//! A tree is never nested deeper than [`Limits::depth`], so whatever walks it may recurse.

mod decode;
mod density;
mod json;
mod leniency;
mod mismatch;
mod node;
mod number;
mod toml;
mod write;
mod yaml;

use kitbag_core::{Error, ErrorCode, Limits, Place, Result, Warning};
use leniency::Leniency;
pub(crate) use node::{Members, Node, Value};
pub(crate) use write::write;

use crate::{
    Format,
    encoding::decode_document,
    errors::{in_file, invalid, on_line},
};

/// The tree of one file.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    name: String,
    format: Format,
    root: Node,
}

impl Document {
    /// Reads `bytes`, which errors call `name`. Without a `format`, the content decides.
    pub(crate) fn read(name: &str, bytes: &[u8], format: Option<Format>, limits: &Limits) -> Result<Self> {
        Self::read_with(name, bytes, format, limits, &mut Leniency::Strict)
    }

    /// Reads a document that the user did not write and cannot fix. Minor faults become warnings.
    pub(crate) fn read_foreign(name: &str, bytes: &[u8], limits: &Limits) -> Result<(Self, Vec<Warning>)> {
        let mut leniency = Leniency::Lenient(Vec::new());
        let document = Self::read_with(name, bytes, None, limits, &mut leniency)?;
        Ok((document, leniency.into_warnings(name)))
    }

    fn read_with(
        name: &str,
        bytes: &[u8],
        format: Option<Format>,
        limits: &Limits,
        leniency: &mut Leniency,
    ) -> Result<Self> {
        let (format, root) = parse(bytes, format, limits, leniency).map_err(|error| in_file(error, name))?;
        Ok(Self { name: name.to_owned(), format, root })
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    pub(crate) fn root(&self) -> &Node {
        &self.root
    }

    /// Adds the file and the line to a place whose path starts at the root.
    pub(crate) fn place(&self, place: &Place) -> Place {
        let mut place = place.clone();
        place.file = Some(self.name.clone());
        place.line = Some(self.root.deepest(&place.path).line);
        place
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        let place = self.place(error.place());
        error.with_place(place)
    }
}

fn parse(
    bytes: &[u8],
    format: Option<Format>,
    limits: &Limits,
    leniency: &mut Leniency,
) -> Result<(Format, Node)> {
    let text = decode_document(bytes, limits)?;
    // A program that keeps a byte-order mark as text writes a second one. DOS ends a file with Ctrl-Z.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    let text = without_fence(text);
    let text = &*leniency.repair_characters(text);
    density::check(text, limits)?;
    let format = format.unwrap_or_else(|| Format::sniff(text));
    let root = match format {
        Format::Json => json::parse(text, limits, leniency),
        Format::Yaml => yaml::parse(text, limits, leniency),
        Format::Toml => toml::parse(text, limits),
    };
    let root = root.map_err(|error| blame_lookalike(error, text))?;
    let empty = || {
        Error::new(ErrorCode::InvalidFile, "the file is empty, or holds only comments")
            .with_hint("check that it is the right file, and that it was saved")
    };
    Ok((format, root.ok_or_else(empty)?))
}

/// Drops the Markdown fence that comes along when a file is copied from a chat. Lines keep their numbers.
fn without_fence(text: &str) -> &str {
    let inside = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```"));
    inside.and_then(|inside| inside.get(inside.find('\n')?..)).unwrap_or(text)
}

/// Points out a character on the faulty line that word processors and web pages put in, and that looks right.
fn blame_lookalike(error: Error, text: &str) -> Error {
    let line = |back| error.place().line.and_then(|line| text.lines().nth(line.checked_sub(back)?));
    // YAML reads on past a key whose colon lacks a plain space, and stumbles only on the next line.
    let before = line(2).and_then(|line| line.split_once(':')?.1.chars().next());
    let suspects = line(1).unwrap_or_default().chars().map(|c| (c, "the line"));
    let mut suspects = suspects.chain(before.map(|c| (c, "the line before")));
    let odd = suspects.find_map(|(c, line)| match c {
        '\u{a0}' | '\u{2000}'..='\u{200b}' | '\u{202f}' | '\u{3000}' => Some((c, line, "a plain space")),
        '“' | '”' => Some((c, line, "a straight quote")),
        _ => None,
    });
    match (odd, error.code(), error.hint()) {
        (Some((odd, line, plain)), ErrorCode::InvalidFile, Some(hint)) => {
            let hint = format!(
                "{line} holds U+{:04X}, which only looks like {plain}: retype it, or else {hint}",
                u32::from(odd)
            );
            error.with_hint(hint)
        }
        _ => error,
    }
}

/// Text that breaks the rules of its format. `cause` may be in a parser's own style.
fn malformed(format: Format, line: usize, cause: &str, hint: &str) -> Error {
    let mut rest = cause.trim().trim_end_matches('.').chars();
    let first = rest.next().unwrap_or(' ').to_ascii_lowercase();
    let message = format!("invalid {format}: {first}{}", rest.as_str().replace('\n', ", "));
    on_line(invalid(message, hint), line)
}

fn duplicate(key: &str, first: usize, second: usize) -> Error {
    let message = format!("the key `{}` is written twice, on lines {first} and {second}", shown(key));
    on_line(invalid(message, "keep one of them").under(key), second)
}

fn too_deep(limits: &Limits, line: usize) -> Error {
    on_line(limits.too_deep("the file"), line)
}

/// Prepends `step` to the error's path, except for an exceeded limit, where the path could fill the screen.
fn under(error: Error, step: impl Into<kitbag_core::Step>) -> Error {
    if error.code() == ErrorCode::LimitExceeded { error } else { error.under(step) }
}

/// A user's text, fit to stand in a one-line message.
pub(crate) fn shown(text: &str) -> String {
    text[..text.floor_char_boundary(80)].escape_debug().to_string()
}
