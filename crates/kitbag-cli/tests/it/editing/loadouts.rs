//! `kitbag loadout edit`.

use serde_json::{Value, json};

use super::run;
use crate::support::{User, command_tool, shop::Shop};

fn with_loadout(flags: &str) -> (User, Shop) {
    let user = User::new();
    let shop = Shop::open(&user);
    user.apply(&json!({ "tools": [command_tool("prog", &["args"])] }));
    run(&user, &format!("loadout set work {flags}")).ok();
    (user, shop)
}

fn shown(user: &User) -> Value {
    user.json(&["loadout", "show", "work"])
}

const GUARDED: &str = "shop --confirm write --confirm shop.look --pin shop:amount=5 --pin shop:note=a \
    --hide shop.look --rate-limit 5/min --max-concurrent 2 --result-budget 900 --max-direct 9 \
    --max-schema-bytes 9000 --read-only --mark-untrusted --audit-content --resources --description Work";

#[test]
fn only_what_is_named_changes() {
    let (user, _shop) = with_loadout(GUARDED);
    let mut expected = shown(&user);
    run(&user, "loadout edit work --add prog --search prog --rate-limit 9/s --pin shop:amount=6").ok();
    (expected["toolIds"], expected["exposure"]["prog"]) = (json!(["shop", "prog"]), json!("search"));
    expected["rateLimit"] = json!({ "calls": 9, "perMs": 1000, "concurrent": 2 });
    expected["pin"]["shop"]["amount"] = json!(6);
    assert_eq!(shown(&user), expected);
}

#[test]
fn each_protection_and_limit_can_be_taken_out_by_name_without_a_yes() {
    let (user, _shop) = with_loadout(GUARDED);
    run(&user, "loadout edit work --no-read-only --no-pin shop:note --no-confirm write --no-rate-limit").ok();
    let left = shown(&user);
    assert_eq!(
        [&left["pin"], &left["confirm"], &left["rateLimit"]],
        [&json!({ "shop": { "amount": 5 } }), &json!(["shop.look"]), &json!({ "concurrent": 2 })]
    );
    let rest = "--no-pin shop --no-confirm shop.look --no-hide shop.look --no-max-concurrent --no-result-budget \
        --no-max-direct --no-max-schema-bytes --no-mark-untrusted --no-audit-content --no-resources --description=";
    run(&user, &format!("loadout edit work {rest}")).ok();
    assert_eq!(shown(&user), json!({ "toolIds": ["shop"] }));
}

#[test]
fn a_protection_that_would_go_as_a_side_effect_needs_a_yes() {
    let (user, _shop) = with_loadout("shop prog --hide shop --pin shop:amount=5");
    run(&user, "loadout edit work --search shop.*").fails(3, "`hidden` for `shop.pay`");
    run(&user, "loadout edit work --direct shop.pay").ok();
    run(&user, "loadout edit work --pin shop.p*:amount=6").fails(3, "the pin of `amount`");
    run(&user, "loadout edit work --pin shop.p*:amount=6 --yes").ok();
}

#[test]
fn what_is_removed_is_no_longer_granted_whichever_entry_granted_it() {
    let (user, _shop) = with_loadout("* --direct shop.look");
    let listed = || user.listed(&["--loadout", "work"]);
    run(&user, "loadout edit work --remove prog.run --remove shop").ok();
    assert_eq!(listed(), [""; 0]);
    run(&user, "loadout edit work --add prog.run").fails(3, "`hidden` for `prog.run`");
    run(&user, "loadout edit work --add prog.run --yes").ok();
    assert_eq!(listed(), ["prog.run"]);

    run(&user, "loadout set work shop.pay shop.look prog --yes").ok();
    run(&user, "loadout edit work --remove shop").ok();
    assert_eq!(shown(&user), json!({ "toolIds": ["prog"] }));
}

#[test]
fn a_mistake_is_refused_and_an_entry_of_a_removed_tool_blocks_no_edit() {
    let (user, _shop) = with_loadout("shop prog --confirm prog --hide prog.run");
    run(&user, "loadout edit work --remove shpo").fails(2, "did you mean `shop`?");
    run(&user, "loadout edit work --add shop.lok").fails(2, "did you mean `shop.look`?");
    run(&user, "loadout edit work --no-confirm write").fails(2, "it has `prog`");
    run(&user, "loadout edit wrok --add shop").fails(3, "did you mean `work`?");
    run(&user, "remove prog").ok();
    run(&user, "loadout edit work --confirm write").ok();
    run(&user, "loadout edit work --remove prog").ok();
    assert_eq!(shown(&user)["toolIds"], json!(["shop"]));
}
