//! Results past their budget, and their handles.

use kitbag_contract::Behaviour;
use kitbag_core::{ErrorCode, Limits, OfferingKind, Result, ToolResult};
use kitbag_engine::{LiveView, OfferingRequest};
use kitbag_ports::{Operation, Unattended};
use serde_json::{Value, json};

use crate::rig::*;

async fn answering(rig: &Rig, result: ToolResult, keys: Value) -> LiveView {
    rig.put(server("notes", json!({ "maxOutputBytes": 16 << 20 }))).await.unwrap();
    rig.driver.behave("notes.read", Behaviour::Answer(result));
    rig.agent(keys).await;
    rig.live("agent").await
}

fn meta(page: &ToolResult) -> Value {
    value(page.as_json())["_meta"]["dev.kitbag/result"].take()
}

fn body(page: &ToolResult) -> String {
    value(page.content().last().unwrap())["text"].as_str().unwrap().to_owned()
}

async fn handle(live: &LiveView) -> Value {
    meta(&live.call(request("notes.read")).await.unwrap())["handle"].take()
}

async fn read(live: &LiveView, query: Value) -> Result<ToolResult> {
    live.read_result(&parse(query), &Unattended).await
}

/// The text of the preview and of each page after it, which all have to be within `budget`.
async fn pages(live: &LiveView, budget: usize) -> Vec<String> {
    let (mut page, mut all) = (live.call(request("notes.read")).await.unwrap(), Vec::new());
    loop {
        assert!(page.as_json().as_str().len() <= budget, "{} bytes", page.as_json().as_str().len());
        all.push(body(&page));
        let meta = meta(&page);
        if meta["nextOffset"].is_null() {
            return all;
        }
        page = read(live, json!({ "handle": meta["handle"], "offset": meta["nextOffset"] })).await.unwrap();
    }
}

#[test]
fn two_megabytes_arrive_within_the_budget_and_are_read_whole_by_paging() {
    paused(async {
        let whole: String =
            (0..40_000).map(|n| format!("{n}: \"é漢🙂\" \\ \u{1b} and some more plain text\n")).collect();
        assert!(whole.len() > 1_900_000);
        let whole = whole + &"x".repeat(200_000);
        let live = answering(&Rig::new(), ToolResult::text(&whole), json!({ "resultBudget": 50_000 })).await;
        assert!(pages(&live, 50_000).await.concat() == whole);
    });
}

#[test]
fn the_least_budget_holds_even_with_a_fence() {
    for is_untrusted in [false, true] {
        paused(async {
            let (whole, keys) =
                ("\u{1}🙂".repeat(200), json!({ "resultBudget": 500, "markUntrusted": is_untrusted }));
            let live = answering(&Rig::new(), ToolResult::failure(&whole), keys).await;
            assert!(live.call(request("notes.read")).await.unwrap().is_error());
            let pages = pages(&live, 500).await;
            assert!(pages.iter().all(|page| page.starts_with("<untrusted-") == is_untrusted));
            let inner: String =
                pages.iter().map(|page| page.lines().nth(is_untrusted.into()).unwrap()).collect();
            assert_eq!(inner, whole);
        });
    }
}

#[test]
fn a_result_within_its_budget_is_untouched_and_not_stored() {
    paused(async {
        let (rig, result) = (Rig::new(), ToolResult::structured(&text(json!({ "a": 1 }))));
        let live = answering(&rig, result.clone(), json!({ "resultBudget": 500 })).await;
        assert_eq!(live.call(request("notes.read")).await.unwrap().as_json(), result.as_json());
        assert!(rig.stored("results").await.is_empty());
    });
}

#[test]
fn another_process_searches_a_result_and_selects_from_it() {
    paused(async {
        let items: Vec<_> = (0..2_000).map(|n| json!({ "a/b": format!("İtem-{n}-x") })).collect();
        let (rig, result) = (Rig::new(), ToolResult::structured(&text(json!({ "items": items }))));
        let handle = handle(&answering(&rig, result, json!({ "resultBudget": 1_000 })).await).await;
        let live = rig.neighbour().live("agent").await;
        let ask = async |key: &str, what: Value| read(&live, json!({ "handle": handle, key: what })).await;

        assert_eq!(body(&ask("pointer", json!("/items/1999/a~1b")).await.unwrap()), "İtem-1999-x");
        let found = body(&ask("search", json!("TEM-1234-X")).await.unwrap());
        let (offset, line) = found.strip_prefix("offset ").unwrap().trim_end().split_once(": ").unwrap();
        assert!(line.contains("İtem-1234-x"));
        assert!(body(&ask("offset", offset.parse().unwrap()).await.unwrap()).starts_with(line));
        assert_eq!(body(&ask("search", json!("absent")).await.unwrap()), "There is no match.");
        for (key, wrong) in
            [("pointer", json!("/items/2000")), ("pointer", json!("items")), ("offset", json!(1 << 30))]
        {
            assert_eq!(code(ask(key, wrong).await), ErrorCode::InvalidInput);
        }
    });
}

#[test]
fn a_handle_works_for_its_own_loadout_while_it_is_granted_and_unexpired() {
    paused(async {
        let (rig, keys) = (Rig::new(), json!({ "resultBudget": 500 }));
        let live = answering(&rig, ToolResult::text(&"x".repeat(2_000)), keys.clone()).await;
        let query = json!({ "handle": handle(&live).await });
        read(&live, query.clone()).await.unwrap();

        rig.grant("other", &["notes"]).await;
        let narrow = live.narrow(&[id("notes.write")]).await.unwrap();
        for stranger in [rig.live("other").await, rig.follow(None).await.unwrap(), narrow] {
            assert_eq!(code(read(&stranger, query.clone()).await), ErrorCode::UnknownHandle);
        }
        rig.grant("agent", &["notes.write"]).await;
        assert_eq!(code(read(&live, query.clone()).await), ErrorCode::UnknownHandle);

        rig.agent(keys).await;
        rig.expire("resultlabels").await;
        assert_eq!(code(read(&live, query).await), ErrorCode::UnknownHandle);
        handle(&live).await;
        assert_eq!(rig.stored("results").await.len(), 1);
    });
}

#[test]
fn stored_results_are_bounded_and_one_that_cannot_be_kept_is_still_previewed() {
    paused(async {
        let mut limits = Limits::default();
        limits.stored_result_bytes = 5_000;
        let rig = Rig::built(|builder| builder.limits(limits));
        let live =
            answering(&rig, ToolResult::text(&"x".repeat(2_000)), json!({ "resultBudget": 500 })).await;
        for _ in 0..5 {
            read(&live, json!({ "handle": handle(&live).await })).await.unwrap();
        }
        assert_eq!(rig.stored("results").await.len(), 2);

        rig.driver.behave("notes.read", Behaviour::Answer(ToolResult::text(&"x".repeat(9_000))));
        let preview = live.call(request("notes.read")).await.unwrap();
        assert!(body(&preview).starts_with("xxx") && preview.joined_text().contains("could not be kept"));
    });
}

#[test]
fn a_resource_or_a_prompt_that_is_read_as_a_tool_keeps_to_the_budget() {
    let prompt = Operation::GetPrompt { name: "notes_plan".into(), arguments: None };
    for (operation, own, other) in
        [(Operation::Read("n://a".into()), "resources", "prompts"), (prompt, "prompts", "resources")]
    {
        paused(async {
            let offerings = [(OfferingKind::Resource, "n://a"), (OfferingKind::Prompt, "plan")];
            let rig = Rig::offering(capture(json!([{ "name": "read" }]), &offerings), json!({})).await;
            rig.agent(json!({ own: "tools", "resultBudget": 500 })).await;
            let live = rig.live("agent").await;
            let long = json!({ "type": "text", "text": "x".repeat(2_000) + "end" });
            let answer = json!({ "contents": [long], "messages": [{ "role": "user", "content": long }] });
            rig.driver.reply("notes", Ok(text(answer)));
            let preview = live.request_as_result(OfferingRequest::new(operation)).await.unwrap();
            assert!(preview.as_json().as_str().len() <= 500);
            let query = json!({ "handle": meta(&preview)["handle"], "offset": 2_000 });
            assert_eq!(body(&read(&live, query.clone()).await.unwrap()), "end");

            rig.agent(json!({ other: "tools", "resultBudget": 500 })).await;
            assert_eq!(code(read(&live, query).await), ErrorCode::UnknownHandle);
        });
    }
}
