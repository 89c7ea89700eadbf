//! `cargo xtask ci`: every check, in order. A failed step does not stop the later ones.

use anyhow::{Result, bail, ensure};

use crate::programs::{self, cargo};
use crate::report::{Entry, Outcome, Report};
use crate::{api, deny, layers, soak, suites, users};

pub(crate) enum Step {
    /// Passes if cargo succeeds with these arguments.
    Cargo(&'static str),
    Check(fn() -> Outcome),
    /// Has one line of the summary for each suite that it finds.
    Suites(fn() -> Result<Vec<Entry>>),
}

pub(crate) const STEPS: &[(&str, Step)] = &[
    ("fmt", Step::Cargo("fmt --all --check")),
    ("layers", Step::Check(|| layers::check().into())),
    // `check` and `clippy` select the same targets, so their dependencies are checked once.
    ("check", Step::Cargo("check --locked --workspace --all-targets")),
    ("clippy", Step::Cargo("clippy --locked --workspace --all-targets -- -D warnings")),
    ("docs", Step::Check(|| docs().into())),
    ("api", Step::Check(|| api::check().into())),
    ("deny", Step::Check(|| deny::offline_checks().into())),
    ("advisories", Step::Check(deny::advisories)),
    ("test", Step::Check(|| suites::run_plain().into())),
    ("soak", Step::Check(soak::short)),
    // A build of the whole workspace gives every crate the binary's serde_json features.
    ("libraries", Step::Cargo("test --locked --no-fail-fast -p kitbag-core -p kitbag-import")),
    ("users", Step::Check(|| users::check().into())),
    ("needs", Step::Suites(suites::run_needing)),
];

pub(crate) fn step_names(steps: &[(&str, Step)]) -> String {
    steps.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

/// Runs the steps that are named, or all of them if none is.
pub(crate) fn run(steps: &[(&str, Step)], wanted: &[&str]) -> Result<()> {
    if let Some(unknown) = wanted.iter().find(|wanted| steps.iter().all(|(name, _)| name != *wanted)) {
        bail!("there is no step `{unknown}`; the steps are {}", step_names(steps));
    }
    let strict = std::env::var("CI").is_ok_and(|value| value == "true");
    let mut report = Report { entries: Vec::new(), strict };
    for (name, step) in steps.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name)) {
        println!("\n== {name}");
        let only = |outcome| vec![Entry { name: (*name).to_owned(), outcome }];
        report.entries.extend(match step {
            Step::Cargo(args) => only(programs::run(&mut cargo(args)).into()),
            Step::Check(check) => only(check()),
            Step::Suites(run) => run().unwrap_or_else(|error| only(Err(error).into())),
        });
    }
    print!("\n== summary\n{report}");
    let failures = report.failures();
    ensure!(failures.is_empty(), "did not pass: {}", failures.join(", "));
    Ok(())
}

fn docs() -> Result<()> {
    // Libraries only: the `kitbag` binary's pages would overwrite the `kitbag` crate's.
    programs::run(cargo("doc --locked --workspace --lib --no-deps").env("RUSTDOCFLAGS", "-D warnings"))
}
