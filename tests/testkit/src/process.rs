//! Observes processes from outside.

use std::path::Path;

/// Whether the process exists and has not ended. A zombie has ended.
pub fn is_running(pid: u32) -> bool {
    state(pid).is_some_and(|state| !matches!(state, 'Z' | 'X'))
}

/// Waits for a pid file of the fixture's `hang` or `tree`, and returns its pids, parent first.
#[track_caller]
pub fn read_pids(file: &Path) -> Vec<u32> {
    crate::wait_until(&format!("{} exists", file.display()), || file.exists());
    let text = std::fs::read_to_string(file).expect("the pid file is readable");
    text.lines().map(|line| line.parse().expect("each line is a pid")).collect()
}

#[cfg(target_os = "linux")]
fn state(pid: u32) -> Option<char> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The state follows the program's name, which may itself hold parentheses.
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.chars().next()
}

#[cfg(all(unix, not(target_os = "linux")))]
fn state(pid: u32) -> Option<char> {
    let output = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", &pid.to_string()])
        .output()
        .expect("ps starts");
    String::from_utf8_lossy(&output.stdout).trim().chars().next()
}

#[cfg(windows)]
fn state(pid: u32) -> Option<char> {
    let output = std::process::Command::new("tasklist")
        .args(["/NH", "/FO", "CSV", "/FI", &format!("PID eq {pid}")])
        .output()
        .expect("tasklist starts");
    String::from_utf8_lossy(&output.stdout).contains(&format!("\"{pid}\"")).then_some('R')
}
