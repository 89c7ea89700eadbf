//! `status`, `restart` and `refresh`, on servers that other processes run.

use kitbag_testkit::{is_running, wait_until};
use serde_json::{Value, json};

use crate::support::{Agent, User, mcp_tools, strings};

/// Waits until `is_it` holds for the first tool's status, and returns that status.
#[track_caller]
fn status_when(user: &User, what: &str, is_it: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    wait_until(what, || {
        status = user.json(&["status"])["tools"][0].take();
        is_it(&status)
    });
    status
}

fn pid(agent: &mut Agent) -> u32 {
    agent.text("s_pid", &json!({})).parse().unwrap()
}

#[test]
fn status_counts_the_servers_of_every_process_that_lives() {
    let user = User::new();
    user.add_fixture("s", &[]);
    assert_eq!(user.json(&["status"])["tools"][0]["state"], "idle");
    let [mut one, mut other] = [(); 2].map(|()| Agent::serve(&user, &[]));
    assert_ne!(pid(&mut one), pid(&mut other));
    status_when(&user, "both run", |it| it["servers"] == 2);
    assert!(user.ok(&["status"]).contains("running (2)"));

    drop(one);
    status_when(&user, "the killed one is gone", |it| it["servers"] == 1);
    other.call("s_die", &json!({}));
    let recovered =
        status_when(&user, "it has recovered", |it| it["restarts"] == 1 && it["state"] == "running");
    assert!(recovered["lastError"]["message"].is_string(), "{recovered}");

    assert!(other.server.finish());
    assert_eq!(
        status_when(&user, "none runs", |it| it["state"] == "idle")["lastError"],
        recovered["lastError"]
    );
}

#[test]
fn restart_replaces_the_server_in_every_process() {
    let user = User::new();
    user.add_fixture("s", &[]);
    let mut agents = [(); 2].map(|()| Agent::serve(&user, &[]));
    let before = agents.each_mut().map(pid);
    user.ok(&["restart", "s"]);
    assert!(agents.each_mut().map(pid).iter().all(|new| !before.contains(new)));
    wait_until("the old servers have ended", || !before.into_iter().any(is_running));
}

#[test]
fn a_change_that_one_process_sees_is_shown_by_another_and_granted_once_accepted() {
    let user = User::new();
    let offer = |names: &[&str]| user.write("tools.json", mcp_tools(names).to_string());
    user.add_fixture("s", &["--tools", &offer(&["change", "old"])]);
    let mut agent = Agent::serve(&user, &[]);
    agent.text("s_old", &json!({}));
    offer(&["change", "new"]);
    agent.text("s_change", &json!({}));
    status_when(&user, "the change is known", |it| it["changes"] == 2);
    assert!(user.run(&["status"]).stderr.contains("kitbag refresh s"));

    let shown = user.ok(&["refresh", "s"]);
    assert!(shown.contains("added action s.new") && shown.contains("removed action s.old"), "{shown}");
    assert_eq!(agent.names(), ["s_change", "s_old"]);

    assert_eq!(strings(&user.json(&["refresh", "s", "--accept"])["changes"], "id").len(), 2);
    agent.wait_for_change();
    assert_eq!(agent.names(), ["s_change", "s_new"]);
    assert_eq!(agent.text("s_new", &json!({})), "new");
    assert_eq!(user.json(&["status"])["tools"][0]["changes"], 0);
}
