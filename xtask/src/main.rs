//! Housekeeping for the workspace: `cargo xtask ci`, `dist`, `package`, `cross`, `api`, `peers`, `apis`, `search` and `bench`.

#![allow(clippy::disallowed_methods, reason = "running the toolchain is this program's job")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "it reports to a terminal")]

mod api;
mod bench;
mod checks;
mod ci;
mod cross;
mod deny;
mod dist;
mod layers;
mod members;
mod needs;
mod package;
mod peers;
mod programs;
mod report;
mod soak;
mod suites;
mod users;

use std::process::ExitCode;

use anyhow::{Result, bail};

fn main() -> ExitCode {
    if let Some(code) = api::stand_in_for_rustdoc() {
        return code;
    }
    let args: Vec<String> = std::env::args().skip(1).collect();
    exit_code(run(&args.iter().map(String::as_str).collect::<Vec<_>>()))
}

/// Prints the error, if there is one.
fn exit_code(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[&str]) -> Result<()> {
    match args {
        ["bench", options @ ..] => bench::run(options),
        [] | ["help"] | [.., "--help" | "-h"] => {
            println!("{}", usage());
            Ok(())
        }
        ["ci", steps @ ..] => ci::run(ci::STEPS, steps),
        ["package", steps @ ..] => ci::run(package::STEPS, steps),
        ["dist"] => dist::build().map(drop),
        ["cross", targets @ ..] => cross::run(targets),
        ["soak", options @ ..] => soak::run(options),
        ["api"] => api::write(),
        ["peers"] => needs::provide_all(),
        ["apis", folder] => checks::apis(folder),
        ["search", folder] => checks::search(folder),
        _ => bail!("cannot understand `{}`\n\n{}", args.join(" "), usage()),
    }
}

fn usage() -> String {
    format!(
        "cargo xtask ci [STEP...]  run every check, or only those named\n\
         cargo xtask dist          make this platform's archive and npm packages in target/dist\n\
         cargo xtask package       build and install what others get; it takes steps too\n\
         cargo xtask cross         type-check and lint the code for Windows and macOS\n\
         cargo xtask api           write the listings of the public API under tests/api\n\
         cargo xtask peers         install the real peers of the tests under target/peers\n\
         cargo xtask apis FOLDER   import each API document in the folder, and check every action\n\
         cargo xtask search FOLDER measure search on each set of tools and queries in the folder\n\
         cargo xtask soak          mixed calls and faults, for [--minutes N] [--seed S] [--store KIND] [--kitbag PATH]\n\
         cargo xtask bench         measure the release binary beside other gateways; see its --help\n\n\
         steps of ci: {}\n\
         steps of package: {}",
        ci::step_names(ci::STEPS),
        ci::step_names(package::STEPS)
    )
}
