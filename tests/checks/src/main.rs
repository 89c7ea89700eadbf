//! Measures the product on inputs that are not part of the repository. `cargo xtask` runs it.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "it reports to a terminal")]

mod apis;
#[cfg(feature = "search")]
mod search;

use std::{path::Path, process::ExitCode};

use anyhow::anyhow;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match args.as_slice() {
        [command, folder] if command == "apis" => apis::run(Path::new(folder)),
        #[cfg(feature = "search")]
        [command, folder, model, store] if command == "search" => {
            search::run(Path::new(folder), Path::new(model), Path::new(store))
        }
        _ => Err(anyhow!("usage: kitbag-checks apis FOLDER | search FOLDER MODEL STORE")),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
