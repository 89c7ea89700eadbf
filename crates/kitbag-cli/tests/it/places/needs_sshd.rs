//! Programs on another machine, which is OpenSSH's own server on a loopback port.

use std::{fs, process::Stdio};

use kitbag_testkit::{TestSshd, read_pids, wait_until};
use serde_json::{Value, json};

use super::wait_until_gone;
use crate::support::{Agent, User, command_tool, fixture, service::Running, signal, text};

fn user_of(sshd: &TestSshd) -> User {
    let path = format!("{}:{}", sshd.programs().display(), std::env::var("PATH").unwrap());
    User::new().with_env("PATH", Some(&path))
}

fn remote(id: &str, args: &[&str]) -> Value {
    let mut tool = command_tool(id, args);
    tool["source"]["runOn"] = json!({ "ssh": TestSshd::HOST });
    tool
}

fn taking(mut tool: Value, schema: Value, target: Value) -> Value {
    tool["actions"][0]["inputSchema"] = json!({ "type": "object", "properties": { "it": schema } });
    tool["actions"][0]["target"] = target;
    tool
}

fn call(user: &User, action: &str, it: &Value) -> crate::support::Ran {
    user.feed(&["call", action, "--input", "-"], &json!({ "it": it }).to_string())
}

#[test]
#[ignore = "needs sshd"]
fn arguments_input_and_output_arrive_exactly_whatever_the_shell_and_its_greeting() {
    let odd = json!([
        "a b",
        "",
        "it's",
        "\"$HOME\" `id` $(id) \\",
        "line\nbreak\n",
        "*",
        "~",
        "!x; exit",
        "é\u{1f600}",
        "x".repeat(100_000)
    ]);
    for shell in ["/bin/sh", "/bin/bash", "/usr/bin/tcsh"] {
        let sshd = TestSshd::start(shell);
        let (user, strings) = (user_of(&sshd), json!({ "type": "array", "items": { "type": "string" } }));
        user.apply(&json!({ "tools": [
            taking(remote("args", &["args"]), strings, json!({ "args": ["{it}"] })),
            taking(remote("cat", &["cat"]), json!({ "type": "string" }), json!({ "stdin": "{it}" })),
            remote("fail", &["exit", "255", "said", "complained"]),
            command_tool("here", &["args", "local"]),
        ] }));
        assert!(
            serde_json::from_str::<Value>(&call(&user, "args.run", &odd).ok()).unwrap() == odd,
            "{shell}"
        );
        let long = "kitbag-running\n".repeat(40_000);
        let echoed = call(&user, "cat.run", &json!(long));
        assert!(echoed.stderr.is_empty() && echoed.ok() == long, "{shell}");
        let failed = user.run(&["--json", "call", "fail.run"]).stdout;
        assert!(failed.contains(r"exited with status 255\nstderr:\ncomplained\nstdout:\nsaid"), "{failed}");
        assert!(user.ok(&["call", "here.run"]).contains("local"));
        call(&user, "args.run", &json!(["a\0b"])).fails(2, "NUL");
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_server_gets_its_secret_on_no_command_line_and_only_on_the_host_that_it_was_given_for() {
    let sshd = TestSshd::start("/bin/sh");
    let (user, secret) =
        (user_of(&sshd).with_env("LANG", Some("here")), format!("it's-secret-{}", sshd.port()));
    let add = [
        "add",
        "s",
        "--ssh",
        TestSshd::HOST,
        "--shared",
        "--secret-env",
        "TOKEN",
        "--env",
        "A=$b c",
        "--cwd",
        "/usr",
        "--",
        &fixture(),
        "mcp",
    ];
    user.feed(&add, &secret).ok();
    let pid: u32 = user.ok(&["call", "s.pid"]).trim().parse().unwrap();
    assert_eq!(Agent::serve(&user, &[]).text("s_pid", &json!({})), pid.to_string());
    let variables = fs::read_to_string(format!("/proc/{pid}/environ")).unwrap();
    assert!(
        [&format!("TOKEN={secret}\0"), "A=$b c\0", "SSH_CONNECTION="].iter().all(|it| variables.contains(it))
            && !variables.contains("LANG=here")
    );
    assert_eq!(text(&fs::read_link(format!("/proc/{pid}/cwd")).unwrap()), "/usr");
    let lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read(it.path().join("cmdline")).ok());
    assert!(
        lines
            .map(|line| String::from_utf8_lossy(&line).into_owned())
            .all(|line| !line.contains(&secret[4..]))
    );
    assert!(!user.ok(&["call", "s.env", "name=TOKEN"]).contains(&secret));

    user.ok(&["set", "s", &format!("runOn.ssh={}", TestSshd::ALIAS), "--yes"]);
    wait_until_gone(&[pid]);
    assert_eq!(user.json(&["status"])["tools"][0]["status"], "disconnected");
}

#[test]
#[ignore = "needs sshd"]
fn the_remote_processes_end_with_the_connection_and_a_lost_one_is_uncertain() {
    let sshd = TestSshd::start("/bin/sh");
    let user = user_of(&sshd);
    let pids = user.path("pids");
    user.apply(&json!({ "tools": [remote("tree", &["tree", &text(&pids)]), remote("brief", &["tree", &text(&pids), "--", "args"])] }));
    let begin = || {
        let _ = fs::remove_file(&pids);
        let calling = Running::start(&user, &["--json", "call", "tree.run"]);
        wait_until("it runs", || fs::read_to_string(&pids).is_ok_and(|it| it.lines().count() == 2));
        (calling, read_pids(&pids))
    };
    // The user has an SSH master connection open, which ends when its stdin is closed.
    let mut master = user.program(sshd.programs().join("ssh"));
    master
        .args(["-M", "-T", TestSshd::HOST, "cat"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut master = master.spawn().unwrap();
    wait_until("the master is up", || sshd.programs().with_file_name("master").exists());
    let (killed, tree) = begin();
    drop(killed);
    wait_until_gone(&tree);

    let (cut_off, tree) = begin();
    let parent = |pid: u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    let is_sshd = |pid: &u32| fs::read_to_string(format!("/proc/{pid}/comm")).unwrap().starts_with("sshd");
    signal("KILL", std::iter::successors(Some(tree[0]), |pid| parent(*pid)).find(is_sshd).unwrap());
    let ran = cut_off.end();
    assert!(ran.status == 1 && format!("{ran:?}").contains("uncertain"), "{ran:?}");
    wait_until_gone(&tree);

    user.ok(&["call", "brief.run"]);
    wait_until_gone(&read_pids(&pids));
    assert!(master.wait().unwrap().success());
}

#[test]
#[ignore = "needs sshd"]
fn what_cannot_start_says_why_and_leaves_its_key_unused() {
    let sshd = TestSshd::start("/bin/sh");
    let user = user_of(&sshd);
    let with = |id, key: &str, value: Value| {
        let mut tool = remote(id, &["args"]);
        tool["source"][key] = value;
        tool
    };
    let late = user.path("late");
    user.apply(
        &json!({ "tools": [with("a", "command", json!("no-such-program")), with("b", "cwd", json!(late))] }),
    );
    user.run(&["call", "a.run"]).fails(1, "no-such-program was not found");
    user.run(&["call", "b.run", "--key", "k"]).fails(1, "could not be started");
    fs::create_dir(late).unwrap();
    user.ok(&["call", "b.run", "--key", "k"]);
    for (tool, words) in [
        (with("c", "runOn", json!({ "ssh": "-oProxyCommand=true" })), "not the name of a host"),
        (with("c", "runOn", json!("host")), "runOn"),
        (with("c", "sandbox", json!({})), "another machine"),
        (with("c", "args", json!(["{secret:T}"])), "every user"),
        (with("c", "env", json!({ "A-B": "c" })), "cannot be set"),
    ] {
        user.run(&["apply", &user.write("bad.json", json!({ "tools": [tool] }).to_string())]).fails(2, words);
    }
    sshd.forget_keys();
    user.run(&["call", "b.run"]).fails(1, "Permission denied");
}

#[test]
#[ignore = "needs sshd"]
fn a_path_stays_in_the_remote_folder() {
    let sshd = TestSshd::start("/bin/sh");
    let user = user_of(&sshd);
    let mut tool = taking(
        remote("r", &["args"]),
        json!({ "type": "string", "format": "path" }),
        json!({ "args": ["{it}"] }),
    );
    tool["source"]["cwd"] = json!(user.path("work"));
    user.apply(&json!({ "tools": [tool] }));
    let inside = user.write("docs/a.md", "");
    std::os::unix::fs::symlink("/etc", user.path("work/docs/out")).unwrap();
    for path in ["docs/a.md", "./new/b", ".", &inside] {
        call(&user, "r.run", &json!(path)).ok();
    }
    for path in ["../a", "/etc/passwd", "~/a", "docs/../../a"] {
        call(&user, "r.run", &json!(path)).fails(2, "outside");
    }
    call(&user, "r.run", &json!("docs/out/passwd")).fails(1, "docs/out is a link");
}
