//! `mcp`: a line-based MCP server, written without an SDK so that it can break the rules.

mod listing;
mod options;
mod server;
mod tools;
mod wire;

use std::fs::File;
use std::io::{self, BufRead, Write};
use std::sync::Arc;

use self::options::Options;
use self::server::Server;
use self::wire::Object;
use crate::Result;

/// The exit status of `--exit-at-start` and of the tool `die`.
const CRASH: i32 = 3;

pub(crate) fn run(flags: &[&str]) -> Result {
    let options = Options::parse(flags)?;
    let mut journal: Box<dyn Write> = match &options.journal {
        Some(path) => Box::new(File::options().create(true).append(true).open(path)?),
        None => Box::new(io::sink()),
    };
    // One write an entry, so that servers which share a journal do not interleave.
    let mut record = |entry: &str| journal.write_all(format!("{entry}\n").as_bytes());
    record(&format!("start {}", std::process::id()))?;

    io::stderr().write_all(&vec![b'e'; options.stderr_bytes])?;
    if options.banner {
        io::stdout().write_all(wire::BANNER)?;
    }
    if options.exit_at_start {
        std::process::exit(CRASH);
    }

    let never_answer = options.never_answer;
    let server = Arc::new(Server::new(options));
    for line in io::stdin().lock().lines() {
        let line = line?;
        record(&line)?;
        if !never_answer {
            server.receive(&Object::parse(&line));
        }
    }
    Ok(())
}
