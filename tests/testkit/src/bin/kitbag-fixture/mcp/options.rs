//! The flags of `mcp`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::Result;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Era {
    #[default]
    Legacy,
    SilentLegacy,
    Modern,
}

#[derive(Default)]
pub(super) struct Options {
    pub(super) era: Era,
    pub(super) tools: Option<PathBuf>,
    pub(super) page_size: Option<NonZeroUsize>,
    pub(super) stuck_cursor: bool,
    pub(super) banner: bool,
    pub(super) stderr_bytes: usize,
    pub(super) never_answer: bool,
    pub(super) exit_at_start: bool,
    pub(super) journal: Option<PathBuf>,
}

impl Options {
    pub(super) fn parse(flags: &[&str]) -> Result<Self> {
        let mut options = Self::default();
        let mut flags = flags.iter().copied();
        while let Some(flag) = flags.next() {
            let mut value = || flags.next().ok_or_else(|| format!("{flag} needs a value"));
            match flag {
                "--era" => {
                    options.era = match value()? {
                        "legacy" => Era::Legacy,
                        "silent-legacy" => Era::SilentLegacy,
                        "modern" => Era::Modern,
                        other => return Err(format!("unknown era {other}").into()),
                    }
                }
                "--tools" => options.tools = Some(value()?.into()),
                "--page-size" => options.page_size = Some(value()?.parse()?),
                "--stuck-cursor" => options.stuck_cursor = true,
                "--banner" => options.banner = true,
                "--stderr-bytes" => options.stderr_bytes = value()?.parse()?,
                "--never-answer" => options.never_answer = true,
                "--exit-at-start" => options.exit_at_start = true,
                "--journal" => options.journal = Some(value()?.into()),
                _ => return Err(format!("unknown flag {flag}").into()),
            }
        }
        Ok(options)
    }
}
