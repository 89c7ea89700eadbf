//! Arguments whose names a model's API would refuse.

use serde_json::{Value, json};

use super::{add_server, server_calls};
use crate::support::{Agent, User, service::empty_api};

fn is_safe(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

/// The name under which the argument `own` is listed. The tests give each argument its own name as its description.
fn listed_as(schema: &Value, own: &str) -> String {
    let mut properties = schema["properties"].as_object().unwrap().iter();
    properties.find(|(_, property)| property["description"] == own).unwrap().0.clone()
}

fn server_with(names: &[&str]) -> User {
    let user = User::new();
    let properties: Value =
        names.iter().map(|name| (*name, json!({ "type": "integer", "description": name }))).collect();
    let schema = json!({ "type": "object", "properties": properties, "required": [names[0]] });
    add_server(&user, &json!([{ "name": "list", "description": "Lists", "inputSchema": schema }]));
    user
}

#[test]
fn arguments_with_unsafe_names_are_listed_under_distinct_safe_names_and_sent_under_their_own() {
    let long = ["a".repeat(65), "a".repeat(66)];
    let names = [
        "page[size]",
        "page_size",
        "$filter",
        "@filter",
        "Sent<",
        "Sent>",
        "Sent",
        "名前",
        "住所",
        "",
        &long[0],
        &long[1],
    ];
    let user = server_with(&names);
    user.ok(&["loadout", "set", "found", "srv", "--search", "srv"]);
    let mut agent = Agent::serve(&user, &[]);
    let schema = agent.request("tools/list", &json!({}))["result"]["tools"][0]["inputSchema"].clone();
    let listed = names.map(|own| listed_as(&schema, own));
    assert!(listed.iter().all(|name| is_safe(name)), "{listed:?}");
    assert_eq!(
        (&*listed[1], &*listed[4], &schema["required"]),
        ("page_size", "Sent_lt", &json!([listed[0]]))
    );

    let mut searcher = Agent::serve(&user, &["--loadout", "found"]);
    let found = searcher.call("toolbox_search", &json!({ "query": "srv.list" }));
    assert_eq!(found["result"]["structuredContent"]["results"][0]["inputSchema"], schema);

    let (by_listed, by_own): (Value, Value) =
        (listed.iter().zip(0..).collect(), names.into_iter().zip(0..).collect());
    agent.text("srv_list", &by_listed);
    agent.text("srv_list", &by_own);
    searcher.text("toolbox_call", &json!({ "id": "srv.list", "input": by_listed }));
    assert_eq!(server_calls(&user), [by_own.clone(), by_own.clone(), by_own]);
}

#[test]
fn a_documents_parameter_goes_out_under_its_own_name() {
    let (user, server) = (User::new(), empty_api());
    let parameters = ["page[size]", "$top"]
        .map(|name| json!({ "name": name, "in": "query", "schema": { "type": "integer" } }));
    let paths = json!({ "/items": { "get": { "operationId": "list", "parameters": parameters } } });
    let document = user.write("api.json", json!({ "openapi": "3.1.0", "paths": paths }).to_string());
    user.ok(&["add", "api", "--openapi", &document, "--base-url", &server.url("/")]);

    user.ok(&["call", "api.list", "page_size=5", "$top=2"]);
    assert_eq!(server.requests()[0].target, "/items?page%5Bsize%5D=5&%24top=2");
    user.run(&["call", "api.list", "top=1", "$top=2"]).fails(2, "under two names");
    user.run(&["call", "api.list", "pageSize=1"]).fails(2, "did you mean `page_size`?");
}

#[test]
fn a_pin_holds_under_the_listed_name_too() {
    let user = server_with(&["$top", "@top", "Sent<"]);
    user.ok(&["loadout", "set", "l", "srv", "--pin", "srv:Sent<=1", "--pin", "srv:@top=1"]);
    let mut agent = Agent::serve(&user, &["--loadout", "l"]);
    let schema = agent.request("tools/list", &json!({}))["result"]["tools"][0]["inputSchema"].clone();
    let top = listed_as(&schema, "$top");
    assert_eq!(schema["properties"].as_object().unwrap().len(), 1);

    for name in ["Sent_lt", "Sent<"] {
        let refused = agent.call("srv_list", &json!({ &top: 5, name: 2 }));
        assert!(refused.to_string().contains("fixed by the loadout"), "{refused}");
    }
    agent.text("srv_list", &json!({ top: 5 }));
    assert_eq!(server_calls(&user), [json!({ "$top": 5, "Sent<": 1, "@top": 1 })]);
}

#[test]
fn doctor_names_what_a_models_api_would_refuse_while_it_is_listed() {
    let user = User::new();
    let tool = |name, schema| json!({ "name": name, "inputSchema": schema });
    add_server(
        &user,
        &json!([
            tool("either", json!({ "type": "object", "properties": {}, "oneOf": [{ "required": ["a"] }] })),
            tool(
                "old",
                json!({ "type": "object", "properties": { "a": { "type": "string", "required": true } } })
            ),
            tool("mended", json!({ "type": "object", "properties": { "a[]": { "type": "array" } } })),
        ]),
    );
    let report = user.run(&["doctor", "--offline", "--strict"]);
    assert_eq!(report.status, 1, "{report:?}");
    for words in ["`srv.either`", "`oneOf` at the top (Anthropic, OpenAI)", "`srv.old`", "`required`"] {
        assert!(report.stdout.contains(words), "{report:?}");
    }
    assert!(!report.stdout.contains("mended"), "{report:?}");

    user.ok(&["loadout", "set", "l", "srv", "--search", "srv.either", "--search", "srv.old"]);
    let report = user.run(&["doctor", "--offline"]);
    assert!(
        report.stdout.contains("`srv.either` is listed without a loadout") && !report.stdout.contains("`l`"),
        "{report:?}"
    );
}
