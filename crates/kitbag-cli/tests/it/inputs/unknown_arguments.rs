//! An argument that an action does not declare is neither dropped nor sent in silence.

use serde_json::{Value, json};

use super::{add_server, call, server_calls};
use crate::support::{User, fixture, service::empty_api};

fn taking(source: Value, target: Value, schema: Value) -> User {
    let user = User::new();
    let action = json!({ "name": "run", "inputSchema": schema, "target": target });
    user.apply(&json!({ "tools": [{ "id": "t", "source": source, "actions": [action] }] }));
    user
}

#[test]
fn a_misspelt_argument_of_a_written_action_is_refused_with_the_nearest() {
    let user = taking(
        json!({ "type": "cli", "command": fixture(), "args": ["args"] }),
        json!({ "args": [{ "when": "dry_run", "args": ["--dry-run"] }] }),
        json!({ "type": "object", "properties": { "dry_run": { "type": "boolean" } } }),
    );
    for name in ["dryRun", "dry-run", "dryrn"] {
        let refused = call(&user, "t.run", &json!({ name: true }), &[]).fails(2, "did you mean `dry_run`?");
        assert!(refused.stderr.contains(name) && refused.stdout.is_empty(), "{refused:?}");
    }
    user.run(&["call", "t.run", "preview=true"]).fails(2, "t.run(dry_run?: boolean)");
    assert!(user.ok(&["call", "t.run", "dry_run=true"]).contains("--dry-run"));
}

#[test]
fn a_written_schema_is_closed_at_every_depth_unless_it_says_otherwise() {
    let server = empty_api();
    let options = json!({ "type": "object", "properties": { "force": {} } });
    let schema = json!({
        "properties": {
            "options": { "$ref": "#/$defs/options" },
            "steps": { "type": "array", "items": options },
            "labels": { "type": "object" },
            "more": { "properties": { "colour": {} }, "additionalProperties": true },
        },
        "allOf": [{ "properties": { "note": {} } }],
        "$defs": { "options": options },
    });
    let user =
        taking(json!({ "type": "api", "baseUrl": server.url("/") }), json!({ "method": "POST" }), schema);
    for (input, words) in [
        (json!({ "_method": "DELETE" }), "`_method`"),
        (json!({ "options": { "quiet": true } }), "`options/quiet`"),
        (json!({ "steps": [{}, { "Force": true }] }), "`steps/1/Force`"),
        (json!({ "more": { "color": 1 } }), "did you mean `colour`?"),
    ] {
        call(&user, "t.run", &input, &[]).fails(2, words);
    }
    let input = json!({ "note": 1, "labels": { "any": 1 }, "more": { "size": 1 } });
    call(&user, "t.run", &input, &[]).ok();
    assert_eq!(server.requests().iter().map(|request| request.json()).collect::<Vec<_>>(), [input]);
}

#[test]
fn a_servers_open_schema_takes_other_arguments_but_no_near_miss() {
    let user = User::new();
    let schema = json!({ "type": "object", "properties": { "dry_run": {}, "tag1": {}, "id": {} } });
    add_server(&user, &json!([{ "name": "run", "inputSchema": schema }]));
    for name in ["dryRun", "DRY_RUN", "dry_rnu"] {
        call(&user, "srv.run", &json!({ name: true }), &[]).fails(2, "did you mean `dry_run`?");
    }
    let others = json!({ "verbose": true, "tag2": 1, "ip": 1 });
    call(&user, "srv.run", &others, &[]).ok();
    assert_eq!(server_calls(&user), [others]);
}
