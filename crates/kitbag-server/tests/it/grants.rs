//! No way in over MCP reaches a driver for what the view does not allow.

use proptest::{
    collection::btree_map,
    prelude::*,
    sample::{select, subsequence},
    strategy::ValueTree,
    test_runner::TestRunner,
};
use serde_json::json;

use crate::{peer::ERAS, world::World};

const ACTIONS: [&str; 3] = ["echo", "peek", "burn"];
const SELECTORS: [&str; 5] = ["lab", "lab.echo", "lab.peek", "lab.burn", "lab.*e*"];

#[tokio::test]
async fn a_driver_is_reached_only_for_what_is_granted_and_shown() {
    let loadouts = (
        subsequence(&SELECTORS[..], 1..3),
        btree_map(select(&SELECTORS[..]), select(&["direct", "search", "hidden"][..]), 0..4),
        any::<bool>(),
        select(vec![json!(false), json!(true), json!("tools")]),
    );
    let (world, mut runner) = (World::new().await, TestRunner::deterministic());
    // The clients stay connected, so each loadout also revokes the one before it.
    let mut peers = [world.peer(ERAS[0]).await, world.peer(ERAS[1]).await];
    let (mut allowed, mut withheld) = (0, 0);
    for round in 0..120 {
        let (granted, exposure, read_only, offer) = loadouts.new_tree(&mut runner).unwrap().current();
        let loadout = json!({
            "toolIds": granted, "exposure": exposure, "readOnly": read_only, "resources": offer, "prompts": offer,
        });
        world.apply(json!({ "loadouts": { "agent": loadout } })).await;
        let shown = |name: &str| {
            let id = format!("lab.{name}");
            let by_rank = [id.as_str(), if name.contains('e') { "lab.*e*" } else { "" }, "lab"];
            let is_granted =
                by_rank.iter().any(|entry| granted.contains(entry)) && (!read_only || name == "peek");
            let how = by_rank.iter().find_map(|entry| exposure.get(entry).copied()).unwrap_or("direct");
            Some(how).filter(|how| is_granted && *how != "hidden")
        };
        let everything = || ACTIONS.into_iter().chain(["hold"]).filter_map(shown);
        let searches = everything().any(|how| how == "search");

        let peer = &mut peers[round % 2];
        let mut reaches = async |method: &str, params| {
            let id = peer.send(method, params).await;
            while peer.next().await["id"] != id {}
            world.reached()
        };
        for name in ACTIONS {
            let (id, listed) = (format!("lab.{name}"), format!("lab_{name}"));
            let meta = json!({ "dev.kitbag/idempotencyKey": format!("{round} {name}") });
            let (is_direct, is_found) = (shown(name) == Some("direct"), searches && shown(name).is_some());
            for (params, is_allowed) in [
                (json!({ "name": listed }), is_direct),
                (json!({ "name": listed, "_meta": meta }), is_direct),
                (json!({ "name": id }), false),
                (json!({ "name": "toolbox_call", "arguments": { "id": id } }), is_found),
                (json!({ "name": "toolbox_call", "arguments": { "id": listed } }), is_found),
                (json!({ "name": "toolbox_result", "arguments": { "id": id } }), false),
                (json!({ "name": "toolbox_prompt", "arguments": { "name": listed } }), false),
                (json!({ "name": "toolbox_read", "arguments": { "uri": id } }), false),
            ] {
                let expected = Vec::from_iter(is_allowed.then_some(name));
                assert_eq!(reaches("tools/call", params.clone()).await, expected, "{params} under {loadout}");
                *(if is_allowed { &mut allowed } else { &mut withheld }) += 1;
            }
        }
        let offers = offer != false && everything().next().is_some();
        let (read, prompt) =
            (json!({ "uri": "lab://notes" }), json!({ "name": "lab_greet", "arguments": { "a": "1" } }));
        for (method, params, is_allowed) in [
            ("tools/call", json!({ "name": "toolbox_read", "arguments": read }), offers && offer == "tools"),
            (
                "tools/call",
                json!({ "name": "toolbox_prompt", "arguments": prompt }),
                offers && offer == "tools",
            ),
            ("resources/read", read, offers),
            ("prompts/get", prompt, offers),
        ] {
            let expected = Vec::from_iter(is_allowed.then_some("offering"));
            assert_eq!(reaches(method, params.clone()).await, expected, "{params} under {loadout}");
        }
    }
    assert!(allowed > 100 && withheld > 100, "{allowed} allowed, {withheld} withheld");
}
