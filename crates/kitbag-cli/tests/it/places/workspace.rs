//! Workspaces: each is a private folder for one session.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kitbag_testkit::{http::HttpServer, is_running, wait_until};
use serde_json::{Value, json};

use crate::{
    flows::{obedient_model, worker},
    support::{User, command_tool, fixture, text},
};

/// A user whose working folder is the files tool `box`, with a shell, and holds `outside.txt`.
fn user_with_box() -> (User, HttpServer) {
    let user = User::new();
    user.write("outside.txt", "private words");
    let source = json!({ "type": "files", "root": user.path("work"), "shell": true });
    user.apply(&json!({ "tools": [{ "id": "box", "source": source }] }));
    let model = obedient_model(&user);
    (user, model)
}

fn shell(command: &str) -> Value {
    json!(["box_shell", { "command": command }])
}

/// Runs a task in a new workspace, and returns the workspace's path and the tool results that the model received.
#[track_caller]
fn in_workspace(user: &User, flags: &[&str], calls: &Value) -> (PathBuf, String) {
    let session = user.json(&[&["run", "--workspace", &calls.to_string()], flags].concat());
    (session["workspace"].as_str().unwrap().into(), session["text"].as_str().unwrap().to_owned())
}

#[test]
fn file_tools_shells_programs_and_servers_reach_the_workspace_and_nothing_else() {
    let (user, _model) = user_with_box();
    let (outside, home) = (text(&user.path("work/outside.txt")), text(&user.path("home")));
    let (neighbour, _) = in_workspace(&user, &[], &json!([shell("echo private words > theirs.txt")]));
    let escapes = format!("cat {outside} {}/theirs.txt; ls {home}; echo x >> {outside}", neighbour.display());
    let server = format!("{{ {escapes}; pwd; }} > served.txt 2>&1; exec {} mcp", fixture());
    let source = json!({ "type": "mcp", "command": "sh", "args": ["-c", server], "sharing": "shared", "sandbox": { "read": [fixture()] } });
    let mut reader = command_tool("reader", &["reach", "read", &outside]);
    reader["source"]["cwd"] = json!(user.path("work"));
    user.apply(
        &json!({ "tools": [{ "id": "s", "source": source }, reader, command_tool("where", &["cwd"])] }),
    );

    let calls = json!([
        ["box_write", { "path": "a.txt", "content": "mine" }],
        ["box_read", { "path": outside }],
        shell(&format!("cat a.txt; mktemp; ln -s {outside} link; {escapes}")),
        ["box_read", { "path": "link" }],
        ["reader_run", {}],
        ["where_run", {}],
        ["s_echo", { "text": "served" }],
    ]);
    let (folder, heard) = in_workspace(&user, &[], &calls);
    let served = fs::read_to_string(folder.join("served.txt")).unwrap_or_default();
    assert!(
        ["mine", "/homes/box/tmp.", &text(&folder), "served"].iter().all(|it| heard.contains(it)),
        "{heard}"
    );
    for said in [&heard, &served] {
        assert!(
            !said.contains("private words")
                && !said.contains("state.redb")
                && said.contains("Permission denied"),
            "{said}"
        );
    }
    assert!(served.contains(&text(&folder)) && !user.path("work/a.txt").exists());
    assert_eq!(
        (fs::read_to_string(outside).unwrap(), user.json(&["status"])["brokers"].take()),
        ("private words".into(), json!([]))
    );
}

#[test]
fn a_workspace_lasts_across_resumes_and_workers_and_ends_with_its_session() {
    let (user, _model) = user_with_box();
    user.ok(&["loadout", "set", "asks", "box", "--confirm", "box.shell", "--scripts"]);
    let script = json!(["toolbox_run", { "code": "return await tools.box.shell({ command: 'echo 3 >> a.txt; cat a.txt' })" }]);
    let calls =
        json!([["box_write", { "path": "a.txt", "content": "1\n" }], shell("echo 2 >> a.txt"), script]);
    user.run(&["run", "--workspace", "--loadout", "asks", &calls.to_string()]).fails(3, "Its workspace is");
    let last = || user.json(&["session", "list"])["sessions"][0].take();
    let approve = || user.ok(&["approve", last()["waits"][0]["approval"].as_str().unwrap()]);
    let folder = PathBuf::from(last()["workspace"].as_str().unwrap());

    approve();
    fs::rename(&folder, user.path("away")).unwrap();
    user.run(&["session", "resume", "last"]).fails(1, "cannot be found");
    fs::rename(user.path("away"), &folder).unwrap();
    user.run(&["session", "resume", "last"]).fails(3, "waits");
    approve();
    let _worker = worker(&user);
    wait_until("the worker has ended it", || last()["state"] == "done");
    assert!(
        fs::read_to_string(folder.join("a.txt")).unwrap() == "1\n2\n3\n" && !user.path("work/a.txt").exists()
    );

    user.ok(&["session", "remove", "last"]);
    assert_eq!(fs::read_dir(user.path("home/workspaces")).unwrap().count(), 0);
}

#[test]
fn a_sub_agent_gets_a_workspace_for_each_task_if_it_asks_and_otherwise_shares_its_parents() {
    let (user, _model) = user_with_box();
    user.add_fixture("s", &[]);
    let agent = |id: &str, workspace: bool| json!({ "id": id, "source": { "type": "agent", "workspace": workspace } });
    user.apply(&json!({ "tools": [agent("apart", true), agent("helper", false)] }));
    let task = json!([shell("pwd; ls; touch made"), ["s_pid", {}]]).to_string();
    let mut client = crate::support::Agent::serve(&user, &[]);
    for _ in 0..2 {
        let said = client.text("apart_ask", &json!({ "task": task }));
        let [folder, pid] = said.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{said}") };
        assert!(
            folder.contains("workspaces") && !Path::new(folder).exists() && !is_running(pid.parse().unwrap())
        );
    }
    let (folder, _) = in_workspace(&user, &[], &json!([["helper_ask", { "task": task }]]));
    assert!(folder.join("made").exists() && !user.path("work/made").exists());
    user.run(&["set", "apart", "workspace=false"]).fails(3, "sandbox");
}

#[test]
fn a_tool_with_secrets_keeps_the_folder_that_those_were_given_for() {
    let (user, _model) = user_with_box();
    let mut tool = command_tool("where", &["cwd"]);
    tool["source"] = json!({ "type": "cli", "command": fixture(), "args": ["cwd"], "cwd": "/usr", "secretEnv": ["T"], "secretFrom": { "T": "XDG_RUNTIME_DIR" } });
    user.apply(&json!({ "tools": [tool] }));
    assert_eq!(in_workspace(&user, &[], &json!([["where_run", {}]])).1.trim(), "/usr");
}
