//! Writing to the terminal: data to stdout, and everything else to stderr.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use kitbag::{Error, ErrorCode};
use serde::Serialize;

use crate::failure::Failure;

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
        // This form is also JSON's, so JSON that holds such a character stays valid and means the same.
        if is_unsafe(c) { safe.push_str(&format!("\\u{:04x}", u32::from(c))) } else { safe.push(c) }
    }
    safe.into()
}

/// Prints data, ending in a newline. A pipe gets it exactly, and a terminal safely.
pub(crate) fn data(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { printable(text) } else { text.into() };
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

/// Tells the person something.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(text.to_string().trim_end()));
}

pub(crate) fn warning(text: impl Display) {
    labelled("warning", "33", text);
}

pub(crate) fn hint(text: impl Display) {
    labelled("hint", "36", text);
}

pub(crate) fn error(error: &Error) {
    labelled("error", "31", error);
    if let Some(next) = error.hint() {
        hint(next);
    }
}

fn labelled(label: &str, colour: &str, text: impl Display) {
    let text = text.to_string();
    let text = printable(text.trim_end());
    let is_plain = !io::stderr().is_terminal()
        || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let _ = match is_plain {
        true => writeln!(io::stderr(), "{label}: {text}"),
        false => writeln!(io::stderr(), "\x1b[1;{colour}m{label}:\x1b[0m {text}"),
    };
}

/// `1 action`, `2 actions`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
