//! What a check found, and how findings are shown.

use std::{fmt, io};

use kitbag::Error;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::output::{self, Colour};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Level {
    Ok,
    /// The subject works, but is unsafe, out of date or not fully set up.
    Warning,
    /// Something that is meant to work does not.
    Error,
}

/// What was checked.
#[derive(Clone, Serialize)]
#[serde(tag = "area", content = "name", rename_all = "lowercase")]
pub(super) enum Subject {
    /// A toolbox file, or a variable of the environment.
    Settings,
    Store,
    Vault,
    Project,
    /// Runs, sessions and schedules.
    Runs,
    Broker,
    Tool(String),
    Loadout(String),
    Client(String),
    #[serde(rename = "client")]
    Clients,
}

#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) level: Level,
    #[serde(flatten)]
    subject: Subject,
    message: String,
    pub(super) remedy: Option<String>,
}

impl Subject {
    pub(super) fn ok(&self, message: impl fmt::Display) -> Finding {
        Finding { level: Level::Ok, subject: self.clone(), message: message.to_string(), remedy: None }
    }

    pub(super) fn warning(&self, message: impl fmt::Display, remedy: impl Into<String>) -> Finding {
        Finding { level: Level::Warning, remedy: Some(remedy.into()), ..self.ok(message) }
    }

    pub(super) fn error(&self, message: impl fmt::Display, remedy: impl Into<String>) -> Finding {
        Finding { level: Level::Error, ..self.warning(message, remedy) }
    }

    pub(super) fn failed(&self, error: &Error) -> Finding {
        self.error(error, error.hint().unwrap_or("run `kitbag doctor` with KITBAG_LOG=debug, to see more"))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings => f.write_str("settings"),
            Self::Store => f.write_str("store"),
            Self::Project => f.write_str("project"),
            Self::Broker => f.write_str("broker"),
            Self::Runs => f.write_str("runs"),
            Self::Vault => f.write_str("vault"),
            Self::Tool(id) => write!(f, "tool {id}"),
            Self::Loadout(name) => write!(f, "loadout {name}"),
            Self::Client(name) => write!(f, "client {name}"),
            Self::Clients => f.write_str("clients"),
        }
    }
}

/// Renders findings in aligned columns. Nothing is cut or wrapped, so that a remedy can be copied.
pub(super) fn render(findings: &[Finding]) -> String {
    let width = findings.iter().map(|finding| finding.subject.to_string().width()).max().unwrap_or(0);
    let margin = format!("\n{}", " ".repeat("warning  ".len() + width + 2));
    let mut text = String::new();
    for Finding { level, subject, message, remedy } in findings {
        let (label, colour) = match level {
            Level::Ok => ("ok     ", Colour::Green),
            Level::Warning => ("warning", Colour::Yellow),
            Level::Error => ("error  ", Colour::Red),
        };
        let hint = remedy.as_ref().map(|remedy| format!("\nhint: {remedy}")).unwrap_or_default();
        let body = output::printable(&format!("{}{hint}", message.trim_end())).replace('\n', &margin);
        let label = output::paint(label, colour, &io::stdout());
        text.push_str(&format!("{label}  {:width$}  {body}\n", subject.to_string()));
    }
    text
}
