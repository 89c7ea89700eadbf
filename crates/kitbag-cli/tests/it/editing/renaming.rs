//! `kitbag rename`.

use kitbag_testkit::http::HttpServer;
use serde_json::{Value, json};

use super::run;
use crate::{
    importing::{newcomer, put, read},
    support::{
        User, command_tool, fixture, mcp_tools,
        service::{key_sent, mcp_reply, user_with_notes, vault_entries},
        shop::Shop,
    },
};

#[test]
fn a_tool_keeps_its_secrets_its_retired_secrets_its_state_and_its_capture() {
    let ((user, server), other) = (user_with_notes(), HttpServer::start(mcp_reply));
    run(&user, &format!("set notes url={}", other.url("/mcp"))).ok();
    user.feed(&["connect", "notes"], "staging").ok();
    run(&user, "disable notes").ok();
    let (seen, entries) = (other.requests().len(), vault_entries(&user));

    run(&user, "rename notes memo").ok();
    assert_eq!((other.requests().len(), vault_entries(&user)), (seen, entries));
    run(&user, "call notes.echo").fails(3, "notes");
    run(&user, "call memo.echo").fails(3, "disabled");
    run(&user, "enable memo").ok();
    assert_eq!(key_sent(&user, "memo", &other), "staging");
    run(&user, &format!("set memo url={}", server.url("/mcp"))).ok();
    assert_eq!(key_sent(&user, "memo", &server), "hunter2");
    run(&user, "remove memo").ok();
    assert_eq!(vault_entries(&user), 0);
}

#[test]
fn an_id_that_is_in_use_is_refused() {
    let (user, _server) = user_with_notes();
    user.apply(&json!({ "tools": [command_tool("prog", &[])] }));
    run(&user, "rename notes prog").fails(2, "already a tool `prog`");
    run(&user, "rename notes notes").fails(2, "already a tool `notes`");
    run(&user, "rename nots memo").fails(3, "did you mean `notes`?");
    assert!(run(&user, "rename notes memo --dry-run").ok().contains("tool `memo` would be added"));
    assert_eq!(user.revisions(), 2);
}

/// How the loadout treats the two actions of the shop under this id: their exposure, approval and pinned amount.
fn treatment(user: &User, shop: &Shop, id: &str) -> Value {
    let listed = user.json(&["list", "--loadout", "work"])["actions"].take();
    let of_action = |name| {
        let action = format!("{id}.{name}");
        let entry = listed.as_array().unwrap().iter().find(|it| it["id"] == action);
        let called = user.run(&["call", &action, "--loadout", "work"]);
        let amount =
            shop.requests().last().filter(|_| called.status == 0).map(|it| it.json()["amount"].take());
        json!([entry.map(|it| &it["exposure"]), called.status, called.stderr.contains("approval"), amount])
    };
    json!([of_action("pay"), of_action("look")])
}

#[test]
fn every_loadout_treats_the_tool_as_before() {
    let user = User::new();
    let shop = Shop::open(&user);
    user.apply(&json!({ "tools": [command_tool("market", &["args"])] }));
    for (flags, id) in [
        ("shop --confirm shop.look --pin shop.pay:amount=5 --search shop", "mall"),
        ("shop.p* shop.look --hide shop.l* --pin shop:amount=5", "mall"),
        ("sh* --confirm s*.look --pin sh*y:amount=5", "mall"),
        ("* --hide s*p.pay --search *hop*", "mall"),
        ("ma*", "mall"),
        ("ma* shop.look", "mall"),
        ("* --hide shop --search ma*", "mall"),
        ("shop market --search ma*", "mall"),
        ("shop --confirm shop", "write"),
        ("shop --confirm shop", "destructive"),
    ] {
        run(&user, &format!("loadout set work {flags} --yes")).ok();
        let before = treatment(&user, &shop, "shop");
        for (old, new) in [("shop", id), (id, "shop")] {
            run(&user, &format!("rename {old} {new}")).ok();
            assert_eq!(treatment(&user, &shop, new), before, "{flags}, as {new}");
        }
    }
}

#[test]
fn no_grant_widens_to_a_later_action_or_by_the_entry_of_a_removed_tool() {
    let user = User::new();
    user.apply(&json!({ "tools": (["prog", "market", "mall"].map(|id| command_tool(id, &["args"]))) }));
    run(&user, "loadout set stale mall market").ok();
    run(&user, "loadout set wide ma*").ok();
    run(&user, "remove mall").ok();
    assert!(run(&user, "rename prog mall").stderr.contains("`mall` was for an earlier tool"));
    run(&user, r#"set mall actions.later:={"description":"New"}"#).ok();
    for loadout in ["stale", "wide"] {
        assert_eq!(user.listed(&["--loadout", loadout]), ["market.run"]);
    }
}

#[test]
fn a_keyed_call_runs_once_and_an_approval_and_a_rate_do_not_start_afresh() {
    let user = User::new();
    let shop = Shop::open(&user);
    run(&user, "loadout set careful shop --confirm write").ok();
    run(&user, "call shop.pay --loadout careful").fails(3, "approval");
    user.ok(&["approve", &user.pending_approvals()[0]]);
    run(&user, "set shop rateLimit.calls=1 rateLimit.perMs=3600000").ok();
    let first = run(&user, "call shop.pay amount=5 --key k").ok();

    run(&user, "rename shop mall").ok();
    assert_eq!(run(&user, "call mall.pay amount=5 --key k").ok(), first);
    run(&user, "call mall.pay amount=6 --key k").fails(3, "another call");
    run(&user, "call mall.look").fails(3, "limit");
    run(&user, "rollback 1 --yes").ok();
    assert_eq!(run(&user, "call shop.pay amount=5 --key k").ok(), first);
    run(&user, "loadout set careful shop --confirm write").ok();
    run(&user, "call shop.pay --loadout careful").fails(3, "approval");
    assert_eq!(shop.requests().len(), 1);
}

#[test]
fn a_rollback_across_renames_takes_the_connection_along_and_names_what_it_would_lift() {
    let (user, server) = user_with_notes();
    for line in
        ["loadout set work notes --hide notes.fail", "rename notes memo", "rename memo pad", "rollback 2"]
    {
        run(&user, line).ok();
    }
    assert_eq!((key_sent(&user, "notes", &server), vault_entries(&user)), ("hunter2".to_owned(), 1));
    run(&user, "rollback 4").ok();
    assert_eq!(key_sent(&user, "pad", &server), "hunter2");

    for line in ["loadout edit work --confirm pad.echo", "set pad rateLimit.calls=5", "disable pad"] {
        run(&user, line).ok();
    }
    run(&user, "rollback 2").fails(3, "`confirm` for `notes.echo`").fails(3, "rateLimit");
    run(&user, "rollback 2 --yes").ok();
    run(&user, "call notes.echo").fails(3, "disabled");
}

#[test]
fn a_clients_rule_for_the_old_name_needs_a_yes_and_a_carried_one_is_repeated() {
    let (user, settings) = (newcomer(), ".claude/settings.json");
    let tools = mcp_tools(["post", "wipe"]);
    let args = json!(["mcp", "--tools", user.write("tools.json", tools.to_string())]);
    put(&user, ".claude.json", &json!({ "mcpServers": { "db": { "command": fixture(), "args": args } } }));
    put(
        &user,
        settings,
        &json!({ "permissions": { "ask": ["mcp__db__post"], "deny": ["mcp__kitbag__db_wipe"] } }),
    );
    user.ok(&["import"]);
    user.ok(&["install", "claude-code", "--replace"]);

    run(&user, "rename db store")
        .fails(3, "does not match `store_post`")
        .fails(3, "does not match `store_wipe`");
    let renamed = run(&user, "rename db store --yes");
    let by_hand: Vec<_> = renamed.stderr.lines().filter(|line| line.contains("by hand")).collect();
    assert!(by_hand.len() == 1 && by_hand[0].contains("db_wipe"), "{renamed:#?}");
    assert!(read(&user, settings)["permissions"]["ask"].to_string().contains("mcp__kitbag__store_post"));
    assert!(run(&user, "doctor --offline").stdout.contains("matches none of Kitbag's tools"));
}
