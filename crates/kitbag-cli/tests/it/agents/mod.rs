//! Claude Code, Codex, Gemini CLI and opencode themselves, on a scripted model.
//!
//! All four exit with 0 when calls fail, so the tests go by what the model was sent, by what the tools were sent,
//! and by the audit log.

mod model;
mod needs_agents_gitea_keychain;
mod needs_agents_keychain;
mod real;
mod tracker;

use std::process::Command;

use crate::support::Ran;

/// Runs `test` in a network namespace that has only loopback, by starting the calling test again inside one.
fn on_loopback_alone(test: impl FnOnce()) {
    const INSIDE: &str = "HAS_LOOPBACK_ALONE";
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut again = Command::new("unshare");
    again.args(["--net", "--map-root-user", "sh", "-c", r#"ip link set lo up && exec "$0" "$@""#]);
    again.arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    let Ran { status, stdout, stderr } = Ran::of(again, "");
    assert!(status == 0 && stdout.contains(" 1 passed"), "{stdout}{stderr}");
}
