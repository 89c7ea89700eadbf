//! What a model needs for its next step, such as the next page, comes first, since agents cut long texts short.

use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

use crate::support::{Agent, Lines, User, command_tool, service, shop::Shop, words};

const NEXT: &str = "There is a next page: /items?page=2";

/// The tool `api`, whose action `list` answers with this body and a link to the next page.
fn paged(user: &User, body: Value, loadout: Value) -> HttpServer {
    let server =
        HttpServer::start(move |_| Reply::json(200, &body).header("link", r#"</items?page=2>; rel="next""#));
    let action =
        json!({ "name": "list", "description": "Lists", "target": { "method": "GET", "path": "/items" } });
    let tool =
        json!({ "id": "api", "source": { "type": "api", "baseUrl": server.url("") }, "actions": [action] });
    user.apply(&json!({ "tools": [tool], "loadouts": { "l": loadout } }));
    server
}

#[test]
fn a_next_page_is_named_first_in_each_copy_and_stdout_has_only_the_data() {
    for body in [json!([1, 2]), json!({ "items": [1, 2] })] {
        let user = User::new();
        let _server = paged(&user, body.clone(), json!({ "toolIds": ["api"] }));
        let result = Agent::serve(&user, &[]).call("api_list", &json!({}))["result"].take();
        assert_eq!(result["content"][0]["text"], NEXT);
        assert!(result["structuredContent"].to_string().starts_with(&format!(r#"{{"_kitbagNote":"{NEXT}""#)));
        for _first_and_replayed in 0..2 {
            let ran = user.run(&["call", "api.list", "--key", "k"]);
            assert_eq!((ran.stdout.trim(), ran.stderr.trim()), (&*body.to_string(), NEXT));
        }
    }
}

#[test]
fn the_handle_and_the_next_page_come_before_a_preview_fenced_or_not() {
    for is_fenced in [false, true] {
        let (user, long) = (User::new(), json!({ "text": "x".repeat(30_000) }));
        let _server = paged(
            &user,
            long,
            json!({ "toolIds": ["api"], "resultBudget": 20_000, "markUntrusted": is_fenced }),
        );
        let mut agent = Agent::serve(&user, &["--loadout", "l"]);
        let result = agent.call("api_list", &json!({}))["result"].take();
        let (notice, handle) =
            (result["content"][0]["text"].as_str().unwrap(), &result["_meta"]["dev.kitbag/result"]["handle"]);
        assert!(
            notice.contains(handle.as_str().unwrap()) && notice.contains(NEXT) && notice.len() < 400,
            "{notice}"
        );
        assert_eq!(notice.contains("<untrusted-"), is_fenced);
        let page =
            agent.call("toolbox_result", &json!({ "handle": handle, "pointer": "/text" }))["result"].take();
        assert!(
            page["content"][0]["text"].as_str().unwrap().contains("Next offset"),
            "{:.300}",
            page.to_string()
        );
    }
}

#[test]
fn a_cut_is_named_before_the_text_and_kept_out_of_stdout() {
    let (user, mut tool) = (User::new(), command_tool("long", &["flood", "5000"]));
    tool["source"]["maxOutputBytes"] = 1000.into();
    user.apply(&json!({ "tools": [tool] }));
    assert!(Agent::serve(&user, &[]).text("long_run", &json!({})).contains("only a part"));
    let ran = user.run(&["call", "long.run"]);
    assert!(
        ran.stdout.starts_with("xxx")
            && !ran.stdout.contains("maxOutputBytes")
            && ran.stderr.contains("maxOutputBytes"),
        "{ran:#?}"
    );
}

#[test]
fn reads_have_a_calling_tool_of_their_own_when_the_other_could_change_something() {
    let user = User::new();
    let shop = Shop::open(&user);
    let agent_with = |flags: &str| {
        user.ok(&words(&format!("loadout set l shop --yes {flags}")));
        Agent::serve(&user, &["--loadout", "l"])
    };
    for (flags, is_listed) in [
        ("--search shop", true),
        ("--search shop.look", true),
        ("--search shop.pay", false),
        ("--search shop --read-only", false),
    ] {
        assert_eq!(agent_with(flags).names().contains(&"toolbox_call_read".to_owned()), is_listed, "{flags}");
    }
    let mut agent = agent_with("--search shop");
    let listed = agent.request("tools/list", &json!({}))["result"]["tools"].take();
    let hints: Vec<_> =
        listed.as_array().unwrap().iter().map(|it| &it["annotations"]["readOnlyHint"]).collect();
    assert_eq!(hints, [true, true, false, true]);
    agent.text("toolbox_call_read", &json!({ "id": "shop.look" }));
    let refused = agent.call("toolbox_call_read", &json!({ "id": "shop.pay" }))["result"].take();
    assert!(
        refused["isError"] == true && refused.to_string().contains("call it with `toolbox_call`"),
        "{refused}"
    );
    assert_eq!(shop.requests().len(), 1);
}

#[test]
fn the_start_of_the_instructions_has_kitbags_sentences_and_a_share_of_each_servers_in_listed_names() {
    let wordy = |request: &Received| {
        let message = request.json();
        if message["method"] != "initialize" {
            return service::mcp_reply(request);
        }
        let name = request.path().trim_start_matches('/');
        let advice = format!(
            "Start {name} with `echo`, and never echo twice. {}End of {name}.",
            "Mind the gap. ".repeat(85)
        );
        let result = json!({
            "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "instructions": advice,
            "serverInfo": { "name": name, "version": "1" },
        });
        Reply::json(200, json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
    };
    let (user, server, names) = (User::new(), HttpServer::start(wordy), ["one", "two", "three"]);
    for name in names {
        user.ok(&["add", name, &server.url(&format!("/{name}"))]);
    }
    let _shop = Shop::open(&user);
    user.ok(&["loadout", "set", "l", "*", "--search", "shop"]);

    let mut served = Lines::start(user.command(&["serve", "--loadout", "l"]));
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    served.send(&json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params }));
    let text = served.receive()["result"]["instructions"].as_str().unwrap().to_owned();
    let start = &text[..2048];
    assert!(start.starts_with("Searchable actions") && start.contains("- shop (2 searchable)"), "{start}");
    for name in names {
        assert!(
            start.contains(&format!("Start {name} with `{name}_echo`, and never echo twice.")),
            "{start}"
        );
        assert!(text.contains(&format!("End of {name}.")));
    }
    assert_eq!(text.matches("Mind the gap.").count(), 3 * 85);
}
