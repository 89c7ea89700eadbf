//! Asks for confirmation before a command removes a protection, loses data or trusts something.

use std::io::{self, IsTerminal};

use kitbag::{Error, ErrorCode, Result};

use crate::{output, prompt};

/// The flags of every command that may have to ask.
#[derive(clap::Args, Clone, Copy)]
pub(crate) struct Consent {
    /// Show what would change, without changing anything
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Do not ask for confirmation
    #[arg(long, short)]
    pub(crate) yes: bool,
}

impl Consent {
    /// Whether [`Self::obtain`] would put its question to a person.
    fn asks(self) -> bool {
        !self.yes && io::stdin().is_terminal()
    }

    /// Succeeds if `--yes` was given or a person at a terminal agrees. Piped input never counts as an answer, since it may have
    /// been meant for something else. Otherwise fails with the message `refusal`.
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
    prompt::next_line().await.is_some_and(|line| matches!(line.trim().to_lowercase().as_str(), "y" | "yes"))
}
