//! Writes an event as one line, escaped so that no value can control a terminal or forge a field.

use std::fmt::{self, Write};

use kitbag_ports::Timestamp;
use tracing::{
    Event,
    field::{Field, Visit},
};

use crate::callsite::{MESSAGE, MESSAGE_FIELD, TARGET};

/// How records are written. Either way, each is one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For people: `2026-01-31T09:30:00.123Z  INFO tool started tool=git pid=42`.
    #[default]
    Text,
    /// For programs: an object with `time`, `level`, `target`, `message` and `fields`.
    Json,
}

impl Format {
    pub(crate) fn line(self, event: &Event<'_>) -> String {
        let mut parts = Parts { format: self, message: String::new(), fields: String::new() };
        event.record(&mut parts);
        let (message, fields, now) = (&parts.message, &parts.fields, Timestamp::now());
        let (level, target) = (event.metadata().level().as_str(), event.metadata().target());
        match self {
            Self::Text if target == TARGET => format!("{now:.3} {level:>5} {}{fields}\n", Plain(message)),
            Self::Text => format!("{now:.3} {level:>5} {target}: {}{fields}\n", Plain(message)),
            Self::Json => format!(
                "{{\"time\":\"{now:.6}\",\"level\":\"{}\",\"target\":{},\"message\":{},\"fields\":{{{fields}}}}}\n",
                level.to_ascii_lowercase(),
                Quoted(target),
                Quoted(message),
            ),
        }
    }
}

struct Parts {
    format: Format,
    message: String,
    fields: String,
}

impl Parts {
    fn push(&mut self, field: &Field, value: impl fmt::Display) {
        let key = if field.name() == MESSAGE_FIELD { MESSAGE } else { field.name() };
        let comma = if self.fields.is_empty() { "" } else { "," };
        _ = match self.format {
            Format::Text => write!(self.fields, " {}={value}", Plain(key)),
            Format::Json => write!(self.fields, "{comma}{}:{value}", Quoted(key)),
        };
    }
}

macro_rules! unquoted {
    ($($method:ident $type:ty),*) => {$(
        fn $method(&mut self, field: &Field, value: $type) {
            self.push(field, value);
        }
    )*};
}

impl Visit for Parts {
    unquoted!(record_bool bool, record_i64 i64, record_u64 u64, record_i128 i128, record_u128 u128);

    fn record_str(&mut self, field: &Field, text: &str) {
        let is_word = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-./:@".contains(c));
        if field.name() == MESSAGE {
            text.clone_into(&mut self.message);
        } else if is_word && self.format == Format::Text {
            self.push(field, text);
        } else {
            self.push(field, Quoted(text));
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

/// Text with JSON's escapes for control characters, line separators and changes of direction.
struct Plain<'a>(&'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| escape(c, f))
    }
}

/// A JSON string with the same escapes, which are more than JSON asks for.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0
            .chars()
            .try_for_each(|c| if "\"\\".contains(c) { write!(f, "\\{c}") } else { escape(c, f) })?;
        f.write_char('"')
    }
}

fn escape(c: char, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let steers =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    match c {
        '\n' => f.write_str("\\n"),
        '\r' => f.write_str("\\r"),
        '\t' => f.write_str("\\t"),
        _ if steers || c.is_control() => write!(f, "\\u{:04x}", u32::from(c)),
        _ => f.write_char(c),
    }
}
