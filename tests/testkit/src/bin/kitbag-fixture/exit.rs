//! `exit`: ends with a chosen status and output.

use std::io::{self, Write};

use crate::Result;

pub(crate) fn run(code: i32, texts: &[&str]) -> Result {
    print!("{}", texts.first().unwrap_or(&""));
    io::stdout().flush()?;
    eprint!("{}", texts.get(1).unwrap_or(&""));
    std::process::exit(code)
}
