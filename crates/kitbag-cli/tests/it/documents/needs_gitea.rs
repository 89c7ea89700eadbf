//! A real Gitea, through its own document and with no flags.

use std::collections::BTreeSet;

use kitbag_testkit::{TestGitea, oauth::visit};
use serde_json::{Value, json};

use crate::support::{Agent, User, service::Running, strings};

/// A user who has added `gitea` and given it a bare token, as Gitea's settings page shows it.
fn connected() -> (User, TestGitea) {
    let (user, gitea) = (User::new(), TestGitea::start());
    user.ok(&["add", "gitea", "--openapi", &gitea.url("/swagger.v1.json")]);
    user.feed(&["connect", "gitea"], &format!("{}\n", gitea.token())).ok();
    (user, gitea)
}

/// An agent that reaches Gitea's actions through search.
fn agent(user: &User) -> Agent {
    user.ok(&["loadout", "set", "work", "gitea", "--search", "gitea"]);
    Agent::serve(user, &["--loadout", "work"])
}

/// The result of an action on the repository `notes`, which has to succeed.
#[track_caller]
fn call(agent: &mut Agent, action: &str, mut input: Value) -> Value {
    (input["owner"], input["repo"]) = (TestGitea::USER.into(), "notes".into());
    let mut answer = agent.call("toolbox_call", &json!({ "id": format!("gitea.{action}"), "input": input }));
    assert!(answer["result"].is_object() && answer["result"]["isError"] != true, "{answer}");
    answer["result"].take()
}

#[test]
#[ignore = "needs gitea"]
fn search_finds_how_to_close_an_issue_and_who_the_user_is() {
    let (user, _gitea) = connected();
    for (query, action) in [("close an issue", "gitea.issueEditIssue"), ("who am I", "gitea.userGetCurrent")]
    {
        let found = strings(&user.json(&["search", query, "--limit", "5"])["results"], "id");
        assert!(found.iter().any(|id| id == action), "{query}: {found:?}");
    }
}

#[test]
#[ignore = "needs gitea"]
fn an_agent_pages_through_130_issues_and_closes_one() {
    let (user, gitea) = connected();
    assert_eq!(user.json(&["call", "gitea.userGetCurrent"])["structuredContent"]["login"], TestGitea::USER);
    user.ok(&["call", "gitea.createCurrentUserRepo", "name=notes"]);
    for n in 1..=130 {
        gitea.post("/repos/ada/notes/issues", &json!({ "title": format!("Issue {n}") }));
    }

    let (mut agent, mut numbers, mut next) = (agent(&user), BTreeSet::new(), Some(1));
    while let Some(page) = next {
        let listed = call(&mut agent, "issueListIssues", json!({ "page": page }))["structuredContent"].take();
        numbers.extend(
            listed["result"].as_array().unwrap().iter().map(|issue| issue["number"].as_u64().unwrap()),
        );
        // The note is all that tells a model of a further page.
        let link = listed["_kitbagNote"].as_str().and_then(|note| note.split_once("next page"));
        let digits = link
            .and_then(|(_, link)| link.split_once("page=")?.1.split(|c: char| !c.is_ascii_digit()).next());
        next = digits.map(|digits| digits.parse::<u32>().unwrap());
        assert!(next.is_none_or(|next| next == page + 1), "{}", listed["_kitbagNote"]);
    }
    assert_eq!(numbers, (1..=130).collect());

    call(&mut agent, "issueEditIssue", json!({ "index": 7, "state": "closed" }));
    let closed = call(&mut agent, "issueListIssues", json!({ "state": "closed" }));
    assert_eq!(strings(&closed["structuredContent"]["result"], "title"), ["Issue 7"]);
}

#[test]
#[ignore = "needs gitea"]
fn an_agent_uploads_files_and_downloads_them_byte_for_byte() {
    let (user, gitea) = connected();
    gitea.post("/user/repos", &json!({ "name": "notes", "auto_init": true }));
    gitea.post("/repos/ada/notes/issues", &json!({ "title": "Figures" }));
    let mut agent = agent(&user);

    let attachment = "data:text/csv;name=figures.csv,año,total%0A2026,7";
    let attached =
        call(&mut agent, "issueCreateIssueAttachment", json!({ "index": 1, "attachment": attachment }));
    assert_eq!(attached["structuredContent"]["name"], "figures.csv");
    let stored = visit(attached["structuredContent"]["browser_download_url"].as_str().unwrap());
    assert_eq!(stored.body, "año,total\n2026,7");

    let (path, bytes) = ("docs/a b/ü#1.bin", "AAEC/v8AgA==");
    call(&mut agent, "repoCreateFile", json!({ "filepath": path, "content": bytes }));
    let downloaded = call(&mut agent, "repoGetRawFile", json!({ "filepath": path }));
    let blocks = downloaded["content"].as_array().unwrap();
    assert_eq!(blocks.last().unwrap()["resource"]["blob"], bytes, "{downloaded}");
}

#[test]
#[ignore = "needs gitea"]
fn a_user_logs_in_by_oauth_with_only_a_client_id() {
    let (user, gitea) = (User::new(), TestGitea::start());
    let client = json!({ "name": "Kitbag", "redirect_uris": ["http://127.0.0.1/callback"], "confidential_client": false });
    let client = gitea.post("/user/applications/oauth2", &client);
    let (document, id) = (gitea.url("/swagger.v1.json"), client["client_id"].as_str().unwrap());
    user.ok(&["add", "gitea", "--openapi", &document, "--client-id", id]);

    let mut login = Running::start(&user, &["login", "gitea", "--no-browser"]);
    assert_eq!(visit(&gitea.approve(TestGitea::USER, &login.page())).status, 200);
    login.end().ok();
    assert_eq!(user.json(&["call", "gitea.userGetCurrent"])["structuredContent"]["login"], TestGitea::USER);
}
