//! The fixture's small behaviours, and the helpers that watch processes.

use std::process::{Command, Output};

use kitbag_testkit::{is_running, read_pids, wait_until};

pub(crate) fn fixture(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kitbag-fixture"));
    command.args(args);
    command
}

fn stdout(command: &mut Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

#[test]
fn it_reports_its_arguments_and_environment() {
    assert_eq!(stdout(&mut fixture(&["args", "a b", "", "--x"])), "[\"a b\",\"\",\"--x\"]\n");
    assert!(stdout(fixture(&["env"]).env("PACKED", "yes")).contains(r#""PACKED":"yes""#));
}

#[test]
fn it_exits_as_told() {
    let Output { status, stdout, stderr } = fixture(&["exit", "7", "out", "err"]).output().unwrap();
    assert_eq!((status.code(), &*stdout, &*stderr), (Some(7), &b"out"[..], &b"err"[..]));
}

#[test]
fn a_flood_has_exactly_the_size_asked_for() {
    assert_eq!(stdout(&mut fixture(&["flood", "200000", "abc"])), "abc".repeat(70_000)[..200_000]);
}

#[test]
fn a_zombie_is_not_running() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pid");
    let mut child = fixture(&["hang"]).arg(&file).spawn().unwrap();
    assert_eq!(read_pids(&file), [child.id()]);
    assert!(is_running(child.id()));
    child.kill().unwrap();
    wait_until("the child has ended, though nobody reaped it", || !is_running(child.id()));
    child.wait().unwrap();
}

#[cfg(unix)]
#[test]
fn the_grandchild_outlives_its_parent_and_sigterm() {
    let signal = |name: &str, pid: u32| {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap().success());
    };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pids");
    let status = fixture(&["tree"]).arg(&file).args(["--", "exit", "5"]).status().unwrap();
    let [parent, grandchild] = read_pids(&file)[..] else { panic!("expected two pids") };
    signal("TERM", grandchild);
    let survived = is_running(grandchild);
    signal("KILL", grandchild);
    assert_eq!((status.code(), is_running(parent), survived), (Some(5), false, true));
    wait_until("the grandchild has ended", || !is_running(grandchild));
}

#[test]
fn the_fixture_is_found_or_built() {
    assert_eq!(stdout(Command::new(kitbag_testkit::fixture()).args(["args", "x"])), "[\"x\"]\n");
}
