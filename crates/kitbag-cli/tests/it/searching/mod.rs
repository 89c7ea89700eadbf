//! Search. This file tests `kitbag model pull` and search by meaning.

mod answers;
mod ranking;

use serde_json::{Value, json};

use crate::support::{User, command_tool, strings};

fn described(id: &str, description: &str) -> Value {
    let mut tool = command_tool(id, &["cwd"]);
    tool["actions"][0]["description"] = description.into();
    tool
}

fn user() -> User {
    let user = (User::new().with_env("HF_HUB_OFFLINE", Some("1")).with_env("HF_HOME", None))
        .with_env("HF_HUB_CACHE", None)
        .with_env("XDG_CACHE_HOME", None);
    let tools = [described("sky", "Get the weather forecast"), described("post", "Send an email")];
    user.apply(&json!({ "tools": tools }));
    user
}

fn found(user: &User, query: &str) -> Vec<String> {
    strings(&user.json(&["search", query, "--limit", "1"])["results"], "id")
}

#[test]
fn a_pull_that_fails_says_why_and_leaves_search_as_it_was() {
    let user = user();
    user.run(&["model", "pull"]).fails(3, "HF_HUB_OFFLINE");
    user.run(&["model", "pull", "./nowhere"]).fails(2, "neither a folder nor");
    user.run(&["model", "pull", "."]).fails(2, "config.json");
    assert_eq!(user.run(&["search", "weather"]).stderr, "");
}

#[test]
fn a_model_that_has_gone_is_a_warning_until_it_is_turned_off() {
    let user = user();
    std::fs::write(user.path("home/search-model"), "gone\n").unwrap();
    assert!(user.run(&["search", "weather"]).stderr.starts_with("warning: this search goes by words alone"));
    assert_eq!(found(&user, "weather"), ["sky.run"]);
    assert!(!user.run(&["list"]).stderr.contains("warning"));

    user.ok(&["model", "pull", "--off"]);
    assert_eq!(user.run(&["search", "weather"]).stderr, "");
}

mod needs_model {
    use kitbag_testkit::peers;

    use super::*;
    use crate::support::{Agent, text};

    #[test]
    #[ignore = "needs model"]
    fn after_a_pull_commands_and_running_servers_search_by_meaning_new_tools_included() {
        let (user, rain) = (user(), "will it rain tomorrow");
        user.ok(&["loadout", "set", "all", "sky", "post", "--search", "sky"]);
        let mut agent = Agent::serve(&user, &["--loadout", "all"]);
        let mut search =
            || agent.call("toolbox_search", &json!({ "query": rain }))["result"]["structuredContent"].take();
        assert_eq!(search()["results"], json!([]));

        user.run(&["model", "pull", &text(&peers::reranker())]).fails(2, "gives no embeddings");
        assert_eq!(user.json(&["model", "pull", &text(&peers::embedder())])["actions"], 2);
        assert_eq!(found(&user, rain), ["sky.run"]);
        assert_eq!(search()["results"][0]["id"], "sky.run");

        user.apply(&json!({ "tools": [described("cab", "Book a taxi")] }));
        assert_eq!(found(&user, "get a ride to the airport"), ["cab.run"]);

        user.ok(&["set", "post", "actions.run.exampleQueries+=tell my boss that I am ill"]);
        assert_eq!(found(&user, "notify the manager of sickness"), ["post.run"]);
    }
}
