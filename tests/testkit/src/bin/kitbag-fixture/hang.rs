//! `hang`: stays alive and does nothing.

use std::time::Duration;

use crate::Result;

/// Longer than any test waits, yet a failed test leaves no process behind for good.
const LIFETIME: Duration = Duration::from_secs(600);

pub(crate) fn run() -> Result {
    std::thread::sleep(LIFETIME);
    Err("nobody ended this process".into())
}

/// Writes one pid a line. The file appears whole, so a test need only wait for it to exist.
pub(crate) fn write_pids(file: &str, pids: &[u32]) -> Result {
    let draft = format!("{file}.{}", std::process::id());
    std::fs::write(&draft, pids.iter().map(|pid| format!("{pid}\n")).collect::<String>())?;
    Ok(std::fs::rename(draft, file)?)
}
