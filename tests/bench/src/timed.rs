//! The time and peak memory of a command that runs to its end.
//!
//! A small process runs the command for us, because Linux starts a child's peak memory at its parent's.

use std::{
    ffi::OsStr,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

use crate::process::{isolated, this_program};

const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_micros(100);

#[derive(Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) status: Option<i32>,
    pub(crate) time: Duration,
    pub(crate) peak_bytes: u64,
    #[serde(skip)]
    pub(crate) stdout: String,
    #[serde(skip)]
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) fn of(program: impl AsRef<OsStr>, args: &[&str], home: &Path) -> Result<Self> {
        let mut command = isolated(this_program()?, home);
        let output = command.arg("timed").arg(program).args(args).stdin(Stdio::null()).output()?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(output.status.success(), "{:.400}", stderr.trim());
        let (stdout, figures) = stdout.trim_end().rsplit_once('\n').context("the figures are missing")?;
        Ok(Self { stdout: stdout.into(), stderr: stderr.into(), ..serde_json::from_str(figures)? })
    }

    pub(crate) fn succeeded(self) -> Result<Self> {
        match self.status {
            Some(0) => Ok(self),
            Some(status) => bail!("the command ended with status {status}: {:.400}", self.stderr.trim()),
            None => bail!("the command was ended by a signal"),
        }
    }

    pub(crate) fn printed(self, expected: &str) -> Result<Self> {
        let run = self.succeeded()?;
        ensure!(run.stdout.trim() == expected, "expected `{expected}`, got `{:.200}`", run.stdout);
        Ok(run)
    }
}

/// Runs the command, and prints its figures as a last line.
pub(crate) fn watch(program: &str, args: &[&str]) -> Result<()> {
    let began = Instant::now();
    let mut child =
        Command::new(program).args(args).spawn().with_context(|| format!("cannot start {program}"))?;
    let used = loop {
        if let Some(used) = child.try_wait4()? {
            break used;
        }
        if began.elapsed() > PATIENCE {
            child.kill()?;
            bail!("the command did not end within {PATIENCE:?}");
        }
        thread::sleep(POLL.max(began.elapsed() / 200));
    };
    let (status, time, peak_bytes) = (used.status.code(), began.elapsed(), used.rusage.maxrss);
    let run = Run { status, time, peak_bytes, stdout: String::new(), stderr: String::new() };
    println!("\n{}", serde_json::to_string(&run)?);
    Ok(())
}
