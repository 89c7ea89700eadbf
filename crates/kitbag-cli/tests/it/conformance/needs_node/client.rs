//! Kitbag as the client of the suite's servers and issuers.

use kitbag_testkit::peers;

use super::{Era, checks, misses, script, suite};
use crate::support::{KITBAG, Ran, User};

/// Runs one scenario in a home of its own, and returns a description of any failure.
fn fault(era: Era, scenario: &str) -> Option<String> {
    let user = User::new();
    let driver = format!("\"{}\" \"{}\"", peers::node().display(), script("client.mjs").display());
    let mut command = suite(&user, "client");
    command.env("KITBAG", KITBAG).args(["--command", &driver, "--scenario", scenario]);
    command.args(["--spec-version", era.revision(), "--force", "--timeout", "120000"]);
    let ran = Ran::of(command, "");

    let misses = misses(&checks(&user, scenario));
    let was_cut_short = ran.stderr.contains("CLIENT EXITED") || ran.stderr.contains("CLIENT TIMED OUT");
    let log = ran.stderr.split("\nChecks:").next().unwrap();
    (was_cut_short || !misses.is_empty()).then(|| format!("{scenario}: {misses:#?}\n{log}"))
}

fn passes_all(era: Era, count: usize) {
    let required = era.required("client");
    assert_eq!(required.len(), count);
    let faults: Vec<_> = required.iter().filter_map(|scenario| fault(era, scenario)).collect();
    assert!(faults.is_empty(), "{} of {count} failed\n{}", faults.len(), faults.join("\n"));
}

#[test]
#[ignore = "needs node"]
fn the_client_passes_every_legacy_scenario() {
    passes_all(Era::Legacy, 18);
}

#[test]
#[ignore = "needs node"]
fn the_client_passes_every_modern_scenario() {
    passes_all(Era::Modern, 32);
}
