//! A tool's questions, in each era.

use std::time::Duration;

use kitbag_core::Era;
use serde_json::{Value, json};

use crate::world::{World, question};

fn retry(name: &str, parked: &Value, answers: Value) -> Value {
    json!({ "name": name, "requestState": parked["result"]["requestState"], "inputResponses": answers })
}

fn keys(parked: &Value) -> Vec<String> {
    assert_eq!(parked["result"]["resultType"], "input_required", "{parked}");
    parked["result"]["inputRequests"].as_object().unwrap().keys().cloned().collect()
}

#[tokio::test]
async fn questions_go_together_a_missing_answer_is_asked_again_and_progress_follows_the_retry() {
    let mut world = World::new().await;
    let mut peer = world.attentive_peer(Era::Modern).await;
    peer.hold(json!({ "progressToken": "first" })).await;
    let held = world.held().await;
    tokio::spawn(async move {
        let caller = held.call.caller.clone();
        let (a, b) = tokio::join!(caller.ask(question("a")), caller.ask(question("b")));
        caller.progress(kitbag_ports::Progress::new(1.0, None, None));
        held.answer(&format!(r#"{{"structuredContent":[{},{}]}}"#, a.unwrap(), b.unwrap()));
    });

    let both = peer.next().await;
    let [a, b] = &keys(&both)[..] else { panic!("{both}") };
    let one = peer.ask("tools/call", retry("lab_hold", &both, json!({ a: { "n": 1 }, "stray": {} }))).await;
    assert_eq!(keys(&one), [b.as_str()]);
    let mut last = retry("lab_hold", &one, json!({ b: { "n": 2 } }));
    last["_meta"]["progressToken"] = json!("last");
    peer.send("tools/call", last).await;
    assert_eq!(peer.next().await["params"]["progressToken"], "last");
    assert_eq!(peer.next().await["result"]["structuredContent"], json!([{ "n": 1 }, { "n": 2 }]));
}

#[tokio::test]
async fn a_question_keeps_the_key_that_its_tool_gave_it_unless_that_is_taken() {
    let mut world = World::new().await;
    let mut peer = world.attentive_peer(Era::Modern).await;
    peer.hold(json!({})).await;
    let held = world.held().await;
    tokio::spawn(async move {
        let ask = |text| held.call.caller.ask(question(text).with_key("name"));
        _ = tokio::join!(ask("a"), ask("b"));
        held.answer("{}");
    });

    let mut keys = keys(&peer.next().await);
    keys.sort();
    assert_eq!(keys, ["input-1", "name"]);
}

#[tokio::test]
async fn a_request_state_works_once_and_only_for_its_own_client_and_request() {
    let world = World::new().await;
    world.offer(json!(true)).await;
    let mut peer = world.attentive_peer(Era::Modern).await;
    let parked = peer.ask("prompts/get", json!({ "name": "lab_greet" })).await;
    let good = retry("lab_greet", &parked, json!({ &keys(&parked)[0]: { "action": "decline" } }));

    let altered = [
        ("requestState", json!("other")),
        ("arguments", json!({ "a": "1" })),
        ("inputResponses", json!({ "a": 1 })),
    ];
    for (member, value) in altered {
        let mut bad = good.clone();
        bad[member] = value;
        assert_eq!(peer.ask("prompts/get", bad).await["error"]["code"], -32602, "{member}");
    }
    assert_eq!(peer.ask("tools/call", good.clone()).await["error"]["code"], -32602);
    let mut stranger = world.attentive_peer(Era::Modern).await;
    assert_eq!(stranger.ask("prompts/get", good.clone()).await["error"]["code"], -32602);

    let done = peer.ask("prompts/get", good.clone()).await;
    assert_eq!(done["result"]["messages"][0]["content"]["text"], r#"{"action":"decline"}"#);
    assert_eq!(peer.ask("prompts/get", good).await["error"]["code"], -32602);
}

#[tokio::test(start_paused = true)]
async fn a_parked_call_expires() {
    let mut world = World::new().await;
    let mut peer = world.attentive_peer(Era::Modern).await;
    peer.hold(json!({})).await;
    let held = world.held().await;
    let (answer, parked) = tokio::join!(held.call.caller.ask(question("a")), peer.next());
    assert!(answer.is_err());
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(held.reply.is_closed());
    assert_eq!(peer.ask("tools/call", retry("lab_hold", &parked, json!({}))).await["error"]["code"], -32602);
}

#[tokio::test]
async fn a_legacy_question_is_withdrawn_when_its_call_is_cancelled() {
    let mut world = World::new().await;
    let mut peer = world.attentive_peer(Era::Legacy).await;
    let call = peer.hold(json!({})).await;
    let held = world.held().await;
    let (answer, asked) = tokio::join!(held.call.caller.ask(question("a")), async {
        let asked = peer.next().await;
        peer.notify("notifications/cancelled", json!({ "requestId": call })).await;
        asked
    });
    assert!(answer.is_err());
    let withdrawn = peer.next().await;
    assert_eq!(withdrawn["method"], "notifications/cancelled");
    assert_eq!(withdrawn["params"]["requestId"], asked["id"]);
}

#[tokio::test]
async fn a_modern_client_on_a_stream_counts_as_a_single_agent() {
    let mut world = World::new().await;
    let mut peer = world.attentive_peer(Era::Modern).await;
    peer.hold(json!({})).await;
    assert!(world.held().await.call.caller.is_sole());
}
