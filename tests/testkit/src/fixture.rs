//! Finds the `kitbag-fixture` binary, and builds it if nobody has.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

/// The absolute path of `kitbag-fixture`, a native program that misbehaves on request.
///
/// It is the program that `KITBAG_FIXTURE` names. Without that variable, cargo builds it once per
/// test process.
///
#[doc = include_str!("bin/kitbag-fixture/usage.md")]
pub fn fixture() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| std::env::var_os("KITBAG_FIXTURE").map_or_else(build, PathBuf::from))
}

fn build() -> PathBuf {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--package", "kitbag-testkit", "--bin", "kitbag-fixture"])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(crate::workspace_root())
        .output()
        .expect("cargo starts");
    assert!(
        output.status.success(),
        "cannot build the fixture:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the program that it built")
}
