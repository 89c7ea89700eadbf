//! Approvals, pins and listing budgets of a loadout, holds, and the effect of a GraphQL document.

use kitbag_core::{Capture, Drift, Effect, GraphqlTarget, Hold, Loadout, Tool, View};
use serde_json::{Value, json};

use crate::{catalog, granting, parse, server, tool};

fn capture(actions: Value) -> Capture {
    parse(&json!({ "actions": actions }))
}

fn notes(actions: Value) -> Tool {
    Tool::new(server("notes"), Some(capture(actions).into())).unwrap()
}

#[test]
fn confirming_an_effect_covers_the_more_harmful_ones() {
    let tool = notes(json!([
        { "name": "get", "effect": "read" }, { "name": "put" }, { "name": "drop", "effect": "destructive" },
    ]));
    for (entry, expected) in [
        ("read", [true, true, true]),
        ("write", [false, true, true]),
        ("destructive", [false, false, true]),
        ("notes.*t", [true, true, false]),
    ] {
        let loadout: Loadout = parse(&json!({ "toolIds": ["notes"], "confirm": [entry] }));
        assert_eq!(tool.actions().map(|action| loadout.needs_approval(action)).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_most_exact_pin_wins_and_a_broad_one_skips_actions_without_its_argument() {
    let schema = json!({ "type": "object", "properties": { "repo": {} } });
    let with = |name| json!({ "name": name, "inputSchema": schema });
    let tool = notes(json!([with("get"), with("got"), with("put"), { "name": "ping" }]));
    let mut loadout = granting(&["notes"]);
    for (entry, repo) in [("notes.get", 1), ("notes.g*", 2), ("notes", 3)] {
        loadout.pin.insert(entry.parse().unwrap(), parse(&json!({ "repo": repo })));
    }
    let pins: Vec<_> =
        tool.actions().map(|action| loadout.pins_of(action).get("repo").map(|pin| pin.as_str())).collect();
    assert_eq!(pins, [Some("1"), Some("2"), Some("3"), None]);
}

#[test]
fn a_listing_budget_names_the_fewest_tools_to_move_and_moving_them_lowers_the_estimate() {
    let many: Vec<_> = (0..40).map(|n| format!("a{n}")).collect();
    let many: Vec<_> = many.iter().map(String::as_str).collect();
    let catalog = catalog([tool("big", &many), tool("mid", &["a", "b"]), tool("one", &["a"])]);
    let view = |most: usize, exposure: Value| {
        let loadout =
            json!({ "toolIds": ["big", "mid", "one"], "maxDirectActions": most, "exposure": exposure });
        View::resolve(&catalog, parse::<Loadout>(&loadout))
    };
    let hint = |most| {
        view(most, json!({})).check_listing_budget().err().map(|error| error.hint().unwrap().to_owned())
    };
    assert_eq!(hint(43), None);
    assert_eq!(hint(3).unwrap(), "move `big` (40) to `search`");
    assert_eq!(hint(2).unwrap(), "move `big` (40) and `mid` (2) to `search`");

    let moved = view(3, json!({ "big": "search" }));
    moved.check_listing_budget().unwrap();
    assert!(moved.estimated_tokens() < view(43, json!({})).estimated_tokens());
}

#[test]
fn only_a_change_that_could_break_or_harm_is_held() {
    let needing = |names: &[&str]| json!({ "type": "object", "required": names });
    let tool = notes(json!([{ "name": "a", "inputSchema": needing(&["x"]) }, { "name": "b" }]));
    for (now, hold) in [
        (json!({ "name": "a", "inputSchema": needing(&[]), "effect": "read", "description": "New" }), None),
        (json!({ "name": "a", "inputSchema": needing(&["x", "y"]) }), Some(Hold::NeedsInput("y".into()))),
        (json!({ "name": "a", "effect": "destructive" }), Some(Hold::MoreHarmful(Effect::Destructive))),
        (json!({ "name": "c" }), Some(Hold::Gone)),
    ] {
        let drift = Drift::between(&tool, &capture(json!([{ "name": "b" }, now])));
        assert!(drift.actions.contains_key("a") && !drift.actions.contains_key("b"));
        assert_eq!(drift.held.into_values().collect::<Vec<_>>(), Vec::from_iter(hold));
    }
}

#[test]
fn a_graphql_document_reads_only_if_it_has_nothing_but_queries_and_fragments() {
    for document in [
        "{ mutation }",
        "\u{feff}# mutation\nquery mutation($a: In = {b: 1}) @live { a(b: \"} mutation {\") }",
        r#"query { a(b: """ \""" } mutation { """) ...F } fragment F on Q { b }"#,
        "query { a(b: \"é\\",
    ] {
        assert_eq!(GraphqlTarget::new(document).effect(), Effect::Read, "{document}");
    }
    for document in [
        "mutation{a}",
        "subscription { a }",
        "query A { a }, mutation B { b }",
        "# query\rmutation { a }",
        r#"{ a(b: "\\") } mutation { b }"#,
        r##"{ a(b: "#{") } mutation { b }"##,
        r#"{ a(b: "") } """query""" mutation { b }"#,
    ] {
        assert_eq!(GraphqlTarget::new(document).effect(), Effect::Write, "{document}");
    }
}
