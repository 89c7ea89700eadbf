//! The operator's terms for managing, and which edits of a loadout need a person.

use kitbag_core::{Era, Error, ErrorCode};
use kitbag_engine::ManagePolicy;
use serde_json::json;

use crate::{
    peer::{Peer, failure},
    world::World,
};

#[tokio::test]
async fn only_an_edit_that_surely_narrows_needs_no_approval() {
    let world = World::new().await;
    let mut peer = Peer::connect(world.live().await.managing(ManagePolicy::default()), Era::Modern);
    let before = json!({
        "toolIds": ["lab.*e*", "lab.burn"], "exposure": { "lab.*k": "hidden", "lab.echo": "search" },
        "confirm": ["lab.burn"], "pin": { "lab.echo": { "a": 1 } }, "auditContent": true,
    });
    for (key, value, narrows) in [
        ("toolIds", json!(["lab.*e*"]), true),
        ("readOnly", json!(true), true),
        ("confirm", json!(["lab.burn", "write"]), true),
        ("exposure", json!({ "lab.*k": "hidden", "lab.echo": "direct", "lab.burn": "hidden" }), true),
        ("toolIds", json!(["lab"]), false),
        ("confirm", json!([]), false),
        ("exposure", json!({}), false),
        ("exposure", json!({ "lab.*k": "hidden", "lab.peek": "search" }), false),
        ("pin", json!({}), false),
        ("resources", json!(true), false),
        ("auditContent", json!(false), false),
    ] {
        world.apply(json!({ "loadouts": { "other": before } })).await;
        let (revision, mut after) = (world.toolbox.revision().await.unwrap(), before.clone());
        after[key] = value;
        let answer = peer.call("toolbox_set_loadout", json!({ "name": "other", "loadout": after })).await;
        assert!(narrows || failure(&answer).contains("the user can approve request"), "{answer}");
        assert_eq!(world.toolbox.revision().await.unwrap() > revision, narrows, "{after}: {answer}");
    }
}

#[tokio::test]
async fn an_operators_rule_holds_even_where_no_approval_is_asked() {
    let world = World::new().await;
    let policy = ManagePolicy::default().without_approval().registering(|tool| match tool.id.as_str() {
        "fine" => Ok(()),
        _ => Err(Error::new(ErrorCode::Unsupported, "not here")),
    });
    let mut peer = Peer::connect(world.live().await.managing(policy), Era::Modern);
    let starts = world.starts();
    let tool = |id| json!({ "definition": { "id": id, "source": { "type": "mcp", "command": "lab" } } });
    assert!(failure(&peer.call("toolbox_connect", tool("other")).await).contains("not here"));
    peer.call("toolbox_disconnect", json!({ "id": "lab" })).await;
    assert!(failure(&peer.call("toolbox_connect", json!({ "id": "lab" })).await).contains("not here"));
    assert_eq!(world.starts(), starts);
    assert_eq!(
        peer.call("toolbox_connect", tool("fine")).await["result"]["structuredContent"]["changed"],
        true
    );
}
