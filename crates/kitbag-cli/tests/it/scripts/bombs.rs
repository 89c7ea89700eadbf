//! Scripts that pass a limit or look for a way out. Each fails with an error that names the cause, and the server goes on.

use kitbag_testkit::http::HttpServer;
use serde_json::{Value, json};

use super::{Till, value};
use crate::support::{
    Agent, User,
    service::{add_notes, mcp_reply},
};

/// Runs all the scripts on one server, and checks that each one's error contains the words that it is paired with.
fn assert_fail(limits: &[(&str, &str)], scripts: &[(&str, &str)]) -> Till {
    let limit =
        |user: User, (name, most): &(&str, &str)| user.with_env(&format!("KITBAG_MAX_{name}"), Some(most));
    let user = limits.iter().fold(User::new(), limit);
    let (till, mut agent) = (Till::open(&user), Agent::serve(&user, &["--loadout", "free"]));
    let mut run = |code: &str| agent.call("toolbox_run", &json!({ "code": code }))["result"].take();
    for (code, words) in scripts {
        let result = run(code);
        let (error, state) = (&result["structuredContent"]["error"], &result["structuredContent"]["state"]);
        assert!(
            result["isError"] == true && state == "failed" && error.to_string().contains(words),
            "{code}: {result}"
        );
    }
    assert_eq!(run("return 6 * 7")["structuredContent"]["value"], 42);
    till
}

#[test]
fn computing_without_end_fails_by_the_limit_on_time() {
    let scripts = [
        "for (;;);",
        "for (;;) try { for (;;); } catch { }",
        "for (;;) await 0",
        "/(a+)+$/.test('a'.repeat(60) + 'b')",
        // The engine's interrupt reaches neither of these, so their processes are killed.
        "'a'.repeat(8e6).indexOf('a'.repeat(4e6) + 'b')",
        "const all = Float64Array.from({ length: 1e3 }, Math.random); for (;;) new Float64Array(4e6).sort()",
        "throw { get stack() { for (;;); } }",
    ];
    assert_fail(&[("SCRIPT_MS", "200")], &scripts.map(|code| (code, "KITBAG_MAX_SCRIPT_MS")));
}

#[test]
fn filling_memory_fails_by_the_limit_on_memory() {
    let scripts = [
        "for (const all = []; ; ) all.push({ all })",
        "for (let text = 'a'; ; ) text = (text + text).toUpperCase()",
        "new ArrayBuffer(1e9)",
        "try { new Array(2e7).fill(1) } catch { } await tools.till.refund({ order: 1 })",
        "const grow = () => Promise.resolve().then(() => Promise.all([grow(), grow()])); await grow()",
    ];
    let scripts = scripts.map(|code| (code, "KITBAG_MAX_SCRIPT_MEMORY_BYTES"));
    assert!(assert_fail(&[("SCRIPT_MEMORY_BYTES", "8000000")], &scripts).refunds().is_empty());
}

#[test]
fn too_many_calls_or_bytes_fail_by_their_limits_before_more_is_sent() {
    let till = assert_fail(
        &[("SCRIPT_CALLS", "5"), ("SCRIPT_JOURNAL_BYTES", "20000"), ("MESSAGE_BYTES", "1000000")],
        &[
            ("for (;;) tools.till.refund({ order: 1 })", "KITBAG_MAX_SCRIPT_CALLS"),
            ("for (;;) await tools.till.orders({ count: 1 }).catch(() => {})", "KITBAG_MAX_SCRIPT_CALLS"),
            ("await tools.till.orders({ count: 1000 })", "KITBAG_MAX_SCRIPT_JOURNAL_BYTES"),
            ("await tools.till.refund({ by: 'a'.repeat(30000) })", "KITBAG_MAX_SCRIPT_JOURNAL_BYTES"),
            ("return 'a'.repeat(2e6)", "KITBAG_MAX_MESSAGE_BYTES"),
        ],
    );
    assert!(till.refunds().is_empty());
}

#[test]
fn any_other_way_to_go_wrong_is_the_scripts_own_error() {
    let deep = format!("return {}", "[".repeat(200_000));
    assert_fail(
        &[],
        &[
            ("const again = () => 1 + again(); again()", "stack"),
            (&deep, "script_error"),
            ("let nest = []; for (let n = 0; n < 2e5; n++) nest = [nest]; return nest", "stack"),
            ("const ring = {}; ring.ring = ring; return ring", "circular"),
            ("throw null", "null"),
            ("throw new Proxy({}, { get() { throw 1 } })", "cannot be shown"),
            ("await new Promise(() => {})", "nothing can settle"),
            ("}); tools.till.refund({ order: 1 }); (function () {", "braces"),
        ],
    );
}

#[test]
fn a_flood_of_logs_is_cut() {
    let answer = super::answer(&User::new(), "for (let n = 0; n < 1e5; n++) console.log('line', n)", &[]);
    let logs = answer["logs"].as_array().unwrap();
    assert!(answer.to_string().len() < 70_000 && logs.last().unwrap().as_str().unwrap().contains("left out"));
}

#[test]
fn a_script_has_no_way_to_a_file_the_network_or_a_variable() {
    let names = "fetch XMLHttpRequest WebSocket require process std os bjson Deno Bun Worker scriptArgs print load host";
    let code = "const global = new Function('return this')();
                const modules = await Promise.allSettled(['os', 'qjs:os', 'qjs:std', './applied.json'].map(it => import(it)));
                return [...input.names.split(' ').filter(name => name in global), ...modules.filter(it => it.value)]";
    assert_eq!(value(&User::new(), code, &[&format!("names={names}")]), json!([]));
}

/// The worker process is confined, so that even a script that breaks out of the engine reaches nothing.
#[cfg(target_os = "linux")]
#[test]
fn the_worker_has_only_its_pipes_and_ends_with_its_parent() {
    use std::{fs, process::Stdio};

    let (user, till) = super::user_with_till();
    till.answer_only(0);
    let mut command =
        user.command(&["script", "run", &user.write("a.js", "await tools.till.refund({ order: 1 })")]);
    let mut parent = command.stdin(Stdio::null()).spawn().unwrap();
    till.wait_for(1);
    let read = |pid: &str, file: &str| {
        String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into_owned()
    };
    let names_in = |folder: String| {
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap())
    };
    let is_worker = |pid: &String| {
        read(pid, "cmdline").contains("--kitbag-script-worker")
            && read(pid, "status").contains(&format!("PPid:\t{}\n", parent.id()))
    };
    let worker = names_in("/proc".to_owned()).find(is_worker).unwrap();

    assert!(!read(&worker, "environ").contains("KITBAG") && !read(&worker, "environ").contains("HOME"));
    assert_eq!(names_in(format!("/proc/{worker}/fd")).collect::<Vec<_>>(), ["0", "1", "2"]);
    let is_filtered =
        |thread: String| read(&worker, &format!("task/{thread}/status")).contains("Seccomp:\t2");
    assert!(names_in(format!("/proc/{worker}/task")).all(is_filtered));

    parent.kill().unwrap();
    parent.wait().unwrap();
    kitbag_testkit::wait_until("the worker has ended", || read(&worker, "cmdline").is_empty());
}

#[test]
fn a_secret_that_a_tool_gives_back_does_not_reach_the_script() {
    let (user, server) = (User::new(), HttpServer::start(mcp_reply));
    add_notes(&user, &server, "hunter2hunter2");
    // The script reverses what it got, so that redacting its return value could not hide a leak.
    let code = "const got = [await tools.notes.echo(), await tools.notes.fail().catch(String), await tools.describe('notes.echo')];
                return [...JSON.stringify(got)].reverse().join('')";
    let Value::String(backwards) = value(&user, code, &[]) else { panic!() };
    let seen: String = backwards.chars().rev().collect();
    assert!(seen.to_lowercase().contains("x-key") && !seen.contains("hunter2"), "{seen}");
}
