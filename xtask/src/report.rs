//! What became of each check, and whether the whole run passes.

use std::fmt;

use anyhow::Result;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Outcome {
    Passed,
    Failed(String),
    /// Not run, because a program is missing. A CI pipeline must install it.
    Lacking(String),
    /// Not run, because the internet is out of reach, which is allowed even in a CI pipeline.
    Offline(String),
}

impl From<Result<()>> for Outcome {
    fn from(result: Result<()>) -> Self {
        match result {
            Ok(()) => Self::Passed,
            Err(error) => Self::Failed(format!("{error:#}")),
        }
    }
}

/// One line of the closing summary.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) outcome: Outcome,
}

pub(crate) struct Report {
    pub(crate) entries: Vec<Entry>,
    /// Whether this is a pipeline's run, `CI=true`.
    pub(crate) strict: bool,
}

impl Report {
    /// The names of the entries that make the run fail.
    pub(crate) fn failures(&self) -> Vec<&str> {
        let fails = |entry: &&Entry| match entry.outcome {
            Outcome::Passed | Outcome::Offline(_) => false,
            Outcome::Lacking(_) => self.strict,
            Outcome::Failed(_) => true,
        };
        self.entries.iter().filter(fails).map(|entry| entry.name.as_str()).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.entries.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
        for Entry { name, outcome } in &self.entries {
            write!(f, "{name:width$}  ")?;
            match outcome {
                Outcome::Passed => writeln!(f, "passed"),
                Outcome::Failed(why) => writeln!(f, "FAILED: {why}"),
                Outcome::Lacking(why) if self.strict => {
                    writeln!(f, "not run, which fails with CI=true: {why}")
                }
                Outcome::Lacking(why) | Outcome::Offline(why) => writeln!(f, "not run: {why}"),
            }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(strict: bool) -> Report {
        let entries = [
            ("fmt", Outcome::Passed),
            ("docs", Outcome::Failed("a broken link".into())),
            ("needs_node", Outcome::Lacking("no node".into())),
            ("advisories", Outcome::Offline("no internet".into())),
        ];
        Report { entries: entries.map(|(name, outcome)| Entry { name: name.into(), outcome }).into(), strict }
    }

    #[test]
    fn a_suite_that_was_not_run_fails_only_in_a_pipeline_and_being_offline_never_does() {
        assert_eq!(report(false).failures(), ["docs"]);
        assert_eq!(report(true).failures(), ["docs", "needs_node"]);
    }

    #[test]
    fn what_was_not_run_is_never_shown_as_passed() {
        assert_eq!(
            report(false).to_string(),
            "fmt         passed\n\
             docs        FAILED: a broken link\n\
             needs_node  not run: no node\n\
             advisories  not run: no internet\n"
        );
    }
}
