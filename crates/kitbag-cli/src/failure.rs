//! The one place where a failure becomes words and an exit status.

use std::{
    panic,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
};

use clap::error::{ContextKind, ErrorKind as UsageKind};
use kitbag::{Error, ErrorCode, ErrorKind};

use crate::{context::Context, output};

/// Why a command did not succeed.
pub(crate) enum Failure {
    Error(Error),
    /// A tool reported a failure, which has been printed.
    Reported,
    /// The reader of stdout has closed it, as `head` does.
    ClosedPipe,
    Signal(u8),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Failure {
    pub(crate) fn report(self) -> ExitCode {
        ExitCode::from(match self {
            Self::Error(error) => {
                output::error(&error);
                match error.kind() {
                    ErrorKind::Failed => 1,
                    ErrorKind::Invalid => 2,
                    ErrorKind::Refused => 3,
                }
            }
            Self::Reported => 1,
            Self::ClosedPipe => 0,
            Self::Signal(number) => 128 + number,
        })
    }
}

/// Runs `program`, and reports a panic like any other error. With `RUST_BACKTRACE`, the usual details are printed too.
pub(crate) fn guarding_panics(program: fn() -> ExitCode) -> ExitCode {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    let detailed = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        // redb panics on some damaged pages, and the store turns that into an error of its own.
        let place = info.location();
        if place.is_some_and(|place| place.file().split(['/', '\\']).any(|step| step.starts_with("redb"))) {
            return;
        }
        IS_REPORTED.store(true, Ordering::Relaxed);
        // The panic's message is left out, since it can quote any value, including a secret.
        output::error(&bug(&place.map(|place| format!(" at {place}")).unwrap_or_default()));
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
            detailed(info);
        }
    }));
    panic::catch_unwind(program).unwrap_or_else(|_| match IS_REPORTED.load(Ordering::Relaxed) {
        true => Failure::Reported.report(),
        false => Failure::from(bug(" in its store")).report(),
    })
}

fn bug(place: &str) -> Error {
    Error::new(ErrorCode::Io, format!("Kitbag has met a bug{place}"))
        .with_hint("please report it, with the command and what RUST_BACKTRACE=1 adds")
}

/// [`Context::adjust_hint`] for a hint that belongs to no error.
pub(crate) fn adjusted_hint(context: &Context, hint: &str) -> String {
    context.adjust_hint(usage("", hint)).hint().unwrap_or(hint).to_owned()
}

/// A wrong use of a command.
pub(crate) fn usage(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::new(ErrorCode::Usage, message).with_hint(hint)
}

/// Parses an argument, keeping the hint of Kitbag's own error, which clap would drop.
pub(crate) fn parsed<T: std::str::FromStr<Err = Error>>(text: &str) -> Result<T, Error> {
    text.parse()
}

/// Prints help, or a usage error in the shape of every other error.
pub(crate) fn of_usage(error: &clap::Error) -> ExitCode {
    if matches!(
        error.kind(),
        UsageKind::DisplayHelp
            | UsageKind::DisplayVersion
            | UsageKind::DisplayHelpOnMissingArgumentOrSubcommand
    ) {
        let _ = error.print();
        return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
    }
    if let Some(own) = std::error::Error::source(error).and_then(|source| source.downcast_ref::<Error>()) {
        return Failure::from(own.clone()).report();
    }
    let text = error.render().to_string();
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
    let suggested =
        [ContextKind::SuggestedSubcommand, ContextKind::SuggestedArg, ContextKind::SuggestedValue];
    let near = suggested.into_iter().find_map(|kind| error.get(kind)).map(ToString::to_string);
    let hint = match (near, error.get(ContextKind::Usage)) {
        (Some(near), _) => format!("did you mean `{}`?", near.rsplit(", ").next().unwrap_or_default()),
        (None, _) if error.kind() == UsageKind::InvalidSubcommand => {
            "see `--help` for the commands".to_owned()
        }
        (None, Some(line)) => {
            let line = line.to_string();
            format!(
                "use `{}`, or see `--help`",
                line.lines().next().unwrap_or_default().trim_start_matches("Usage: ")
            )
        }
        (None, None) => "see `--help`".to_owned(),
    };
    Failure::from(usage(cause, hint)).report()
}
