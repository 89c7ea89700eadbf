//! Getting a person's yes before a command lifts a protection, loses something or trusts something.

use std::io::{self, IsTerminal};

use kitbag::{Error, ErrorCode, Result};

use crate::{output, prompt};

/// The flags of every command that may have to ask.
#[derive(clap::Args, Clone, Copy)]
pub(crate) struct Consent {
    /// Show what would change, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Agree without being asked
    #[arg(long, short)]
    pub(crate) yes: bool,
}

impl Consent {
    /// Whether [`Self::obtain`] would put its question to a person.
    pub(crate) fn asks(self) -> bool {
        !self.yes && io::stdin().is_terminal()
    }

    /// Returns once `--yes` or a person at a terminal has agreed. Text on a pipe is never an answer, since it may
    /// have been meant for something else. `refusal` says what was left undone.
    pub(crate) async fn obtain(self, question: &str, refusal: &str) -> Result<()> {
        if self.yes || (self.asks() && agrees(question).await) {
            return Ok(());
        }
        Err(Error::new(ErrorCode::NotApproved, refusal).with_hint(match self.asks() {
            true => "run it again, and answer `y`",
            false => "run it at a terminal, or add `--yes`",
        }))
    }
}

async fn agrees(question: &str) -> bool {
    output::note(format_args!("{question} [y/N]"));
    let answer = tokio::task::spawn_blocking(prompt::line).await;
    matches!(answer, Ok(Ok(Some(line))) if matches!(line.trim().to_lowercase().as_str(), "y" | "yes"))
}
