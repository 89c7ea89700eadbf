//! Runs and schedules over REST. The server's own worker advances them.

use serde_json::{Value, json};

use super::obedient_model;
use crate::{
    scripts::{saved::save, user_with_till},
    support::strings,
    team::server::Server,
};

const START: &str = "POST /toolbox/runs";

fn follow(server: &Server, token: &str, run: &Value) -> Value {
    server.get(token, &format!("/toolbox/runs?id={}&wait=60", run["run"].as_str().unwrap())).ok()
}

#[test]
fn a_run_is_started_followed_and_answered() {
    let (user, till) = user_with_till();
    save(
        &user,
        "write",
        &[(
            "pick",
            "await sleep(1100); return await tools.till.refund({ order: +await ask(`One of ${input.count}?`) })",
        )],
    );
    user.ok(&["loadout", "set", "plain", "flows", "till"]);
    let (root, app) = (user.token("root", &["--admin"]), user.token("app", &["--loadout", "plain"]));
    let server = Server::start(&user, &[]);
    let start = || {
        server.with(
            &app,
            START,
            &[("idempotency-key", "k")],
            &json!({ "id": "flows.pick", "input": { "count": 9 } }),
        )
    };
    let run = start().ok();
    assert_eq!(start().ok()["run"], run["run"]);
    assert_eq!(follow(&server, &app, &run)["waits"][0]["question"], "One of 9?");

    let answer = json!({ "id": run["run"], "answer": "7" });
    server.send(&app, "POST /toolbox/runs/answer", answer.clone()).fails(403, "forbidden");
    server.send(&root, "POST /toolbox/runs/answer", answer.clone()).ok();
    assert_eq!(
        (follow(&server, &app, &run)["value"].take(), till.refunded()),
        (json!({ "refunded": { "order": 7 } }), vec![7])
    );
    server.send(&root, "POST /toolbox/runs/answer", answer).fails(400, "usage");
}

#[test]
fn a_token_starts_lists_and_cancels_only_what_its_loadout_allows() {
    let (user, _till) = user_with_till();
    let _model = obedient_model(&user);
    user.ok(&["loadout", "set", "plain", "till.orders"]);
    let [root, free, plain] =
        [("root", &["--admin"][..]), ("free", &["--loadout", "free"]), ("plain", &["--loadout", "plain"])]
            .map(|(name, flags)| user.token(name, flags));
    let (stranger, server) = (user.token("root", &["--admin", "--owner", "acme"]), Server::start(&user, &[]));
    let (nap, task) =
        (json!({ "code": "await sleep(1e9)" }), json!({ "task": r#"[["till_orders", {"count": 1}]]"# }));
    server.send(&plain, START, nap.clone()).fails(403, "forbidden");
    server.send(&plain, START, json!({ "id": "till.refund" })).fails(404, "unknown_action");
    server
        .send(&plain, START, json!({ "id": "till.orders", "input": { "count": "x" } }))
        .fails(400, "invalid_input");
    server.send(&free, START, task.clone()).fails(403, "forbidden");
    server.send(&root, START, json!({ "code": "1", "id": "till.orders" })).fails(400, "usage");
    server.send(&root, START, json!({ "code": "return (" })).fails(400, "script_error");

    let read = server.send(&plain, START, json!({ "id": "till.orders", "input": { "count": 0 } })).ok();
    assert_eq!(follow(&server, &plain, &read)["value"], json!({ "result": [] }));
    assert!(
        follow(&server, &root, &server.send(&root, START, task).ok())["value"]
            .as_str()
            .unwrap()
            .contains("customer-0")
    );
    let asleep = server.send(&free, START, nap).ok()["run"].take();
    let listed = |token: &str| strings(&server.get(token, "/toolbox/runs").ok()["runs"], "run").len();
    assert_eq!([&root, &free, &plain, &stranger].map(|it| listed(it)), [3, 1, 1, 0]);
    for token in [&plain, &stranger] {
        server
            .get(token, &format!("/toolbox/runs?id={}", asleep.as_str().unwrap()))
            .fails(404, "unknown_run");
        server.send(token, "POST /toolbox/runs/cancel", json!({ "id": asleep })).fails(404, "unknown_run");
    }
    assert_eq!(
        server.send(&free, "POST /toolbox/runs/cancel", json!({ "id": asleep })).ok()["state"],
        "cancelled"
    );
}

#[test]
fn a_run_makes_no_call_once_its_token_is_revoked() {
    let (user, till) = user_with_till();
    let (root, free) = (user.token("root", &["--admin"]), user.token("free", &["--loadout", "free"]));
    let server = Server::start(&user, &[]);
    let run = server
        .send(&free, START, json!({ "code": "await ask('Now?'); await tools.till.refund({ order: 1 })" }))
        .ok();
    follow(&server, &free, &run);
    user.ok(&["token", "revoke", "free"]);
    user.token("free", &["--loadout", "free"]);
    server.send(&root, "POST /toolbox/runs/answer", json!({ "id": run["run"], "answer": "yes" })).ok();
    assert!(
        follow(&server, &root, &run)["error"]["message"].as_str().unwrap().contains("has been revoked")
            && till.refunds().is_empty()
    );
}

#[test]
fn an_admin_adds_and_removes_a_schedule() {
    let (user, till) = user_with_till();
    let (root, server) = (user.token("root", &["--admin"]), Server::start(&user, &[]));
    let schedule =
        json!({ "name": "tick", "cron": "* * * * * *", "action": "till.refund", "input": { "order": 1 } });
    assert_eq!(server.send(&root, "POST /toolbox/schedules", schedule).ok()["when"]["zone"], "UTC");
    till.wait_for(1);
    assert_eq!(strings(&server.get(&root, "/toolbox/schedules").ok()["schedules"], "name"), ["tick"]);
    server.send(&root, "DELETE /toolbox/schedules", json!({ "name": "tick" })).ok();
    server.send(&root, "DELETE /toolbox/schedules", json!({ "name": "tick" })).fails(404, "unknown_schedule");
}
