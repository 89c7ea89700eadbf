//! What `status` and `refresh` make of a server's changes.

use kitbag_testkit::{
    http::{HttpServer, Reply},
    wait_until,
};
use serde_json::json;

use super::add_server;
use crate::{
    support::{Agent, User, mcp_tools, service::mcp_reply, strings},
    team::server::Server,
};

#[test]
fn a_change_that_only_a_running_server_has_is_explained_with_follow() {
    let user = User::new();
    add_server(&user, &mcp_tools(["change"]));
    let mut agent = Agent::serve(&user, &[]);
    agent.text("srv_change", &json!({}));
    user.write("tools.json", mcp_tools(["change", "unlocked"]).to_string());
    agent.text("srv_change", &json!({}));
    wait_until("the change is published", || user.run(&["status"]).stderr.contains("1 change"));
    user.write("tools.json", mcp_tools(["change"]).to_string());

    assert!(user.run(&["status"]).stderr.contains("`follow"));
    let refreshed = user.run(&["refresh", "srv", "--accept"]);
    assert!(
        refreshed.stderr.contains("while it ran") && refreshed.stderr.contains("--follow"),
        "{refreshed:?}"
    );
}

fn user_whose_hidden_action_was_replaced() -> User {
    let user = User::new();
    add_server(&user, &mcp_tools(["post", "read"]));
    user.ok(&["loadout", "set", "l", "srv", "--hide", "srv.post"]);
    user.write("tools.json", mcp_tools(["post_delete", "read"]).to_string());
    user
}

#[test]
fn over_rest_accepting_an_action_in_place_of_a_hidden_one_needs_a_yes() {
    let user = user_whose_hidden_action_was_replaced();
    let admin = user.token("boss", &["--admin"]);
    let server = Server::start(&user, &["--allow-local-tools"]);
    let refresh = |accept: bool, yes: bool| {
        let body = json!({ "id": "srv", "accept": accept, "yes": yes });
        server.send(&admin, "POST /toolbox/tools/refresh", body)
    };
    assert!(refresh(false, false).ok()["losses"][0].as_str().unwrap().contains("`hidden` for `srv.post`"));
    assert!(refresh(true, false).fails(403, "not_approved").body.to_string().contains("yes"));
    assert_eq!(user.listed(&["--loadout", "l"]), ["srv.read"]);
    assert_eq!(refresh(true, true).ok()["accepted"], true);
}

#[test]
fn accepting_an_action_in_place_of_a_hidden_one_needs_a_yes() {
    let user = user_whose_hidden_action_was_replaced();
    let refused = user.run(&["refresh", "srv", "--accept"]).fails(3, "--yes");
    assert!(refused.stderr.contains("`hidden` for `srv.post`"), "{refused:?}");
    assert_eq!(user.listed(&["--loadout", "l"]), ["srv.read"]);
    user.ok(&["refresh", "srv", "--accept", "--yes"]);
    assert_eq!(user.listed(&["--loadout", "l"]), ["srv.post_delete", "srv.read"]);
    assert!(strings(&user.json(&["log"])["records"], "action").contains(&"toolbox.accept:srv".to_owned()));
}

#[test]
fn a_call_that_fails_without_sampling_names_the_flag_that_allows_it() {
    let server = HttpServer::start(|request| match request.json() {
        message if message["method"] == "tools/call" => {
            let content = json!([{ "type": "text", "text": "Client does not support sampling" }]);
            let result = json!({ "content": content, "isError": true });
            Reply::json(200, json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
        }
        _ => mcp_reply(request),
    });
    let user = User::new();
    user.ok(&["add", "s", &server.url("/mcp")]);
    let failed = user.run(&["call", "s.echo"]);
    assert!(failed.status == 1 && format!("{failed:?}").contains("--allow-sampling"), "{failed:?}");
}
