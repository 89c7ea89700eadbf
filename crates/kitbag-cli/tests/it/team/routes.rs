//! What each route does for an admin, and for the admin of another owner.

use super::*;
use crate::support::{
    mcp_tools,
    model::{add_model, streamed},
    strings,
};

#[test]
fn an_edit_in_place_keeps_to_the_operators_rules_and_asks_before_it_lifts_a_protection() {
    let user = User::new();
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    server.send(&root, "POST /toolbox/tools", json!({ "definition": notes("https://notes.invalid") })).ok();
    let set =
        |edit: Value| server.send(&root, "POST /toolbox/tools/set", json!({ "edit": edit, "yes": true }));
    set(json!({ "id": "notes", "unset": ["publicOnly"] })).fails(403, "forbidden");
    set(json!({ "id": "notes", "set": { "timeoutMS": 5 } })).fails(400, "invalid_definition");
    set(json!({ "id": "notes", "set": { "timeoutMs": 5 } })).ok();

    user.ok(&["loadout", "set", "l", "notes", "--hide", "notes.wipe"]);
    let edit = json!({ "name": "l", "add": ["notes.wipe"] });
    server.send(&root, "PATCH /toolbox/loadouts", json!({ "edit": edit })).fails(403, "not_approved");
    server.send(&root, "PATCH /toolbox/loadouts", json!({ "edit": edit, "yes": true })).ok();
    assert_eq!(user.listed(&["--loadout", "l"]), ["notes.get", "notes.put", "notes.wipe"]);
}

#[test]
fn a_tool_is_added_paused_disconnected_connected_and_removed() {
    let (user, api) = (User::new(), api());
    let (root, server) = (admin(&user), Server::start(&user, &[PRIVATE]));
    let set = |body| server.send(&root, "PATCH /toolbox/tools", body);

    assert_eq!(server.send(&root, "POST /toolbox/tools", guarded_notes(&api.url(""), "hunter2")).status, 201);
    assert!(!server.get(&root, "/toolbox/tools?id=notes").ok().to_string().contains("hunter2"));
    server.get(&root, "/toolbox/actions?id=notes.get").ok();
    assert_eq!(user.listed(&[]), ["notes.get", "notes.put", "notes.wipe"]);
    server.call(&root, "notes.get").ok();

    for status in ["paused", "disabled"] {
        let off = set(json!({ "id": "notes", "status": status })).ok();
        assert_eq!((&off["status"], &off["missingSecrets"]), (&json!("disabled"), &json!([])));
    }
    server.call(&root, "notes.get").fails(409, "disabled");
    set(json!({ "id": "notes", "status": "connected" })).ok();
    server.send(&root, "POST /toolbox/tools/restart", json!({ "id": "notes" })).ok();
    server.call(&root, "notes.get").ok();

    let off = set(json!({ "id": "notes", "status": "disconnected" })).ok();
    assert_eq!(off["missingSecrets"], json!([{ "kind": "header", "name": "X-Key" }]));
    server.call(&root, "notes.get").fails(409, "disconnected");
    let mistake =
        set(json!({ "id": "notes", "status": "connected", "credentials": { "headers": "swordfish" } }));
    assert!(!mistake.fails(400, "usage").text.contains("swordfish"));
    set(json!({ "id": "notes", "status": "connected", "credentials": { "headers": { "X-Key": "swordfish" } } })).ok();
    server.call(&root, "notes.get").ok();
    let keys: Vec<_> = api.requests().iter().map(|it| it.header("x-key").unwrap().to_owned()).collect();
    assert_eq!(keys, ["hunter2", "hunter2", "swordfish"]);

    server.send(&root, "DELETE /toolbox/tools", json!({ "id": "notes" })).ok();
    server.get(&root, "/toolbox/tools?id=notes").fails(404, "unknown_tool");
    let edits = server.get(&root, "/toolbox/audit?action=toolbox.*&who=token:root&outcome=ok").ok();
    let verbs = ["remove", "connect", "disconnect", "restart", "connect", "disable", "disable", "add"];
    assert_eq!(strings(&edits["records"], "action"), verbs.map(|verb| format!("toolbox.{verb}:notes")));
}

#[test]
fn drift_is_shown_and_then_accepted() {
    let user = User::new();
    let listing = user.write("tools.json", mcp_tools(["old"]).to_string());
    user.add_fixture("fix", &["--tools", &listing]);
    user.write("tools.json", mcp_tools(["new"]).to_string());
    let (root, server) = (admin(&user), Server::start(&user, &["--allow-local-tools"]));
    let refresh = |accept| {
        server.send(&root, "POST /toolbox/tools/refresh", json!({ "id": "fix", "accept": accept })).ok()
    };

    assert_eq!(strings(&refresh(false)["changes"], "kind"), ["removed", "added"]);
    assert_eq!(user.listed(&[]), ["fix.old"]);
    assert_eq!(refresh(true)["accepted"], true);
    assert_eq!(user.listed(&[]), ["fix.new"]);
}

#[test]
fn a_loadout_is_read_against_every_action_and_replaced_only_as_expected() {
    let user = reader_of(&api());
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    let shown = server.get(&root, "/toolbox/loadouts?name=reader").ok();
    let exposures: Vec<_> =
        shown["actions"].as_array().unwrap().iter().map(|it| it["exposure"].clone()).collect();
    assert_eq!(json!(exposures), json!(["direct", null, "hidden"]));

    let edit = json!({ "name": "reader", "loadout": { "toolIds": ["notes"] }, "expected": shown["loadout"] });
    server.send(&root, "PUT /toolbox/loadouts", edit.clone()).ok();
    server.send(&root, "PUT /toolbox/loadouts", edit).fails(409, "conflict");
    let wrong = json!({ "name": "reader", "loadout": { "toolIds": ["nothing"] } });
    server.send(&root, "PUT /toolbox/loadouts", wrong).fails(400, "invalid_definition");
    assert!(
        server.get(&root, "/toolbox/loadouts").ok()["loadouts"][0]["tokens"].as_u64()
            > shown["tokens"].as_u64()
    );
    assert_eq!(server.get(&root, "/toolbox?loadout=reader").ok()["tools"][0]["id"], "notes");
    server.send(&root, "DELETE /toolbox/loadouts", json!({ "name": "reader" })).ok();
    server.get(&root, "/toolbox/loadouts?name=reader").fails(404, "unknown_loadout");
}

#[test]
fn pages_hold_each_item_once() {
    let api = api();
    let user = reader_of(&api);
    let mut second = notes(&api.url(""));
    second["id"] = json!("more");
    user.apply(&json!({ "tools": [second], "loadouts": { "all": { "toolIds": ["more"] } } }));
    user.token("ci", &["--admin"]);
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    for _ in 0..3 {
        server.call(&root, "notes.get").ok();
    }

    for (target, list, count) in [
        ("/toolbox?", "tools", 2),
        ("/toolbox/tools?", "tools", 2),
        ("/toolbox/actions?", "actions", 6),
        ("/toolbox/actions?q=wipe&", "actions", 2),
        ("/toolbox/actions?tool=more&", "actions", 3),
        ("/toolbox/loadouts?", "loadouts", 2),
        ("/toolbox/tokens?", "tokens", 2),
        ("/toolbox/audit?who=token&since=2020-01-01T00:00:00Z&", "records", 3),
    ] {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = server.get(&root, &format!("{target}limit=1{from}")).ok();
            items.push(page[list][0].clone());
            cursor = page["nextCursor"].as_str().map(|next| format!("&cursor={next}"));
        }
        assert_eq!(
            (items.len(), json!(items)),
            (count, server.get(&root, target).ok()[list].clone()),
            "{target}"
        );
    }
    for query in ["limit=0", "limit=1001", "cursor=x", "outcom=ok", "outcome=fine", "limit=1&limit=2"] {
        server.get(&root, &format!("/toolbox/audit?{query}")).fails(400, "usage");
    }
}

#[test]
fn keys_approvals_and_results_work_and_are_no_other_owners() {
    let api = HttpServer::start(|_| Reply::body(200, "text/plain", "long ".repeat(2000) + "end"));
    let user = reader_of(&api);
    let careful = json!({ "toolIds": ["notes"], "confirm": ["notes.wipe"], "resultBudget": 2000 });
    user.apply(&json!({ "loadouts": { "careful": careful } }));
    let (root, agent) = (admin(&user), user.token("agent", &["--loadout", "careful"]));
    let other = user.token("boss", &["--admin", "--owner", "acme"]);
    let server = Server::start(&user, &[]);
    let keyed = |token, id| {
        server.with(token, "POST /toolbox/actions/call", &[("idempotency-key", "k")], &json!({ "id": id }))
    };

    assert_eq!(keyed(&root, "notes.put").ok(), keyed(&root, "notes.put").ok());
    keyed(&root, "notes.get").fails(409, "key_reused");
    keyed(&other, "notes.put").fails(404, "unknown_action");
    assert_eq!(api.requests().len(), 1);

    server.call(&agent, "notes.wipe").fails(403, "not_approved");
    let pending = server.get(&root, "/toolbox/approvals").ok()["approvals"][0].clone();
    assert_eq!(pending["request"]["who"], "token:agent");
    let yes = json!({ "id": pending["id"], "approve": true });
    assert_eq!(server.get(&other, "/toolbox/approvals").ok()["approvals"], json!([]));
    server.send(&other, "POST /toolbox/approvals", yes.clone()).fails(404, "unknown_approval");
    server.send(&root, "POST /toolbox/approvals", yes).ok();
    let preview = server.call(&agent, "notes.wipe").ok();
    server.call(&agent, "notes.wipe").fails(403, "not_approved");

    let handle = preview["_meta"]["dev.kitbag/result"]["handle"].as_str().unwrap();
    let target = format!("/toolbox/results?handle={handle}&search=end");
    assert!(server.get(&agent, &target).ok().to_string().contains("long end"));
    server.get(&other, &target).fails(404, "unknown_handle");
    assert!(server.get(&root, "/metrics").text.contains("notes"));
}

#[test]
fn sessions_are_read_cancelled_and_deleted_by_their_owner_alone() {
    let (user, model) = (User::new(), HttpServer::start(|_| streamed(&json!({ "content": "Hello" }))));
    add_model(&user, &model, &["--owner", "acme"]);
    user.ok(&["--owner", "acme", "run", "Greet"]);
    let (own, other) = (user.token("boss", &["--admin", "--owner", "acme"]), admin(&user));
    let server = Server::start(&user, &[]);

    let id = strings(&server.get(&own, "/toolbox/sessions").ok()["sessions"], "id").remove(0);
    assert_eq!(server.get(&other, "/toolbox/sessions").ok()["sessions"], json!([]));
    let first = server.get(&own, &format!("/toolbox/sessions/messages?id={id}&limit=1")).ok();
    let rest = format!("/toolbox/sessions/messages?id={id}&cursor={}", first["nextCursor"].as_str().unwrap());
    assert!(first.to_string().contains("Greet") && server.get(&own, &rest).text.contains("Hello"));
    for (route, body) in [
        (format!("GET /toolbox/sessions?id={id}"), Value::Null),
        (format!("GET /toolbox/sessions/messages?id={id}"), Value::Null),
        (format!("GET /toolbox/sessions/events?id={id}"), Value::Null),
        ("POST /toolbox/sessions/cancel".to_owned(), json!({ "id": id })),
        ("DELETE /toolbox/sessions".to_owned(), json!({ "id": id })),
    ] {
        server.send(&other, &route, body.clone()).fails(404, "unknown_session");
        server.send(&own, &route, body).ok();
    }
    server.get(&own, &format!("/toolbox/sessions?id={id}")).fails(404, "unknown_session");
}
