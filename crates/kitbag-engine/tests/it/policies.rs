//! What a loadout or a tool asks of a granted call: limits, pins, narrowing, budgets and output schemas.

use kitbag_contract::Behaviour;
use kitbag_core::{ErrorCode, ToolResult};
use kitbag_engine::ViewRequest;
use kitbag_ports::{Shelf, Write};
use serde_json::json;

use crate::rig::*;

#[test]
fn a_rate_limit_refuses_at_once_and_says_when_to_retry() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        let view = rig.agent(json!({ "rateLimit": { "calls": 2, "perMs": 10_000_000 } })).await;
        view.call(request("notes.read")).await.unwrap();
        let age = async |seconds: i64| {
            // Processes share the wall clock, which cannot be paused, so the stored times are moved back.
            let (key, usage) = rig.stored("rates").await.remove(0);
            let mut usage = value(&usage);
            for step in usage["recent"].as_array_mut().unwrap() {
                step[0] = (step[0].as_i64().unwrap() - seconds * 1000).into();
            }
            let write = Write::Set { shelf: Shelf("rates"), key, value: Some(text(usage)) };
            rig.store().write(rig.owner(), vec![write]).await.unwrap();
        };
        age(4_000).await;
        view.call(request("notes.write")).await.unwrap();
        let error = rig.view_of("agent").await.call(request("notes.read")).await.unwrap_err();
        let wait: f64 = error.hint().unwrap().split(' ').nth(2).unwrap().parse().unwrap();
        assert!(error.code() == ErrorCode::RateLimited && (5_000.0..=6_000.0).contains(&wait), "{error:?}");
        rig.call("notes.read").await.unwrap();

        age(6_000).await;
        view.call(request("notes.read")).await.unwrap();
        assert_eq!(code(view.call(request("notes.read")).await), ErrorCode::RateLimited);
    });
}

#[test]
fn a_tools_concurrency_limit_spans_loadouts_and_its_refusal_costs_them_nothing() {
    paused(async {
        let rig = Rig::with_notes(json!({ "rateLimit": { "concurrent": 1 } })).await;
        let view = rig.agent(json!({ "rateLimit": { "calls": 1 } })).await;
        let running = rig.hang().await;
        assert!(view.call(request("notes.read")).await.unwrap_err().message().contains("tool `notes`"));
        running.abort();
        assert!(running.await.is_err());
        view.call(request("notes.read")).await.unwrap();
    });
}

#[test]
fn a_pinned_argument_leaves_the_schema_and_cannot_be_overridden() {
    paused(async {
        let rig = Rig::new();
        let properties = json!({ "repo": { "type": "string" }, "n": { "type": "integer" } });
        let schema = json!({ "type": "object", "properties": properties, "required": ["repo"] });
        rig.put(command("git", schema)).await.unwrap();
        let earlier = rig.agent(json!({ "toolIds": ["git"] })).await;
        let view = rig.agent(json!({ "toolIds": ["git"], "pin": { "git": { "repo": "ours" } } })).await;
        assert!(!view.find("git.run").unwrap().action.input_schema().as_str().contains("repo"));

        for view in [view, earlier] {
            let echo = view.call(with_input("git.run", json!({ "n": 1 }))).await.unwrap();
            assert_eq!(value(&echo.structured_content().unwrap()), json!({ "n": 1, "repo": "ours" }));
            for input in [json!({ "repo": "theirs" }), json!({ "REPO": "theirs" }), json!({ "repo": null })] {
                assert_eq!(code(view.call(with_input("git.run", input)).await), ErrorCode::InvalidInput);
            }
        }
    });
}

#[test]
fn a_narrowed_view_is_never_widened_and_keeps_its_loadouts_rules() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        let view = rig.agent(json!({ "confirm": ["notes.read"] })).await;
        let narrow = view.narrow(&[id("notes.read")]).unwrap();
        let live = rig.live("agent").await.narrow(&[id("notes.read")]).await.unwrap();
        assert_eq!(code(narrow.narrow(&[id("notes.write")])), ErrorCode::UnknownAction);
        assert_eq!(actions(&narrow.narrow(&[id("notes")]).unwrap()), ["notes.read"]);
        assert_eq!(code(narrow.call(request("notes.read")).await), ErrorCode::NotApproved);

        rig.put(server("mail", json!({}))).await.unwrap();
        rig.grant("agent", &["notes", "mail"]).await;
        assert_eq!(actions(&live.current().await.unwrap()), ["notes.read"]);
    });
}

#[test]
fn a_loadout_past_its_listing_budget_is_refused_with_what_to_move() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        for (cap, most) in [("maxDirectActions", 1), ("maxSchemaBytes", 40)] {
            let mut loadout = json!({ "toolIds": ["notes"], cap: most });
            let error = rig.set_loadout(&id("agent"), parse(loadout.clone())).await.unwrap_err();
            assert!(error.message().contains(cap) && error.hint().unwrap().contains("`notes`"), "{error}");
            assert!(rig.prepare(ViewRequest::given(parse(loadout.clone()))).await.is_err());
            loadout["exposure"] = json!({ "notes.write": "search" });
            assert_eq!(rig.agent(loadout).await.actions().len(), 2);
        }
    });
}

#[test]
fn a_refresh_cannot_take_a_loadout_past_its_listing_budget() {
    paused(async {
        let rig = Rig::with_notes(json!({})).await;
        rig.agent(json!({ "maxDirectActions": 2 })).await;
        rig.driver.offer("notes", &["read", "write", "share"]);
        let error = rig.refresh(&id("notes"), true).await.unwrap_err();
        assert!(error.message().contains("maxDirectActions"), "{error}");
    });
}

#[test]
fn a_written_output_schema_is_enforced_but_not_on_the_tools_own_error() {
    paused(async {
        let schema = json!({ "type": "object", "required": ["n"] });
        let actions = json!([{ "name": "run", "outputSchema": schema }]);
        let rig = Rig::offering(capture(actions, &[]), json!({})).await;
        let action =
            json!({ "name": "run", "description": "Runs", "outputSchema": schema, "target": { "args": [] } });
        let git = json!({ "id": "git", "source": { "type": "cli", "command": "git" }, "actions": [action] });
        rig.put(parse(git)).await.unwrap();

        rig.call_with("git.run", json!({ "n": 1 })).await.unwrap();
        assert_eq!(code(rig.call("git.run").await), ErrorCode::InvalidOutput);
        rig.driver.behave("git.run", Behaviour::Answer(ToolResult::text("prose")));
        assert_eq!(code(rig.call("git.run").await), ErrorCode::InvalidOutput);
        // The gate does not check an MCP server's results, since the MCP client does.
        rig.call("notes.run").await.unwrap();

        for action in ["git.run", "notes.run"] {
            rig.driver.behave(action, Behaviour::Fail("out of stock".into()));
            let result = rig.call(action).await.unwrap();
            assert_eq!((result.is_error(), result.joined_text().as_str()), (true, "out of stock"));
        }
    });
}
