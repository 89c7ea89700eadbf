//! What models write by habit: `null` for an argument that they leave out, and `7.0` for an integer.

use serde_json::{Value, json};

use super::{add_server, call, server_calls};
use crate::support::{User, fixture};

#[test]
fn null_for_an_optional_argument_is_absent_unless_the_schema_takes_null() {
    let user = User::new();
    let (text, nullable) =
        (json!({ "type": "string" }), json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }));
    let inner = json!({ "type": "object", "properties": { "note": text } });
    let properties = json!({
        "id": text, "note": text, "kind": { "enum": ["a"] }, "due": nullable, "any": {},
        "rows": { "anyOf": [{ "type": "array", "items": inner }, { "type": "null" }] },
    });
    let schema = json!({ "type": "object", "properties": properties, "required": ["id"] });
    add_server(&user, &json!([{ "name": "put", "inputSchema": schema }]));

    let input = json!({ "id": "a", "note": null, "kind": null, "due": null, "any": null, "rows": [{ "note": null }] });
    call(&user, "srv.put", &input, &[]).ok();
    call(&user, "srv.put", &json!({ "id": null }), &[]).fails(2, "`id`");
    assert_eq!(server_calls(&user), [json!({ "id": "a", "due": null, "any": null, "rows": [{}] })]);
}

#[test]
fn a_whole_number_for_an_integer_is_sent_without_a_fraction_and_with_every_digit() {
    let user = User::new();
    let properties = json!({
        "count": { "type": "integer", "default": 3 },
        "ids": { "type": "array", "items": { "type": "integer" } },
        "ratio": { "type": "number" },
    });
    let action = json!({ "name": "run", "inputSchema": { "properties": properties }, "target": { "args": ["{count}", "{ids}", "{ratio}"] } });
    user.apply(&json!({
        "tools": [{ "id": "t", "source": { "type": "cli", "command": fixture(), "args": ["args"] }, "actions": [action] }],
        "loadouts": { "l": { "toolIds": ["t"], "pin": { "t": { "count": 7 } } } },
    }));
    let sent = |flags: &[&str]| {
        serde_json::from_str::<Value>(&user.ok(&[&["call", "t.run"], flags].concat())).unwrap()
    };

    let input = r#"{"count":7.0,"ids":[1e3,-2.50e1,-0.0,9007199254740993.0,0.5e1],"ratio":7.0}"#;
    assert_eq!(sent(&["--input", input]), json!(["7", "1000", "-25", "0", "9007199254740993", "5", "7.0"]));
    assert_eq!(sent(&["--input", r#"{"count":null}"#]), json!(["3"]));
    assert_eq!(sent(&["count=7.0", "--loadout", "l"]), json!(["7"]));
    user.run(&["call", "t.run", "count=7.5"]).fails(2, "`count`");
}
