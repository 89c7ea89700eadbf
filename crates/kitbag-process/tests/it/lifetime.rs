//! How a tree ends while this process lives.

use kitbag_process::{Child, Pipes, Program};
use kitbag_testkit::{is_running, read_pids};
use tempfile::TempDir;

use crate::{fixture, wait_until_gone};

/// Starts a process tree. The caller has to keep the folder, since the fixture reads the pid file before it goes on.
fn start_tree(then: &[&str]) -> (Child, Pipes, Vec<u32>, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pids");
    let program = Program::new(&fixture(&["tree", file.to_str().unwrap(), "--"]));
    let (child, pipes) = program.with_args(then.iter().copied()).spawn().unwrap();
    (child, pipes, read_pids(&file), folder)
}

#[tokio::test]
async fn a_stop_lets_a_program_exit_at_the_end_of_input_and_kills_its_grandchild() {
    let (child, pipes, pids, _folder) = start_tree(&["cat"]);
    drop(pipes.stdin);
    assert!(child.stop().await.is_success());
    assert!(!pids.into_iter().any(is_running));
}

#[cfg(unix)]
#[tokio::test]
async fn a_stop_goes_on_to_sigterm_and_then_sigkill() {
    let (polite, _pipes, pids, _folder) = start_tree(&["hang"]);
    let script = "trap '' TERM; echo; exec sleep 600";
    let (deaf, mut pipes) = Program::new(&kitbag_core::Process::new("sh", ["-c", script])).spawn().unwrap();
    tokio::io::AsyncReadExt::read_u8(&mut pipes.stdout).await.unwrap();

    let (polite, deaf) = tokio::join!(polite.stop(), deaf.stop());
    assert_eq!((polite.signal(), deaf.signal()), (Some(15), Some(9)));
    assert!(!pids.into_iter().any(is_running));
}

#[tokio::test]
async fn dropping_a_child_kills_its_tree_without_help_from_the_runtime() {
    let (child, _pipes, pids, _folder) = start_tree(&["hang"]);
    drop(child);
    wait_until_gone(&pids);
}

#[tokio::test]
async fn a_programs_exit_ends_its_tree() {
    let (child, _pipes, pids, _folder) = start_tree(&["exit", "3", "", "last words"]);
    assert_eq!(child.wait().await.to_string(), "exited with status 3");
    assert_eq!(child.stderr(4096), "last words");
    wait_until_gone(&pids);
}

#[tokio::test]
async fn a_flood_on_stderr_without_a_newline_blocks_nothing_and_leaves_a_short_tail() {
    let flood = fixture(&["mcp", "--stderr-bytes", "262144", "--exit-at-start"]);
    let (child, _pipes) = Program::new(&flood).spawn().unwrap();
    assert_eq!(child.wait().await.code(), Some(3));
    let kept = child.stderr(4096);
    assert!(
        kept.len() > 4000 && kept.len() <= 4096 && kept.contains("e\n[cut: ") && kept.ends_with("eee"),
        "{kept}"
    );
}
