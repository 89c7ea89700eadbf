//! Writing to the terminal: data to stdout, and everything else to stderr.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use kitbag::{Error, ErrorCode};
use serde::Serialize;

use crate::failure::Failure;

/// A terminal colour, as its ANSI code.
#[derive(Clone, Copy)]
pub(crate) enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

/// Makes text from a tool safe for a terminal, where control characters could redraw or reorder it.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        // `\uXXXX` is also JSON's escape, so JSON that holds such a character stays valid and means the same.
        if is_unsafe(c) { safe.push_str(&format!("\\u{:04x}", u32::from(c))) } else { safe.push(c) }
    }
    safe.into()
}

/// Prints data to stdout, ending in a newline. A pipe gets the exact text, and a terminal gets it made [`printable`].
pub(crate) fn data(text: &str) -> Result<(), Failure> {
    trusted(&if io::stdout().is_terminal() { printable(text) } else { text.into() })
}

/// Prints data that is [`printable`] already, and so may have colours.
pub(crate) fn trusted(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write!(stdout, "{text}{end}").and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Error::new(ErrorCode::Io, format!("the output cannot be written: {error}"))
            .with_hint("check where it goes")
            .into(),
    })
}

/// Prints a value as JSON.
pub(crate) fn json(value: &impl Serialize) -> Result<(), Failure> {
    let text = serde_json::to_string(value)
        .map_err(|error| Error::new(ErrorCode::Io, format!("the output is not JSON: {error}")))?;
    data(&if io::stdout().is_terminal() { indented(&text) } else { text })
}

/// JSON on several lines, or the text as it is if that cannot be done.
pub(crate) fn indented(json: &str) -> String {
    let value = serde_json::from_str::<serde_json::Value>(json);
    value.and_then(|value| serde_json::to_string_pretty(&value)).unwrap_or_else(|_| json.to_owned())
}

/// Prints a message to stderr.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(text.to_string().trim_end()));
}

pub(crate) fn warning(text: impl Display) {
    labelled("warning", Colour::Yellow, text);
}

pub(crate) fn hint(text: impl Display) {
    labelled("hint", Colour::Cyan, text);
}

pub(crate) fn error(error: &Error) {
    labelled("error", Colour::Red, error);
    hint_of(error);
}

/// Prints the error's hint, if it has one.
pub(crate) fn hint_of(error: &Error) {
    if let Some(next) = error.hint() {
        hint(next);
    }
}

fn labelled(label: &str, colour: Colour, text: impl Display) {
    let text = text.to_string();
    let text = printable(text.trim_end());
    let _ = writeln!(io::stderr(), "{} {text}", paint(&format!("{label}:"), colour, &io::stderr()));
}

/// `text` in a colour, if `stream` is a terminal whose user wants colours.
pub(crate) fn paint(text: &str, colour: Colour, stream: &impl IsTerminal) -> String {
    let is_plain = !stream.is_terminal()
        || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if is_plain { text.to_owned() } else { format!("\x1b[1;{}m{text}\x1b[0m", colour as u8) }
}

/// `1 action`, `2 actions`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
