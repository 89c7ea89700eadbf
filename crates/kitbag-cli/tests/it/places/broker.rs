//! One copy of a server for all of a home's processes.

use std::{fs, path::Path, process::Command, thread};

use kitbag_testkit::{is_running, wait_until};
use serde_json::{Value, json};

use super::wait_until_gone;
use crate::support::{Agent, Ran, User, fixture, service::assert_in_no_file, signal, starts, text};

/// Gives the user the shared server `s`, with these further keys, and clears the journal of the start that captured it.
fn share(user: &User, mut keys: Value) {
    let args = ["mcp", "--journal", &text(&user.path("journal"))].map(str::to_owned);
    (keys["type"], keys["command"], keys["args"], keys["sharing"]) =
        (json!("mcp"), json!(fixture()), json!(args), json!("shared"));
    user.apply(&json!({ "tools": [{ "id": "s", "source": keys }] }));
    let _ = fs::remove_file(user.path("journal"));
}

fn sharer() -> User {
    let user = User::new();
    share(&user, json!({}));
    user
}

#[track_caller]
fn pid_by(command: Command) -> u32 {
    Ran::of(command, "").ok().trim().parse().unwrap()
}

#[track_caller]
fn server(user: &User) -> u32 {
    pid_by(user.command(&["call", "s.pid"]))
}

#[track_caller]
fn server_of(agent: &mut Agent) -> u32 {
    agent.text("s_pid", &json!({})).parse().unwrap()
}

fn brokers(user: &User) -> Vec<u32> {
    let pid = |broker: &Value| broker["pid"].as_u64().unwrap().try_into().unwrap();
    user.json(&["status"])["brokers"].as_array().unwrap().iter().map(pid).collect()
}

fn heard(user: &User, words: &str) -> usize {
    fs::read_to_string(user.path("journal")).unwrap().matches(words).count()
}

/// Begins a call that never ends, and waits until the server has it.
fn hang(user: &User, agent: &mut Agent) -> u64 {
    server_of(agent);
    let (before, id) =
        (heard(user, "\"hang\""), agent.begin("tools/call", &json!({ "name": "s_hang", "arguments": {} })));
    wait_until("the server has the call", || heard(user, "\"hang\"") > before);
    id
}

#[track_caller]
fn assert_uncertain(answer: &Value) {
    assert!(answer["result"]["isError"] == true && answer.to_string().contains("uncertain"), "{answer}");
}

#[test]
fn twenty_clients_that_start_at_once_get_one_broker_and_one_server_and_one_command_ends_both() {
    let user = sharer();
    let pids = thread::scope(|scope| {
        let of_agent = || server_of(&mut Agent::serve(&user, &[]));
        let clients: Vec<_> =
            (0..10).flat_map(|_| [scope.spawn(|| server(&user)), scope.spawn(of_agent)]).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect::<Vec<_>>()
    });
    assert_eq!((&pids[..], starts(&user.path("journal"))), (&[pids[0]; 20][..], vec![pids[0]]));

    let (mut agent, broker) = (Agent::serve(&user, &[]), brokers(&user));
    assert_eq!((server_of(&mut agent), broker.len()), (pids[0], 1));
    let status = user.json(&["status"]);
    let held = &status["brokers"][0]["servers"][0];
    assert_eq!(
        json!([held["tool"], held["pid"], held["clients"]]),
        json!(["s", pids[0], [agent.server.child.id()]])
    );
    assert_eq!(json!([status["tools"][0]["state"], status["tools"][0]["servers"]]), json!(["running", 1]));
    assert!(user.ok(&["status"]).contains("holds 1 shared server"));

    assert!(
        user.run(&["broker", "stop"]).stderr.contains("Stopped the broker and 1 server")
            && !is_running(pids[0])
    );
    wait_until_gone(&broker);
    wait_until("the tool is idle", || user.json(&["status"])["tools"][0]["state"] == "idle");
    assert_eq!(user.json(&["status"])["tools"][0]["lastError"], Value::Null);
    assert_ne!(server_of(&mut agent), pids[0]);
}

#[test]
fn a_server_is_for_one_client_unless_it_is_shared_and_doctor_says_what_that_would_save() {
    let user = User::new();
    user.add_fixture("s", &[]);
    let mut agents = [(); 2].map(|()| Agent::serve(&user, &[]));
    let [one, other] = agents.each_mut().map(server_of);
    assert!(one != other && brokers(&user).is_empty());
    wait_until("both are published", || user.json(&["status"])["tools"][0]["servers"] == 2);
    let said = user.ok(&["doctor", "--offline"]);
    assert!(said.contains("`kitbag set s sharing=shared`") && said.contains("MiB"), "{said}");

    user.ok(&["set", "s", "sharing=shared"]);
    let [one, other] = agents.each_mut().map(server_of);
    assert_eq!([other, server(&user)], [one; 2]);
}

#[test]
fn progress_and_cancellation_are_each_clients_own_and_a_killed_client_harms_no_other() {
    let user = sharer();
    let (mut doomed, mut agent) = (Agent::serve(&user, &[]), Agent::serve(&user, &[]));
    hang(&user, &mut doomed);
    let (pid, hanging) = (server_of(&mut agent), hang(&user, &mut agent));
    let call = json!({ "name": "s_progress", "arguments": { "steps": 2, "intervalMs": 1 }, "_meta": { "progressToken": "p" } });
    doomed.request("tools/call", &call);
    doomed.wait_for(|message| message["params"]["progress"] == 2.0);
    let id = agent.begin("ping", &json!({}));
    assert_eq!(agent.server.receive()["id"], id);

    drop(doomed);
    wait_until("the dead client's call is cancelled", || heard(&user, "notifications/cancelled") == 1);
    agent.server.send(
        &json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": hanging } }),
    );
    wait_until("the other is too", || heard(&user, "notifications/cancelled") == 2);
    assert_eq!(server_of(&mut agent), pid);
}

#[test]
fn after_the_death_of_the_server_or_of_the_broker_calls_are_uncertain_and_all_meet_on_a_new_one() {
    let user = sharer();
    let (mut agent, mut idle) = (Agent::serve(&user, &[]), Agent::serve(&user, &[]));
    for is_broker in [false, true] {
        let (pid, id) = (server_of(&mut idle), hang(&user, &mut agent));
        signal("KILL", if is_broker { brokers(&user)[0] } else { pid });
        assert_uncertain(&agent.answer(id));
        wait_until_gone(&[pid]);
        let next = server_of(&mut agent);
        assert_eq!([server_of(&mut idle), server(&user)], [next; 2]);
    }
    assert_eq!((starts(&user.path("journal")).len(), heard(&user, "\"hang\"")), (3, 2));
}

#[test]
fn a_stopped_broker_holds_nobody_up() {
    let user = sharer();
    let mut agent = Agent::serve(&user, &[]);
    let (pid, broker) = (server_of(&mut agent), brokers(&user)[0]);
    signal("STOP", broker);
    let id = agent.begin("tools/call", &json!({ "name": "s_echo", "arguments": { "text": "a" } }));
    let alone = user.run(&["call", "s.pid"]);
    let (doctor, stop) = (user.run(&["doctor", "--offline"]), user.run(&["broker", "stop"]));
    let answer = agent.answer(id);
    let own = server_of(&mut agent);
    signal("KILL", broker);

    assert!(
        alone.stderr.contains("for this process alone") && alone.ok().trim() != pid.to_string() && own != pid
    );
    assert!(doctor.stdout.contains(&format!("kill -CONT {broker}")), "{doctor:?}");
    stop.fails(1, "does not answer");
    assert_uncertain(&answer);
    wait_until_gone(&[pid]);
}

#[test]
fn a_stale_socket_in_a_very_long_home_is_replaced_and_the_broker_ends_with_that_home() {
    let user = User::new();
    let home = user.path(&["a".repeat(200), "b".repeat(200)].join("/"));
    let user = user.with_env("KITBAG_HOME", home.to_str());
    share(&user, json!({}));
    let first = [server(&user), brokers(&user)[0]];
    signal("KILL", first[1]);
    wait_until_gone(&first);
    assert!(brokers(&user).is_empty());

    let second = [server(&user), brokers(&user)[0]];
    assert_eq!(server(&user), second[0]);
    fs::remove_dir_all(home).unwrap();
    wait_until_gone(&second);
}

#[test]
fn each_build_has_its_own_broker_and_an_edit_reaches_both() {
    let user = sharer();
    // `cp` makes the copy: if this process did, another test's child could inherit the open file, which then cannot be run.
    let copy = user.path("other-build");
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_kitbag")).arg(&copy).status().unwrap().success());
    let of_copy = || {
        let mut command = user.program(&copy);
        command.args(["call", "s.pid"]);
        pid_by(command)
    };
    let pids = [server(&user), of_copy()];
    assert!(pids[0] != pids[1] && [server(&user), of_copy()] == pids);
    let both = brokers(&user);
    assert_eq!(both.len(), 2);
    user.ok(&["disable", "s"]);
    assert!(!pids.into_iter().any(is_running));
    wait_until_gone(&both);
}

#[test]
fn clients_in_other_folders_or_with_other_variables_get_other_servers() {
    let user = User::new();
    share(&user, json!({ "passEnv": ["REGION"] }));
    let call = |args: &[&str], folder: &Path, variable: (&str, &str)| {
        let mut command = user.command(args);
        command.current_dir(folder).env(variable.0, variable.1);
        Ran::of(command, "")
    };
    let (work, other) = (user.path("work"), user.path(""));
    let pid = |folder, variable| call(&["call", "s.pid"], folder, variable).ok();
    let first = pid(&work, ("REGION", "eu"));
    let plain = pid(&work, ("TERM", "dumb"));
    assert!(
        first != plain && first != pid(&work, ("REGION", "us")) && plain != pid(&other, ("TERM", "dumb"))
    );
    assert_eq!(
        [pid(&work, ("REGION", "eu")), pid(&work, ("TERM", "xterm")), pid(&work, ("OTHER", "1"))],
        [&*first, &plain, &plain]
    );
    assert_eq!(call(&["call", "s.env", "name=REGION"], &work, ("REGION", "us")).ok().trim(), "us");
    for unset in ["name=REGION", "name=KITBAG_HOME", "name=LD_LIBRARY_PATH"] {
        assert_eq!(user.run(&["call", "s.env", unset]).status, 1);
    }
    let differences: Vec<_> = user.json(&["status"])["brokers"][0]["servers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["differsIn"].clone())
        .collect();
    assert_eq!(json!(differences), json!([[], ["REGION"], ["REGION"], ["folder", "REGION"]]));
}

#[test]
fn every_edit_that_replaces_a_server_acts_at_once_though_no_client_is_there() {
    let user = User::new();
    let add = ["add", "s", "--shared", "--secret-env", "TOKEN", "--", &fixture(), "mcp"];
    user.feed(&add, "first-secret\n").ok();
    let steps: [(&[&str], &[&str]); 5] = [
        (&["restart", "s"], &["status"]),
        (&["disable", "s"], &["enable", "s"]),
        (&["disconnect", "s"], &["connect", "s"]),
        (&["connect", "s", "--again"], &["status"]),
        (&["remove", "s"], &add),
    ];
    for (at, (edit, undoing)) in steps.into_iter().enumerate() {
        let (pid, secret) = (server(&user), format!("secret-number-{at}\n"));
        user.ok(&["set", "s", &format!("timeoutMs=6000{at}")]);
        assert_eq!(server(&user), pid);
        user.feed(edit, &secret).ok();
        assert!(!is_running(pid), "{edit:?}");
        user.feed(undoing, &secret).ok();
    }
    assert!(!user.ok(&["call", "s.env", "name=TOKEN"]).contains("secret-number"));
    assert!(
        fs::read_to_string(format!("/proc/{}/environ", server(&user)))
            .unwrap()
            .contains("TOKEN=secret-number-4")
    );
    user.ok(&["broker", "stop"]);
    assert_in_no_file(&user.path("home"), "secret-number-4");
}

#[test]
fn a_restart_lets_calls_in_flight_end_and_disabling_does_not() {
    let user = sharer();
    let mut agent = Agent::serve(&user, &[]);
    let (old, id) = (server_of(&mut agent), hang(&user, &mut agent));
    user.ok(&["restart", "s"]);
    let new = server(&user);
    assert!(new != old && server_of(&mut agent) == new && is_running(old));
    user.ok(&["disable", "s"]);
    assert!(!is_running(old) && !is_running(new));
    assert_uncertain(&agent.answer(id));
}

#[test]
fn the_tools_of_one_name_in_two_catalogs_are_apart_and_an_idle_server_takes_its_broker_with_it() {
    let user = sharer();
    let pid = server(&user);
    user.ok(&["--owner", "acme", "token", "create", "t", "--admin"]);
    user.ok(&["--owner", "acme", "apply", "applied.json"]);
    assert_ne!(pid_by(user.command(&["--owner", "acme", "call", "s.pid"])), pid);
    user.ok(&["--owner", "acme", "disable", "s"]);
    let broker = brokers(&user)[0];
    user.ok(&["set", "s", "idleTimeoutMs=2000"]);
    assert_eq!(server(&user), pid);
    wait_until_gone(&[pid, broker]);
}

#[test]
fn inputs_results_and_errors_pass_as_they_do_without_a_broker() {
    let user = sharer();
    user.add_fixture("own", &[]);
    let mut agent = Agent::serve(&user, &[]);
    let raw = r#"{"content":[{"type":"text","text":"a"}],"odd":18446744073709551617.0}"#;
    let exact: Value = serde_json::from_str(r#"{"z":18446744073709551617,"a":[1.10,"\u2028\n"]}"#).unwrap();
    for (name, input) in [
        ("raw", json!({ "result": raw })),
        ("arguments", exact),
        ("fail", json!({})),
        ("big", json!({ "bytes": 3_000_000 })),
    ] {
        let [shared, own] = ["s", "own"].map(|tool| agent.call(&format!("{tool}_{name}"), &input));
        assert!((&shared["result"], &shared["error"]) == (&own["result"], &own["error"]), "{name}");
    }
}
