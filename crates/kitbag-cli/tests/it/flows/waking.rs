//! Timers, questions, and the worker that takes a run up when it is due.

use std::{fs, process::Stdio};

use kitbag_testkit::wait_until;
use serde_json::json;

use super::{obedient_model, run_when, value_when_done, worker};
use crate::{
    scripts::{Till, pending, run, saved::save, user_with_till, value},
    support::{Agent, Ran, User, command_tool, service::*, strings, terminal::Terminal},
};

const NAP: &str = "await tools.till.refund({ order: 1 }); const before = Date.now(); await sleep(1500);
                   await tools.till.refund({ order: 2 }); return Date.now() - before >= 1500";

#[test]
fn a_sleeping_run_says_that_no_worker_runs_and_one_that_starts_later_ends_it() {
    let (user, till) = user_with_till();
    let waiting = run(&user, NAP, &[]).fails(3, "the end of a sleep");
    assert!(
        waiting.stderr.contains("no worker is running")
            && user.run(&["status"]).stderr.contains("no worker is running")
    );
    assert_eq!(till.refunded(), [1]);

    let _worker = worker(&user);
    assert_eq!((value_when_done(&user), till.refunded()), (json!(true), vec![1, 2]));
    assert!(!run(&user, "await sleep(1e9)", &[]).fails(3, "A worker takes").stderr.contains("no worker"));
    user.run(&["script", "resume", "last"]).fails(3, "the end of a sleep");
}

#[test]
fn a_short_sleep_and_a_timeout_that_loses_its_race_leave_nothing_waiting() {
    let (user, _till) = user_with_till();
    let code = "await new Promise(resolve => setTimeout(resolve, 20));
                return await Promise.race([sleep(1e9), ask('Well?'), tools.till.orders({ count: 0 })])";
    assert_eq!(value(&user, code, &[]), json!({ "result": [] }));
    assert_eq!(user.run(&["status"]).stderr, "");
    for wrong in ["sleep('1s')", "sleep(NaN)", "sleep(1e12)", "ask()"] {
        run(&user, &format!("await {wrong}"), &[]).fails(1, "takes a");
    }
}

#[test]
fn a_question_that_nobody_answers_can_lose_a_race_with_a_timer() {
    let user = User::new();
    let _worker = worker(&user);
    run(&user, "return await Promise.race([ask('Go?'), sleep(1200).then(() => 'too late')])", &[])
        .fails(3, "Go?");
    assert_eq!(value_when_done(&user), "too late");
    user.run(&["script", "resume", "last", "--answer", "yes"]).fails(2, "does not wait for an answer");
}

#[test]
fn each_question_gets_its_own_answer_and_neither_is_stored_in_the_clear() {
    let user = User::new();
    run(&user, "return await Promise.all([ask('Which colour?'), ask('Which size?')])", &[])
        .fails(3, "Which size?");
    let ids = strings(&user.json(&["script", "show", "last"])["waits"], "id");
    user.run(&["script", "resume", "last", "--question", &ids[1], "--answer", "extra large"])
        .fails(3, "Which colour?");
    for words in ["Which colour", "extra large"] {
        assert_in_no_file(&user.path("home"), words);
    }
    user.run(&["script", "resume", "last", "--answer", " "]).fails(2, "empty");
    assert_eq!(
        user.json(&["script", "resume", "last", "--answer", "red"])["value"],
        json!(["red", "extra large"])
    );
}

#[test]
fn a_person_at_a_terminal_or_behind_a_form_is_asked_in_place() {
    let (user, _till) = user_with_till();
    let code = "return `[${await ask('Which colour?')}]`";
    let mut terminal = Terminal::start(&user, &["script", "run", &user.write("a.js", code)]);
    assert!(terminal.wait_for("Answer:").contains("Which colour?"));
    terminal.press("red\n");
    let (status, shown) = terminal.finish();
    assert!(status == 0 && shown.contains("[red]"), "{shown}");

    let mut agent = Agent::on(user.command(&["serve", "--loadout", "free"]), &json!({ "elicitation": {} }));
    let call = agent.begin("tools/call", &json!({ "name": "toolbox_run", "arguments": { "code": code } }));
    let form = agent.wait_for(|message| message["method"] == "elicitation/create");
    let filled = json!({ "action": "accept", "content": { "answer": "blue" } });
    agent.reply(&form, &filled);
    assert_eq!(agent.answer(call)["result"]["structuredContent"]["value"], "[blue]");
}

#[test]
fn a_decision_wakes_a_run_and_a_session() {
    let (user, till) = user_with_till();
    let (_worker, _model) = (worker(&user), obedient_model(&user));
    run(&user, "await tools.till.refund({ order: 1 }); return 1", &["--loadout", "careful"])
        .fails(3, "approval");
    user.ok(&["approve", &pending(&user)]);
    assert_eq!(value_when_done(&user), 1);

    let task = json!([["till_refund", { "order": 2 }], ["till_refund", { "order": 3 }]]).to_string();
    user.run(&["run", &task, "--loadout", "careful"]).fails(3, "approval");
    user.ok(&["approve", &pending(&user), "--deny"]);
    wait_until("the next call waits", || user.ok(&["approve"]).contains(r#""order": 3"#));
    user.ok(&["approve", &pending(&user)]);
    wait_until("the session is done", || {
        user.json(&["session", "show", "last"])["session"]["state"] == "done"
    });
    assert_eq!(till.refunded(), [1, 3]);
}

#[test]
fn a_session_waits_with_the_flow_that_it_has_called() {
    let (user, till) = user_with_till();
    let _model = obedient_model(&user);
    save(
        &user,
        "write",
        &[(
            "slow",
            "const order = Number(await ask('Which?')); await sleep(1100); await tools.till.refund({ order }); return 'sent'",
        )],
    );
    user.run(&["run", r#"[["flows_slow", {}]]"#]).fails(3, "Which?");
    user.run(&["script", "resume", "last"]).fails(2, "kitbag session resume");
    user.run(&["session", "resume", "last", "--answer", "5"]).fails(3, "sleeps until");
    let _worker = worker(&user);
    wait_until("the session is done", || {
        user.json(&["session", "show", "last"])["session"]["text"] == "sent"
    });
    assert_eq!(till.refunded(), [5]);
}

#[test]
fn a_worker_takes_up_a_run_whose_process_died_and_leaves_one_that_was_interrupted() {
    let (user, till) = user_with_till();
    let _worker = worker(&user);
    let code =
        "for (const order of input.orders) await tools.till.refund({ order }).catch(() => {}); return 1";
    let file = user.write("a.js", code);
    till.answer_only(0);
    let interrupted = Running::start(&user, &["script", "run", &file, "orders:=[1,2]"]);
    till.wait_for(1);
    interrupted.interrupt();
    // The signal has to arrive before the call in flight is answered, and the process shows no sign of it to wait for.
    std::thread::sleep(std::time::Duration::from_millis(200));
    till.answer_only(1);
    assert_eq!(interrupted.end().status, 130);

    let mut killed =
        user.command(&["script", "run", &file, "orders:=[3,4]"]).stdin(Stdio::null()).spawn().unwrap();
    till.wait_for(2);
    killed.kill().unwrap();
    killed.wait().unwrap();
    till.release();
    assert_eq!((value_when_done(&user), till.refunded()), (json!(1), vec![1, 3, 4]));
    assert_eq!(strings(&user.json(&["script", "list"])["runs"], "state"), ["done", "abandoned"]);
}

#[test]
fn a_worker_that_is_stopped_lets_its_calls_end_and_the_next_goes_on() {
    let (user, till) = user_with_till();
    let code = "for (const order of [1, 2]) await tools.till.refund({ order }); return 1";
    let detached = run(&user, code, &["--detach"]);
    assert!(
        detached.status == 0 && detached.stderr.contains("no worker is running") && till.refunds().is_empty()
    );
    assert_eq!(
        user.json(&["script", "show", detached.stdout.trim()])["waits"],
        json!([{ "type": "worker" }])
    );
    run(&user, "return (", &["--detach"]).fails(1, "line");

    till.answer_only(0);
    let first = worker(&user);
    till.wait_for(1);
    first.interrupt();
    till.release();
    assert_eq!(first.end().status, 0);
    let _next = worker(&user);
    assert_eq!((value_when_done(&user), till.refunded()), (json!(1), vec![1, 2]));
}

#[test]
fn a_run_that_wakes_stops_at_what_has_been_revoked() {
    let (user, till) = user_with_till();
    save(&user, "write", &[("nap", NAP)]);
    user.ok(&["loadout", "set", "plain", "flows", "till"]);
    user.run(&["call", "flows.nap", "--loadout", "plain"]).fails(3, "sleep");
    user.ok(&["loadout", "set", "plain", "till"]);
    let _worker = worker(&user);
    let failed = run_when(&user, |run| run["state"] == "failed");
    assert!(
        failed["error"]["message"].as_str().unwrap().contains("no longer grants `flows.nap`"),
        "{failed}"
    );
    assert_eq!(till.refunded(), [1]);
}

fn in_folder(user: &User, folder: &str, args: &[&str]) -> Ran {
    user.run_in(user.path("work").join(folder), args)
}

#[test]
fn a_worker_runs_tools_in_the_runs_own_folder_with_its_file_or_its_project() {
    let user = User::new();
    let (tools, _worker) = (json!({ "tools": [command_tool("where", &["cwd"])] }), worker(&user));
    let (script, file) = (
        user.write("a.js", "return await tools.where.run()"),
        user.write("own/tools.json", tools.to_string()),
    );
    let project = format!(
        "[[tools]]\nid = 'where'\nsource = {{ type = 'cli', command = '{}', args = ['cwd'] }}\nactions = [{{ name = 'run' }}]\n",
        crate::support::fixture()
    );
    user.write("project/kitbag.toml", project);
    in_folder(&user, "project", &["trust", "--yes"]).ok();
    let ends_in = |folder: &str, flags: &[&str]| {
        let id = in_folder(&user, folder, &[flags, &["script", "run", &script, "--detach"]].concat()).ok();
        let shown = || user.json(&[flags, &["script", "show", id.trim()]].concat());
        wait_until("the run has ended", || shown()["state"] == "done" || shown()["error"].is_object());
        assert!(shown()["value"].as_str().is_some_and(|it| it.trim_end().ends_with(folder)), "{}", shown());
    };
    ends_in("project", &[]);
    ends_in("own", &["--file", &file]);
    user.apply(&tools);
    ends_in("own", &[]);
}

#[test]
fn a_run_that_keeps_failing_is_listed_as_stuck_and_goes_on_once_that_is_mended() {
    let user = User::new();
    user.apply(&json!({ "tools": [command_tool("where", &["cwd"])] }));
    let script = user.write("gone/a.js", "return await tools.where.run()");
    in_folder(&user, "gone", &["script", "run", &script, "--detach"]).ok();
    fs::remove_dir_all(user.path("work/gone")).unwrap();

    let _worker = worker(&user);
    let stuck = run_when(&user, |run| run["stuck"] == true);
    assert!(stuck["error"]["message"].as_str().unwrap().contains("only where it began"), "{stuck}");
    let (status, doctor) = (user.run(&["status"]), user.run(&["doctor"]));
    assert!(
        [status.stderr, doctor.stdout]
            .iter()
            .all(|it| it.contains("is stuck") && it.contains("only where it began"))
    );
    assert!(user.ok(&["script", "list"]).contains("stuck"));

    fs::create_dir(user.path("work/gone")).unwrap();
    assert!(value_when_done(&user).as_str().unwrap().contains("gone"));
    assert_eq!(user.json(&["status"])["stuck"], json!([]));
}

#[test]
fn a_long_flow_answers_with_its_run_which_its_caller_can_ask_about() {
    let user = User::new().with_env("KITBAG_MAX_SCRIPT_WAIT_MS", Some("50"));
    let till = Till::open(&user);
    save(
        &user,
        "write",
        &[("two", "for (const order of [1, 2]) await tools.till.refund({ order }); return 'both'")],
    );
    user.ok(&["loadout", "set", "plain", "flows", "till"]);
    let mut agent = Agent::serve(&user, &["--loadout", "plain"]);
    till.answer_only(0);
    let mut call = |name: &str, input| agent.call(name, &input)["result"]["structuredContent"].take();
    let first = call("flows_two", json!({}));
    assert!(
        first["state"] == "running" && first["hint"].as_str().unwrap().contains("toolbox_run"),
        "{first}"
    );
    // An agent that makes the same call again begins no second run.
    assert_eq!(call("flows_two", json!({}))["run"], first["run"]);

    till.release();
    assert_eq!(value_when_done(&user), "both");
    assert_eq!(
        (call("toolbox_run", json!({ "run": first["run"] }))["value"].take(), till.refunded()),
        (json!("both"), vec![1, 2])
    );
}

#[test]
fn a_backup_keeps_a_sleeping_run_and_its_restore_says_that_a_worker_will_take_that_up() {
    let (user, till) = user_with_till();
    run(&user, NAP, &[]).fails(3, "the end of a sleep");
    let backup = crate::support::text(&user.path("work/saved"));
    user.feed(&["backup", &backup], "correct horse").ok();
    user.ok(&["script", "cancel", "last"]);
    let restored = user.feed(&["restore", &backup, "--yes"], "correct horse");
    assert!(restored.stderr.contains("runs that had not ended"), "{}", restored.stderr);

    let _worker = worker(&user);
    assert_eq!((value_when_done(&user), till.refunded()), (json!(true), vec![1, 2]));
}

#[test]
fn unfinished_runs_have_limited_room_and_lose_nothing_when_it_is_used_up() {
    let user = User::new().with_env("KITBAG_MAX_STORED_RUN_BYTES", Some("40000"));
    let till = Till::open(&user);
    let park = |orders: u32| {
        let code = format!(
            "await ask('first?'); await tools.till.orders({{count: {orders}}}); await ask('second?'); \
             await tools.till.refund({{order: {orders}}}); return 1"
        );
        crate::scripts::answer(&user, &code, &[])["run"].as_str().unwrap().to_owned()
    };
    let resume = |run: &str| user.run(&["script", "resume", run, "--answer", "yes"]);
    let (small, large) = (park(1), park(2000));
    assert_eq!((resume(&small).status, resume(&large).status), (3, 3));

    run(&user, "return 1", &[]).fails(2, "no run can begin").fails(2, "KITBAG_MAX_STORED_RUN_BYTES");
    assert!(resume(&small).stderr.contains("the run cannot go on"));
    assert_eq!(till.refunded(), [0; 0]);

    user.ok(&["script", "cancel", &large]);
    user.ok(&["script", "resume", &small]);
    assert_eq!(till.refunded(), [1]);
    // The ended runs take no space any more, so a new run fits under even a tiny limit.
    let user = user.with_env("KITBAG_MAX_STORED_RUN_BYTES", Some("2"));
    run(&user, "return 1", &[]).ok();
}
