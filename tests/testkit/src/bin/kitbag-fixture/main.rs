//! A program that misbehaves on request, for tests of faults.
//!
#![doc = include_str!("usage.md")]
#![allow(clippy::disallowed_methods, reason = "`tree` must start a process that Kitbag knows nothing of")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "printing is this program's job")]

mod exit;
mod flood;
mod hang;
mod mcp;
mod reach;
mod report;
mod tree;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into()).collect();
    match run(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("kitbag-fixture: {error}");
            ExitCode::from(2)
        }
    }
}

fn run(args: &[&str]) -> Result {
    match args {
        ["args", rest @ ..] => report::args(rest),
        ["env"] => report::env(),
        ["cwd"] => report::cwd(),
        ["cat"] => report::stdin(),
        ["exit", code, texts @ ..] => exit::run(code.parse()?, texts),
        ["flood", bytes] => flood::run(bytes.parse()?, "x"),
        ["flood", bytes, text] => flood::run(bytes.parse()?, text),
        ["hang"] => hang::run(),
        ["hang", file] => hang::write_pids(file, &[std::process::id()]).and_then(|()| hang::run()),
        ["tree", file] => tree::start_grandchild(file).and_then(|()| hang::run()),
        ["tree", file, "--", rest @ ..] => tree::start_grandchild(file).and_then(|()| run(rest)),
        [tree::GRANDCHILD, file, parent] => tree::be_grandchild(file, parent.parse()?),
        ["reach", what @ ..] => reach::run(what),
        ["mcp", flags @ ..] => mcp::run(flags),
        _ => Err(format!("cannot understand {args:?}\n\n{}", include_str!("usage.md")).into()),
    }
}
