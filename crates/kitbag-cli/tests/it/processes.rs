//! Tool processes end with Kitbag, and are found from a bare environment.

use std::os::unix::fs::{PermissionsExt, symlink};

use kitbag_testkit::{is_running, read_pids, wait_until};
use serde_json::json;

use crate::support::{Agent, Ran, User, command_tool, fixture, text};

/// Serves a server whose grandchild ignores end of input and SIGTERM, and gives the pids of both.
fn serving_a_tree(idle_timeout_ms: Option<u64>) -> (User, Agent, Vec<u32>) {
    let user = User::new();
    let pids = user.path("pids");
    let mut source =
        json!({ "type": "mcp", "command": fixture(), "args": ["tree", text(&pids), "--", "mcp"] });
    source["idleTimeoutMs"] = json!(idle_timeout_ms);
    user.apply(&json!({ "tools": [{ "id": "tree", "source": source }] }));
    all_end(&read_pids(&pids));
    std::fs::remove_file(&pids).unwrap();

    let mut agent = Agent::serve(&user, &[]);
    agent.text("tree_pid", &json!({}));
    let pids = read_pids(&pids);
    assert!(idle_timeout_ms.is_some() || pids.iter().all(|&pid| is_running(pid)));
    (user, agent, pids)
}

#[track_caller]
fn all_end(pids: &[u32]) {
    assert_eq!(pids.len(), 2);
    wait_until("the whole tree has ended", || !pids.iter().any(|&pid| is_running(pid)));
}

#[test]
fn the_tree_ends_when_the_client_leaves() {
    let (_user, agent, pids) = serving_a_tree(None);
    assert!(agent.server.finish());
    all_end(&pids);
}

#[test]
fn the_tree_ends_when_kitbag_is_killed() {
    let (_user, mut agent, pids) = serving_a_tree(None);
    agent.server.child.kill().unwrap();
    all_end(&pids);
}

#[test]
fn the_tree_ends_when_another_process_disconnects_the_tool() {
    let (user, _agent, pids) = serving_a_tree(None);
    user.ok(&["disconnect", "tree"]);
    all_end(&pids);
}

#[test]
fn the_tree_ends_when_it_is_idle_and_the_next_call_starts_another() {
    let (_user, mut agent, pids) = serving_a_tree(Some(200));
    all_end(&pids);
    assert_ne!(agent.text("tree_pid", &json!({})), pids[0].to_string());
}

#[test]
fn a_commands_tree_ends_when_its_call_is_cancelled_or_times_out() {
    let user = User::new();
    let [cancelled, mut late] =
        ["cancelled", "late"].map(|id| command_tool(id, &["tree", &text(&user.path(id))]));
    late["source"]["timeoutMs"] = json!(1500);
    user.apply(&json!({ "tools": [cancelled, late] }));

    let mut agent = Agent::serve(&user, &[]);
    let id = agent.begin("tools/call", &json!({ "name": "cancelled_run" }));
    let pids = read_pids(&user.path("cancelled"));
    agent.server.send(
        &json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }),
    );
    all_end(&pids);

    user.run(&["call", "late.run"]).fails(1, "timeoutMs");
    all_end(&read_pids(&user.path("late")));
}

#[test]
fn a_script_and_its_interpreter_are_found_under_a_desktop_apps_path() {
    let user = User::new();
    let script = user.write("bin/my-server", "#!/usr/bin/env my-shell\nexec my-fixture mcp\n");
    std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
    symlink("/bin/sh", user.path("work/bin/my-shell")).unwrap();
    symlink(fixture(), user.path("work/bin/my-fixture")).unwrap();
    let under = |path: &str, args: &[&str]| {
        let mut command = user.command(args);
        command.env("PATH", path);
        Ran::of(command, "").ok()
    };

    under(&format!("{}:/usr/bin:/bin", text(&user.path("work/bin"))), &["add", "mine", "--", "my-server"]);

    assert_eq!(under("/usr/bin:/bin", &["call", "mine.echo", "text=found"]), "found\n");
    assert!(!user.ok(&["export"]).contains("work/bin"));
}
