//! Starting and ending real processes.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod environment;
mod lifetime;
#[cfg(unix)]
mod lookup;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(unix)]
mod watchdog;

use kitbag_core::Process;
use kitbag_process::Program;
use kitbag_testkit::{is_running, wait_until};
use tokio::io::AsyncReadExt;

fn fixture(args: &[&str]) -> Process {
    Process::new(kitbag_testkit::fixture().to_str().unwrap(), args.iter().copied())
}

async fn stdout_of(program: Program) -> String {
    let (child, mut pipes) = program.spawn().unwrap();
    let mut text = String::new();
    pipes.stdout.read_to_string(&mut text).await.unwrap();
    assert!(child.wait().await.is_success(), "{}", child.stderr(4096));
    text
}

fn wait_until_gone(pids: &[u32]) {
    wait_until("the processes have ended", || !pids.iter().copied().any(is_running));
}
