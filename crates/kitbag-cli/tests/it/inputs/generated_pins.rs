//! For generated actions, pins and inputs, nothing that goes out has another value for the pinned name.
//!
//! What went out is read here as a lenient receiver would read it, with none of Kitbag's own code.

use std::cell::Cell;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{RngSeed, TestRunner},
};
use serde_json::{Value, json};

use super::{action, add_server, server_calls};
use crate::support::{Agent, User, fixture, service::empty_api};

const NAMES: [&str; 7] = ["owner", "Owner", "owner[]", "owner[$ne]", "filter", "q", "state"];
const TEXTS: [&str; 7] =
    ["acme", "other", "owner", "owner=other", "--owner=other", "--owner", "a&owner=other"];

fn value() -> impl Strategy<Value = Value> {
    select(&TEXTS[..]).prop_map(Value::from).prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..3).prop_map(Value::from),
            prop::collection::vec((select(&NAMES[..]), inner), 1..3).prop_map(Value::from_iter),
        ]
    })
}

fn inputs() -> impl Strategy<Value = Vec<Value>> {
    let member = (select(&["x", "x", "y", "y", "owner", "OWNER", "extra"][..]), value());
    prop::collection::vec(prop::collection::vec(member, 1..3).prop_map(Value::from_iter), 24)
}

/// Calls the action `a` with generated inputs while `owner` is pinned. `send` sets the tool up, has the calls made, and
/// returns the names and values that went out, which are checked against the pin.
fn check<T: std::fmt::Debug>(
    cases: u32,
    targets: impl Strategy<Value = T>,
    send: impl Fn(&T, &dyn Fn(&User, &str) -> Vec<Value>) -> Vec<(String, String)>,
) {
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(15),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..ProptestConfig::default()
    };
    let (pinned, refused) = (Cell::new(0), Cell::new(0));
    let outcome = TestRunner::new(config).run(
        &(targets, select(&["", ".*", ".a"][..]), inputs()),
        |(target, scope, inputs)| {
            let call_each = |user: &User, tool: &str| {
                let pin = json!({ format!("{tool}{scope}"): { "owner": "acme" } });
                user.apply(&json!({ "loadouts": { "l": { "toolIds": [tool], "pin": pin } } }));
                let mut agent = Agent::serve(user, &["--loadout", "l"]);
                let answers: Vec<_> =
                    inputs.iter().map(|input| agent.call(&format!("{tool}_a"), input)).collect();
                refused.set(
                    refused.get() + answers.iter().filter(|it| it.to_string().contains("fixed by")).count(),
                );
                answers
            };
            for (name, value) in send(&target, &call_each) {
                if name.split('[').next().is_some_and(|stem| stem.trim().eq_ignore_ascii_case("owner")) {
                    prop_assert_eq!((name.contains("$ne"), value.as_str()), (false, "acme"), "{}", name);
                    pinned.set(pinned.get() + 1);
                }
            }
            Ok(())
        },
    );
    outcome.unwrap();
    assert!(pinned.get() > cases && refused.get() > cases as usize, "{pinned:?} sent, {refused:?} refused");
}

/// A user with the tool `t`, whose action `a` also takes undeclared arguments.
fn user_with(source: Value, target: &Value) -> User {
    let (user, mut action) = (User::new(), action("a", &["owner", "x", "y"], target.clone()));
    action["inputSchema"]["additionalProperties"] = true.into();
    user.apply(&json!({ "tools": [{ "id": "t", "source": source, "actions": [action] }] }));
    user
}

fn members(object: &Value) -> Vec<(String, String)> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    object.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value))).collect()
}

fn pairs(text: &str, between: char) -> Vec<(String, String)> {
    let decoded = |text: &str| text.replace("%5B", "[").replace("%5D", "]").replace("%24", "$");
    let pairs = text.split(between).filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (decoded(name), decoded(value))).collect()
}

fn http_targets() -> impl Strategy<Value = Value> {
    let mapping = || {
        let places = select(&["query", "header", "cookie", "field", "body", "unmapped"][..]);
        (places, select(&NAMES[..]), select(&["form", "deepObject", "json"][..]), any::<bool>())
    };
    let encodings = select(&["json", "form", "multipart"][..]);
    (mapping(), mapping(), select(&["query", "cookie", "unmapped"][..]), encodings).prop_map(|(x, y, own, encoding)| {
        let (mut parameters, mut fields, mut from) = (Vec::new(), Vec::new(), None);
        for (input, (place, name, style, explode)) in [("x", x), ("y", y), ("owner", (own, "owner", "form", true))] {
            match place {
                "header" => parameters.push(json!({ "from": input, "in": place, "name": name.split('[').next() })),
                "query" | "cookie" => parameters
                    .push(json!({ "from": input, "in": place, "name": name, "style": style, "explode": explode })),
                "field" => fields.push(json!({ "from": input, "name": name, "style": style, "explode": explode })),
                "body" => from = Some(input),
                _ => {}
            }
        }
        let body = json!({ "encoding": encoding, "fields": fields, "from": from });
        json!({ "method": "POST", "path": "/", "parameters": parameters, "body": body })
    })
}

#[test]
fn no_http_request_has_another_value_for_a_pinned_name() {
    check(40, http_targets(), |target, call_each| {
        let server = empty_api();
        call_each(&user_with(json!({ "type": "api", "baseUrl": server.url("/") }), target), "t");
        let mut sent = Vec::new();
        for request in server.requests() {
            sent.extend(pairs(request.target.split_once('?').unwrap_or_default().1, '&'));
            sent.extend(pairs(request.header("cookie").unwrap_or_default(), ';'));
            sent.extend(request.headers.clone());
            let body = request.text();
            match request.header("content-type").unwrap_or_default() {
                "application/json" => sent.extend(members(&request.json())),
                "application/x-www-form-urlencoded" => sent.extend(pairs(&body, '&')),
                _ => sent.extend(body.split("; name=\"").skip(1).map(|part| {
                    let value = part.split("\r\n\r\n").nth(1).unwrap().split("\r\n").next().unwrap();
                    (part.split('"').next().unwrap().to_owned(), value.to_owned())
                })),
            }
        }
        sent
    });
}

#[test]
fn no_command_line_has_another_value_for_a_pinned_name() {
    let entries = ["{x}", "--{x}", "--{x}={y}", "--owner={y}", "--title={y}", "{x}={y}", "--", "--", "{y}"];
    let templates = (any::<bool>(), prop::collection::vec(select(entries.to_vec()), 1..4));
    check(24, templates, |(is_joined, rest), call_each| {
        let own: &[&str] = if *is_joined { &["--owner={owner}"] } else { &["--owner", "{owner}"] };
        let source = json!({ "type": "cli", "command": fixture(), "args": ["args"] });
        let mut sent = Vec::new();
        for answer in call_each(&user_with(source, &json!({ "args": ([own, rest].concat()) })), "t") {
            let args =
                answer["result"]["structuredContent"]["result"].as_array().cloned().unwrap_or_default();
            let args: Vec<_> = args.iter().map(|arg| arg.as_str().unwrap()).collect();
            for (at, arg) in
                args.iter().enumerate().filter(|(_, arg)| arg.starts_with("--") || arg.contains('='))
            {
                let (name, value) = arg.split_once('=').unwrap_or((arg, args.get(at + 1).unwrap_or(&"")));
                sent.push((name.trim_start_matches('-').to_owned(), value.to_owned()));
            }
        }
        sent
    });
}

#[test]
fn no_graphql_request_has_another_value_for_a_pinned_name() {
    let target = json!({ "document": "query ($owner: ID, $x: X, $y: Y) { a(owner: $owner, x: $x, y: $y) }" });
    check(6, Just(target), |target, call_each| {
        let server = empty_api();
        call_each(&user_with(json!({ "type": "graphql", "url": server.url("/") }), target), "t");
        server.requests().iter().flat_map(|request| members(&request.json()["variables"])).collect()
    });
}

#[test]
fn no_mcp_call_has_another_value_for_a_pinned_name() {
    let schema = json!({ "type": "object", "properties": { "owner": {}, "x": {} } });
    check(6, Just(json!([{ "name": "a", "inputSchema": schema }])), |tools, call_each| {
        let user = User::new();
        add_server(&user, tools);
        call_each(&user, "srv");
        server_calls(&user).iter().flat_map(members).collect()
    });
}
