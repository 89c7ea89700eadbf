//! A pin holds for what is sent, however the input was spelt.

use serde_json::{Value, json};

use super::{action, add_server, call, server_calls};
use crate::support::{Ran, User, fixture, service::empty_api};

/// A user whose loadout `l` pins `owner` for the tool `t`.
fn pinning(source: Value, actions: &[Value]) -> User {
    let user = User::new();
    user.apply(&json!({
        "tools": [{ "id": "t", "source": source, "actions": actions }],
        "loadouts": { "l": { "toolIds": ["t"], "pin": { "t": { "owner": "acme" } } } },
    }));
    user
}

fn pinned(user: &User, action: &str, input: &Value) -> Ran {
    call(user, action, input, &["--loadout", "l"])
}

#[track_caller]
fn assert_refused(user: &User, action: &str, input: &Value) {
    pinned(user, action, input).fails(2, "fixed by the loadout");
}

#[test]
fn no_part_of_a_request_carries_another_value_for_a_pinned_name() {
    let server = empty_api();
    let get = |parameter: Value| json!({ "method": "GET", "path": "/", "parameters": [parameter] });
    let post = |body: Value| json!({ "method": "POST", "path": "/?o={owner}", "body": body });
    let other = json!({ "owner": "other" });
    let raw =
        |media_type: &str| post(json!({ "encoding": "binary", "from": "x", "contentType": media_type }));
    let cases = [
        (get(json!({ "name": "filter", "in": "query", "from": "x" })), other.clone()),
        (get(json!({ "name": "filter", "in": "query", "from": "x", "style": "deepObject" })), other.clone()),
        (get(json!({ "name": "filter", "in": "cookie", "from": "x" })), other.clone()),
        (get(json!({ "name": "owner", "in": "query", "from": "x" })), json!("other")),
        (get(json!({ "name": "owner[]", "in": "query", "from": "x" })), json!(["other"])),
        (
            get(json!({ "name": "owner", "in": "query", "from": "x", "style": "deepObject" })),
            json!({ "$ne": "acme" }),
        ),
        (get(json!({ "name": "Owner", "in": "header", "from": "x" })), json!("other")),
        (get(json!({ "name": "Cookie", "in": "header", "from": "x" })), json!("a=b; owner=other")),
        (json!({ "method": "GET", "path": "/{owner}?{x}=other" }), json!("owner")),
        (post(json!({ "from": "x" })), other.clone()),
        (post(json!({ "fields": [{ "name": "owner", "from": "x" }] })), json!("other")),
        (post(json!({ "encoding": "form", "fields": [{ "name": "x", "explode": true }] })), other.clone()),
        (post(json!({ "encoding": "form", "from": "x" })), json!("a=b&%6Fwner=other")),
        (post(json!({ "encoding": "form", "from": "x" })), json!("o=other")),
        (post(json!({ "encoding": "multipart", "from": "x" })), other.clone()),
        (raw("application/json"), json!(r#"{"owner":"other","owner":"acme"}"#)),
        (raw("application/x-www-form-urlencoded"), json!("owner=other")),
    ];
    let actions: Vec<_> = (cases.iter().enumerate())
        .map(|(n, (target, _))| action(&format!("a{n}"), &["owner", "x"], target.clone()))
        .collect();
    let user = pinning(json!({ "type": "api", "baseUrl": server.url("/") }), &actions);
    // An action's own pin is not checked in nested members, so under `own` only the check of the outgoing request refuses.
    let own: Value = (0..cases.len()).map(|n| (format!("t.a{n}"), json!({ "owner": "acme" }))).collect();
    user.apply(&json!({ "loadouts": { "own": { "toolIds": ["t"], "pin": own } } }));

    for (n, (_, x)) in cases.iter().enumerate() {
        for loadout in ["l", "own"] {
            call(&user, &format!("t.a{n}"), &json!({ "x": x }), &["--loadout", loadout])
                .fails(2, "fixed by the loadout");
        }
    }
    assert_eq!(server.requests().len(), 0);
    pinned(&user, "t.a0", &json!({ "x": { "state": "owner=other" } })).ok();
    assert_eq!(server.requests()[0].target, "/?state=owner%3Dother&owner=acme");
}

#[test]
fn the_name_that_a_pinned_argument_is_sent_as_is_pinned_too() {
    let server = empty_api();
    let parameters =
        json!([{ "name": "org_id", "in": "query", "from": "owner" }, { "name": "x", "in": "query" }]);
    let list =
        action("list", &["owner", "x"], json!({ "method": "GET", "path": "/", "parameters": parameters }));
    let user = pinning(json!({ "type": "api", "baseUrl": server.url("/") }), &[list]);
    for name in ["org_id", "orgId", "org.id", "org_id[0]"] {
        assert_refused(&user, "t.list", &json!({ "x": { name: "other" } }));
    }
    pinned(&user, "t.list", &json!({ "x": { "org": "other" } })).ok();
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_tools_pin_holds_for_an_action_that_does_not_declare_the_argument() {
    let user = User::new();
    let declaring = json!({ "type": "object", "properties": { "owner": { "type": "string" } } });
    let open = json!({ "type": "object", "properties": { "input": { "type": "object" } } });
    add_server(
        &user,
        &json!([{ "name": "a", "inputSchema": declaring }, { "name": "b", "inputSchema": open }]),
    );
    user.ok(&["loadout", "set", "l", "srv", "--pin", "srv:owner=acme"]);

    for input in [
        json!({ "owner": "other" }),
        json!({ "OWNER": "other" }),
        json!({ "input": { "items": [{ "owner": "other" }] } }),
        json!({ "input": r#"{"owner":"other"}"# }),
    ] {
        assert_refused(&user, "srv.b", &input);
    }
    pinned(&user, "srv.b", &json!({ "coowner": "other" })).ok();
    pinned(&user, "srv.a", &json!({})).ok();
    assert_eq!(server_calls(&user), [json!({ "coowner": "other" }), json!({ "owner": "acme" })]);
}

#[test]
fn an_actions_own_pin_leaves_a_nested_member_of_that_name_free() {
    let server = empty_api();
    let user = User::new();
    let update = action("update", &["id", "category"], json!({ "method": "PUT", "path": "/pets/{id}" }));
    user.apply(&json!({
        "tools": [{ "id": "t", "source": { "type": "api", "baseUrl": server.url("/") }, "actions": [update] }],
        "loadouts": { "l": { "toolIds": ["t"], "pin": { "t.update": { "id": 7 } } } },
    }));
    pinned(&user, "t.update", &json!({ "category": { "id": 2 } })).ok();
    let sent = &server.requests()[0];
    assert_eq!((sent.path(), sent.json()), ("/pets/7", json!({ "category": { "id": 2 } })));
}

#[test]
fn no_graphql_variable_carries_another_value_for_a_pinned_name() {
    let server = empty_api();
    let document = "query ($owner: ID, $who: ID, $x: F) { a(owner: $owner, f: $x) b(where: {owner: $who}) }";
    let query = action("q", &["owner", "who", "x"], json!({ "document": document }));
    let user = pinning(json!({ "type": "graphql", "url": server.url("/") }), &[query]);
    assert_refused(&user, "t.q", &json!({ "who": "other" }));
    assert_refused(&user, "t.q", &json!({ "x": { "owner": "other" } }));
    assert_eq!(server.requests().len(), 0);
    pinned(&user, "t.q", &json!({ "who": "acme" }));
    assert_eq!(server.requests()[0].json()["variables"], json!({ "who": "acme", "owner": "acme" }));
}

#[test]
fn no_value_gives_a_program_a_pinned_option_again() {
    let refused = [
        (json!(["--owner={owner}", "--", "{x}"]), json!(["a", "--owner=other"])),
        (json!(["--owner", "{owner}", "--", "{x}"]), json!(["--owner", "other"])),
        (json!(["--owner={owner}", "--", "{x}"]), json!("--own=other")),
        (json!(["--org={owner}", "--{x}"]), json!("org=other")),
        (json!(["--org={owner}", "--{x}=other"]), json!("org")),
        (json!(["--owner={owner}", "--owner={x}"]), json!("other")),
        (json!(["-o", "{owner}", "--", "{x}"]), json!("-voother")),
        (json!(["-o{owner}", "-o", "{x}"]), json!("other")),
        (json!(["-f", "org={owner}", "-f", "{x}"]), json!("org=other")),
        (json!(["--set=org={owner}", "--set={x}"]), json!("org=other")),
        (json!(["--owner={owner}", { "when": "x", "args": ["--owner=all"] }]), json!(true)),
    ];
    let passed = [
        (
            json!(["--owner={owner}", "--title={x}"]),
            json!("--owner=other"),
            json!(["--owner=acme", "--title=--owner=other"]),
        ),
        (
            json!(["--owner={owner}", "--title={x}"]),
            json!("owner=other"),
            json!(["--owner=acme", "--title=owner=other"]),
        ),
        (json!(["-f", "org={owner}", "-f", "{x}"]), json!("a=b"), json!(["-f", "org=acme", "-f", "a=b"])),
        (json!(["-o", "{owner}", "-O", "{x}"]), json!("b"), json!(["-o", "acme", "-O", "b"])),
        (json!(["--repo={owner}/{x}"]), json!("b"), json!(["--repo=acme/b"])),
    ];
    let templates = refused.iter().map(|case| &case.0).chain(passed.iter().map(|case| &case.0));
    let actions: Vec<_> = templates
        .enumerate()
        .map(|(n, args)| action(&format!("a{n}"), &["owner", "x"], json!({ "args": args })))
        .collect();
    let user = pinning(json!({ "type": "cli", "command": fixture(), "args": ["args"] }), &actions);

    for (n, (_, x)) in refused.iter().enumerate() {
        assert_refused(&user, &format!("t.a{n}"), &json!({ "x": x }));
    }
    for (n, (_, x, expected)) in passed.iter().enumerate() {
        let printed = pinned(&user, &format!("t.a{}", refused.len() + n), &json!({ "x": x })).ok();
        assert_eq!(&serde_json::from_str::<Value>(&printed).unwrap(), expected);
    }
}

#[test]
fn an_option_that_a_pin_turns_off_cannot_be_turned_on() {
    let user = User::new();
    let args = json!([{ "when": "hard", "args": ["--force"] }, "--", "{x}"]);
    let source = json!({ "type": "cli", "command": fixture(), "args": ["args"] });
    user.apply(&json!({
        "tools": [{ "id": "t", "source": source, "actions": [action("a", &["hard", "x"], json!({ "args": args }))] }],
        "loadouts": { "l": { "toolIds": ["t"], "pin": { "t": { "hard": false } } } },
    }));
    assert_refused(&user, "t.a", &json!({ "x": "--force" }));
    pinned(&user, "t.a", &json!({ "x": "force" })).ok();
}
