//! What calls leave in the store is sealed, and ends with its tool or its loadout.

use serde_json::json;

use crate::{
    support::{User, command_tool, service::assert_in_no_file, shop::Shop},
    team::server::Server,
};

const PRIVATE: &str = "what-the-customer-said";

fn echoing() -> serde_json::Value {
    let mut tool = command_tool("echo", &["args"]);
    tool["actions"][0]["inputSchema"] =
        json!({ "type": "object", "properties": { "text": { "type": "string" } } });
    tool["actions"][0]["target"] = json!({ "args": ["{text}"] });
    let loadouts = json!({
        "small": { "toolIds": ["echo"], "resultBudget": 500 },
        "careful": { "toolIds": ["echo"], "confirm": ["echo"] },
    });
    json!({ "tools": [tool], "loadouts": loadouts })
}

/// Leaves a keyed answer, a pending request and a stored result, whose handle it gives.
fn leave_records(user: &User, text: &str) -> String {
    user.apply(&echoing());
    user.ok(&["call", "echo.run", text, "--key", "k"]);
    user.run(&["call", "echo.run", text, "--loadout", "careful"]).fails(3, "approval");
    let preview = user.json(&["call", "echo.run", text, "--loadout", "small"]);
    preview["_meta"]["dev.kitbag/result"]["handle"].as_str().unwrap().to_owned()
}

fn assert_readable(user: &User, text: &str, handle: &str) {
    assert!(user.ok(&["call", "echo.run", text, "--key", "k"]).contains(PRIVATE));
    assert!(user.ok(&["approve"]).contains(PRIVATE));
    assert!(user.ok(&["result", handle, "--loadout", "small"]).contains(PRIVATE));
}

#[test]
fn results_answers_and_requests_are_sealed_and_outlast_a_change_of_the_vaults_key() {
    let (user, text) =
        (User::new().with_env("KITBAG_VAULT_KEY", None), format!("text={}", PRIVATE.repeat(40)));
    user.ok(&["vault", "init", "--key-file", "../key"]);
    let handle = leave_records(&user, &text);
    assert_in_no_file(&user.path("home"), PRIVATE);
    user.ok(&["vault", "rotate"]);
    assert_readable(&user, &text, &handle);
}

#[test]
fn results_answers_and_requests_are_deleted_with_their_tool_and_a_key_still_never_runs_again() {
    for key in [Some(crate::support::VAULT_KEY), None] {
        let (user, text) =
            (User::new().with_env("KITBAG_VAULT_KEY", key), format!("text={}", PRIVATE.repeat(40)));
        let handle = leave_records(&user, &text);
        assert_readable(&user, &text, &handle);
        user.ok(&["remove", "echo"]);
        user.apply(&echoing());

        user.run(&["call", "echo.run", &text, "--key", "k"]).fails(3, "deleted with its tool");
        user.run(&["result", &handle, "--loadout", "small"]).fails(3, "no result");
        assert_eq!(user.json(&["approve"])["approvals"], json!([]));
    }
}

#[test]
fn tokens_and_approvals_end_with_their_loadout_and_do_not_pass_to_a_new_one_of_its_name() {
    let user = User::new();
    let shop = Shop::open(&user);
    let set = |name| user.ok(&["loadout", "set", name, "shop", "--confirm", "write"]);
    let [old, other] = ["ci", "other"].map(|name| {
        set(name);
        user.token(name, &["--loadout", name])
    });
    let server = Server::start(&user, &[]);
    server.call(&old, "shop.pay").fails(403, "not_approved");
    user.ok(&["approve", &user.pending_approvals()[0]]);

    let removed = user.run(&["loadout", "remove", "ci"]);
    assert!(removed.stderr.contains("token `ci` has ended"), "{removed:#?}");
    set("ci");
    server.call(&old, "shop.look").fails(401, "unknown_token");
    user.run(&["call", "shop.pay", "--loadout", "ci"]).fails(3, "approval");
    assert!(shop.requests().is_empty());
    server.call(&other, "shop.look").ok();

    user.run(&["rollback", "1"]).fails(3, "token `other` would end");
    user.ok(&["rollback", "1", "--yes"]);
    assert_eq!(user.json(&["token", "list"])["tokens"], json!([]));
}
