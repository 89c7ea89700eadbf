//! Runs cargo-deny, and fetches it into `target/` if it is absent.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::programs::{self, ask, cargo, command, root};
use crate::report::Outcome;

const VERSION: &str = "0.19.0";

/// How cargo-deny says that it could not download the advisories.
const FETCH_FAILURE: &str = "failed to fetch advisory database";

pub(crate) fn offline_checks() -> Result<()> {
    programs::run(command(program()?).args(["--locked", "check", "licenses", "bans", "sources"]))
}

pub(crate) fn advisories() -> Outcome {
    try_advisories().unwrap_or_else(|error| Err(error).into())
}

fn try_advisories() -> Result<Outcome> {
    let output = command(program()?).args(["--locked", "check", "advisories"]).output();
    let output = output.context("cannot start cargo-deny")?;
    let diagnostics = String::from_utf8_lossy(&output.stderr);
    eprint!("{diagnostics}");
    print!("{}", String::from_utf8_lossy(&output.stdout));
    Ok(if output.status.success() {
        Outcome::Passed
    } else if diagnostics.contains(FETCH_FAILURE) {
        Outcome::Offline("cargo-deny could not fetch the advisory database, which needs the internet".into())
    } else {
        Outcome::Failed(format!("`cargo-deny check advisories` ended with {}", output.status))
    })
}

fn program() -> Result<PathBuf> {
    let prefix = root().join("target/tools/cargo-deny");
    let fetched = prefix.join("bin/cargo-deny");
    let works = |program: &PathBuf| ask(program, &["--version"]).is_some();
    if let Some(program) = [PathBuf::from("cargo-deny"), fetched.clone()].into_iter().find(works) {
        return Ok(program);
    }
    // conda-forge's build takes seconds to fetch; compiling takes minutes.
    if programs::has_micromamba()
        && let Err(error) = programs::conda_install(&format!("cargo-deny={VERSION}"), &prefix)
    {
        eprintln!("{error:#}; building cargo-deny instead");
    }
    if !works(&fetched) {
        programs::run(
            cargo("install --locked --debug cargo-deny --version").arg(VERSION).arg("--root").arg(prefix),
        )?;
    }
    Ok(fetched)
}
