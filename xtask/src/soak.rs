//! `cargo xtask soak`: builds the soak and the programs that it uses, and runs it.

use anyhow::Result;

use crate::programs::{self, cargo, command};
use crate::report::Outcome;

pub(crate) fn run(args: &[&str]) -> Result<()> {
    build_and_run("-p kitbag-soak -p kitbag-testkit -p kitbag-cli", args)
}

/// Runs the soak for twenty seconds, with the programs that the tests' build has already made.
pub(crate) fn short() -> Outcome {
    if !cfg!(target_os = "linux") {
        return Outcome::Lacking("needs Linux".to_owned());
    }
    build_and_run("--workspace --bins --tests", &["--minutes", "0.33", "--seed", "1"]).into()
}

fn build_and_run(selection: &str, args: &[&str]) -> Result<()> {
    let build = format!("build --locked --message-format=json-render-diagnostics {selection}");
    let soak = programs::built_program(&mut cargo(&build), "kitbag-soak")?;
    programs::run(command(soak).args(args).current_dir(std::env::current_dir()?))
}
