//! `cargo xtask soak`: builds the soak and the programs that it uses, and runs it.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::programs::{self, cargo, command};
use crate::report::Outcome;

pub(crate) fn run(args: &[&str]) -> Result<()> {
    build_and_run("-p kitbag-soak -p kitbag-testkit -p kitbag-cli", args)
}

/// Twenty seconds, with the programs as the tests' build leaves them.
pub(crate) fn short() -> Outcome {
    if !cfg!(target_os = "linux") {
        return Outcome::Lacking("needs Linux".to_owned());
    }
    build_and_run("--workspace --bins --tests", &["--minutes", "0.33", "--seed", "1"]).into()
}

fn build_and_run(selection: &str, args: &[&str]) -> Result<()> {
    let build = format!("build --locked --message-format=json-render-diagnostics {selection}");
    let soak = programs::read(&mut cargo(&build))?
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == "kitbag-soak" && message["profile"]["test"] == false)
        .find_map(|message| message["executable"].as_str().map(str::to_owned))
        .context("cargo did not build kitbag-soak")?;
    programs::run(command(soak).args(args).current_dir(std::env::current_dir()?))
}
