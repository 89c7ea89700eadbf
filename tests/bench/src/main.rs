//! The benchmark behind `cargo xtask bench`. The same program is its upstream server, its relay and its
//! stopwatch for commands.

#![allow(clippy::disallowed_methods, reason = "it measures the product from outside")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "it reports to a terminal")]

mod actions;
mod client;
mod field;
mod hold;
mod http;
mod load;
mod measures;
mod options;
mod process;
mod protocol;
mod relay;
mod report;
mod stage;
mod team;
mod timed;
mod upstream;
mod usage;

use std::{process::ExitCode, time::Instant};

use anyhow::{Result, ensure};

use crate::{options::Options, report::Report};

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let result = match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["upstream", settings] => upstream::serve(settings),
        ["relay-stdio", program, args @ ..] => relay::stdio(program, args),
        ["relay-tcp", from, to] => relay::tcp(from, to),
        ["timed", program, args @ ..] => timed::watch(program, args),
        [.., "--help" | "-h"] => {
            println!("{}", options::usage());
            Ok(())
        }
        args => Options::parse(args).and_then(|options| run(&options)),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    if let Some(load) = options.hold {
        return hold::run(options, load);
    }
    let mut report = Report::new(options);
    for measure in &options.measures {
        eprint!("{} ", measure.name);
        let began = Instant::now();
        report.add(measure.name, (measure.run)(options));
        eprintln!("took {:.1?}", began.elapsed());
    }
    if options.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print!("{report}");
    }
    ensure!(!report.has_failed(), "Kitbag could not be measured in every row; the report has the causes");
    Ok(())
}
