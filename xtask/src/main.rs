//! Housekeeping for the workspace: `cargo xtask ci`, `peers`, `apis`, `search` and `bench`.

#![allow(clippy::disallowed_methods, reason = "running the toolchain is this program's job")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "it reports to a terminal")]

mod checks;
mod ci;
mod deny;
mod layers;
mod needs;
mod peers;
mod programs;
mod report;
mod suites;

use std::process::ExitCode;

use anyhow::{Result, bail};

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match run(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[&str]) -> Result<()> {
    match args {
        [] | ["help"] | [.., "--help" | "-h"] => {
            println!("{}", usage());
            Ok(())
        }
        ["ci", steps @ ..] => ci::run(steps),
        ["peers"] => needs::provide_all(),
        ["apis", folder] => checks::apis(folder),
        ["search", folder] => checks::search(folder),
        ["bench", folder] => checks::bench(folder),
        _ => bail!("cannot understand `{}`\n\n{}", args.join(" "), usage()),
    }
}

fn usage() -> String {
    format!(
        "cargo xtask ci [STEP...]  run every check, or only those named\n\
         cargo xtask peers         install the real peers of the tests under target/peers\n\
         cargo xtask apis FOLDER   import each API document in the folder, and check every action\n\
         cargo xtask search FOLDER measure search on each set of tools and queries in the folder\n\
         cargo xtask bench FOLDER  measure the release binary as it imports each of them\n\n\
         steps: {}",
        ci::step_names()
    )
}
