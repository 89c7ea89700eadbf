//! `shell`.

use serde_json::json;

use crate::tool::Started;

#[tokio::test]
async fn a_command_runs_in_the_root_and_both_streams_arrive_in_order() {
    let files = Started::with(json!({ "shell": true })).await;
    files.put("f", "one\n");
    let command = "cat - f; echo two >&2; echo '{secret:X}'";
    assert_eq!(files.ok("shell", json!({ "command": command })).await, "one\ntwo\n{secret:X}\n");
    files.fails("shell", json!({ "command": "echo why; exit 3" }), "exited with status 3\nwhy").await;
    files.fails("shell", json!({ "command": "(" }), "yntax error").await;
}

#[tokio::test]
async fn long_output_keeps_its_start_and_its_end() {
    let files = Started::with(json!({ "shell": true, "maxOutputBytes": 2000 })).await;
    let text = files.ok("shell", json!({ "command": "seq 100000" })).await;
    assert!(text.starts_with("1\n2\n") && text.contains("[cut: ") && text.ends_with("\n100000\n"), "{text}");
    assert!(text.len() <= 2000);
}

#[cfg(target_os = "linux")]
mod sandboxed {
    use super::*;

    #[tokio::test]
    async fn a_sandbox_confines_the_shell_to_the_root() {
        let files = Started::with(json!({ "shell": true, "sandbox": {} })).await;
        ["../outside", "state/home/key", "d/f"].into_iter().for_each(|name| files.put(name, "a"));
        assert_eq!(files.ok("shell", json!({ "command": "echo b >>d/f; cat d/f" })).await, "ab\n");
        for command in ["cat ../outside", "cat state/home/key"] {
            files.fails("shell", json!({ "command": command }), "Permission denied").await;
        }

        let files = Started::with(json!({ "shell": true, "sandbox": {}, "readOnly": true })).await;
        files.put("d/f", "a");
        files.fails("shell", json!({ "command": "cat d/f && echo b >d/f" }), "Permission denied").await;
        assert_eq!(files.ok("shell", json!({ "command": "cat d/f" })).await, "a");
    }
}
