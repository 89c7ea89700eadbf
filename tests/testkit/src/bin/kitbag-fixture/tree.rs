//! `tree`: leaves a grandchild that only a kill of the whole process tree ends.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{Result, hang};

/// The subcommand that the grandchild runs.
pub(crate) const GRANDCHILD: &str = "tree-grandchild";

/// Returns once the grandchild is deaf to signals and both pids are in `file`.
pub(crate) fn start_grandchild(file: &str) -> Result {
    let pid = std::process::id().to_string();
    let mut grandchild = deaf_self()?.args([GRANDCHILD, file, &pid]).stdin(Stdio::null()).spawn()?;
    // The file may be left from an earlier start.
    while !std::fs::read_to_string(file).is_ok_and(|pids| pids.lines().next() == Some(&pid)) {
        if let Some(status) = grandchild.try_wait()? {
            return Err(format!("the grandchild ended early: {status}").into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

pub(crate) fn be_grandchild(file: &str, parent: u32) -> Result {
    hang::write_pids(file, &[parent, std::process::id()])?;
    hang::run()
}

fn deaf_self() -> Result<Command> {
    let program = std::env::current_exe()?;
    if cfg!(windows) {
        return Ok(Command::new(program));
    }
    // An ignored signal stays ignored across `exec`, which spares us unsafe code.
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"trap '' TERM INT HUP; exec "$0" "$@""#]).arg(program);
    Ok(shell)
}
