//! What a loadout bounds: its listing, its results, its rate and its arguments.

#[cfg(unix)]
mod terminal;

use serde_json::{Value, json};

use crate::support::{Agent, User, command_tool, shop::Shop, words};

#[test]
fn flags_set_every_key_of_a_loadout_and_a_lost_protection_is_named() {
    let user = User::new();
    let _shop = Shop::open(&user);
    user.ok(&words(
        "loadout set all shop --description Everything --search shop.pay --read-only --resources --prompts=tools \
         --confirm write --pin shop.pay:amount=5 --pin shop.pay:note=5 --rate-limit 10/2min --max-concurrent 2 \
         --result-budget 4000 --max-direct 5 --max-schema-bytes 9000 --mark-untrusted --audit-content",
    ));
    let written = json!({
        "description": "Everything", "toolIds": ["shop"], "exposure": { "shop.pay": "search" }, "readOnly": true,
        "resources": true, "prompts": "tools", "confirm": ["write"], "pin": { "shop.pay": { "amount": 5, "note": "5" } },
        "rateLimit": { "calls": 10, "perMs": 120_000, "concurrent": 2 }, "resultBudget": 4000,
        "maxDirectActions": 5, "maxSchemaBytes": 9000, "markUntrusted": true, "auditContent": true,
    });
    assert_eq!(user.json(&words("loadout show all")), written);
    assert!(user.ok(&words("loadout show all")).contains("10/2min"));

    let replaced = user.run(&words("loadout set all shop --read-only --yes"));
    assert!(
        ["would lose `markUntrusted`", "`--result-budget 4000`"]
            .iter()
            .all(|it| replaced.stderr.contains(it))
            && !replaced.stderr.contains("readOnly"),
        "{replaced:#?}"
    );
    for (flag, cause) in
        [("--rate-limit often", "not a rate"), ("--pin amount=5", "ID:ARG=V"), ("--confirm wirte", "wirte")]
    {
        user.run(&words(&format!("loadout set bad shop {flag}"))).fails(2, cause);
    }
}

#[test]
fn a_listing_past_its_cap_says_what_to_move_and_moving_it_saves_tokens() {
    let user = User::new();
    let _shop = Shop::open(&user);
    user.add_fixture("s", &[]);
    for cap in ["--max-direct 3", "--max-schema-bytes 400"] {
        let refused = user.run(&words(&format!("loadout set lean s shop {cap}"))).fails(2, "move `s`");
        assert!(!refused.stderr.contains("`shop`"), "{refused:#?}");
        user.ok(&words(&format!("loadout set lean s shop {cap} --search s")));
    }
    let [all, lean] =
        ["list", "list -l lean"].map(|list| user.json(&words(list))["estimatedTokens"].as_u64().unwrap());
    assert!(0 < lean && lean < all, "{lean} of {all}");
    assert!(user.run(&["list"]).stderr.contains(&format!("about {all} tokens")));
}

#[test]
fn two_megabytes_arrive_within_the_budget_and_are_read_whole_by_other_processes() {
    const BUDGET: usize = 200_000;
    let user = User::new();
    let mut flood = command_tool("flood", &["flood", "2000000", "line é\"\n."]);
    flood["source"]["maxOutputBytes"] = json!(4_000_000);
    user.apply(&json!({ "tools": [flood] }));
    for name in ["small", "other"] {
        user.ok(&["loadout", "set", name, "flood", "--result-budget", &BUDGET.to_string()]);
    }
    let page = |line: &str| {
        let printed = user.ok(&words(line));
        assert!(printed.len() <= BUDGET, "{} bytes", printed.len());
        serde_json::from_str::<Value>(&printed).unwrap()
    };

    let mut shown = page("call flood.run -l small --json");
    let handle = shown["_meta"]["dev.kitbag/result"]["handle"].as_str().unwrap().to_owned();
    let mut text = String::new();
    loop {
        text.push_str(shown["content"][1]["text"].as_str().unwrap());
        let Some(next) = shown["_meta"]["dev.kitbag/result"]["nextOffset"].as_u64() else { break };
        shown = page(&format!("result {handle} -l small --offset {next} --json"));
    }
    assert!(text == "line é\"\n.".repeat(200_000), "{} bytes", text.len());

    for elsewhere in ["", " -l other"] {
        let refused = user.run(&words(&format!("result {handle}{elsewhere}")));
        assert!(
            refused.status != 0 && refused.stderr.contains("no result under this handle"),
            "{refused:#?}"
        );
    }
}

#[test]
fn a_preview_gives_the_command_that_reads_on_and_a_result_can_be_searched_and_selected_from() {
    let user = User::new();
    let _shop = Shop::open(&user);
    user.ok(&words("loadout set small shop --result-budget 1000"));
    let preview = user.run(&words("call shop.pay padding=5000 -l small"));
    let command = words(preview.stderr.split('`').nth(1).unwrap());
    assert!(user.ok(&command[1..]).starts_with("xxx"), "{preview:#?}");

    let read = |flags: &str| user.ok(&words(&format!("result {} -l small {flags}", command[2])));
    assert_eq!(read("--pointer /receipt"), "1\n");
    assert!(read("--search RECEIPT").contains("receipt"));
}

#[test]
fn a_pinned_argument_is_sent_and_cannot_be_changed() {
    let user = User::new();
    let shop = Shop::open(&user);
    user.ok(&words("loadout set fixed shop --pin shop:amount=5"));
    user.run(&words("call shop.pay amount=6 -l fixed")).fails(2, "fixed by the loadout");
    user.ok(&words("call shop.pay -l fixed"));
    assert_eq!(shop.requests().iter().map(|it| it.json()).collect::<Vec<_>>(), [json!({ "amount": 5 })]);
}

#[test]
fn a_server_refuses_calls_past_the_rate_and_says_when_to_retry() {
    let user = User::new();
    let shop = Shop::open(&user);
    user.ok(&words("loadout set slow shop --rate-limit 2/h"));
    let mut agent = Agent::serve(&user, &["--loadout", "slow"]);
    let answers = [(); 3].map(|()| agent.call("shop_pay", &json!({})));
    assert!(
        answers[2]["result"]["isError"] == true && answers[2].to_string().contains("retry in"),
        "{answers:?}"
    );
    assert_eq!(shop.requests().len(), 2);
}
