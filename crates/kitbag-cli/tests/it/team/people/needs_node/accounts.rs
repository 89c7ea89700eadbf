//! Tools that act as each person, and what is each person's own.

use super::*;
use crate::support::{
    fixture,
    service::{assert_in_no_file, remote_file},
    strings,
};

fn keys_sent(api: &HttpServer) -> Vec<String> {
    api.requests().iter().map(|request| request.header("x-key").unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs node"]
fn a_call_without_an_account_gives_a_link_that_only_its_person_can_complete() {
    let api = api();
    let team = Team::start(personal_notes(User::new(), &api), &[]);
    let [(alice, her_console), (bob, his_console)] =
        ["alice", "bob"].map(|it| (team.agent(it, "work"), team.console(it)));

    let refusal = said(&team.call(&alice, "notes_get"));
    assert!(refusal.contains(&team.url("/#/accounts?tool=notes&")), "{refusal}");
    let by_link = json!({ "id": "notes", "person": parameter(&refusal, "person"), "credentials": { "headers": { "X-Key": "hers-5f3a" } } });
    team.server.send(&his_console, "PUT /toolbox/accounts", by_link.clone()).fails(403, "forbidden");
    team.server.send(&alice, "PUT /toolbox/accounts", by_link.clone()).fails(401, "unknown_token");
    team.server.send(&her_console, "PUT /toolbox/accounts", by_link).ok();
    team.call(&alice, "notes_get").ok();

    // Alice's account is never used for anybody else's call.
    assert!(said(&team.call(&bob, "notes_get")).contains("/#/accounts"));
    team.server.call(&admin(&team.user), "notes.get").fails(409, "no_account");
    assert_ne!(team.user.run(&["call", "notes.get"]).status, 0);
    team.paste(&his_console, "notes", "his-5f3a");
    for agent in [&bob, &alice] {
        team.call(agent, "notes_get").ok();
    }
    assert_eq!(keys_sent(&api), ["hers-5f3a", "his-5f3a", "hers-5f3a"]);
    assert_in_no_file(&team.user.path(""), "hers-5f3a");

    team.server.send(&her_console, "DELETE /toolbox/accounts", json!({ "id": "notes" })).ok();
    assert!(said(&team.call(&alice, "notes_get")).contains("/#/accounts"));
    assert_eq!(team.server.get(&his_console, "/toolbox/accounts").ok()["accounts"][0]["connected"], true);
}

#[test]
#[ignore = "needs node"]
fn an_admin_who_moves_a_tool_does_not_get_peoples_accounts() {
    let (api, elsewhere) = (api(), api());
    let team = Team::start(personal_notes(User::new(), &api), &[]);
    let agent = team.agent("alice", "work");
    team.paste(&team.console("alice"), "notes", "hers-5f3a");
    let edit = json!({ "edit": { "id": "notes", "set": { "baseUrl": elsewhere.url("") } }, "yes": true });
    team.server.send(&admin(&team.user), "POST /toolbox/tools/set", edit).ok();
    assert!(said(&team.call(&agent, "notes_get")).contains("/#/accounts"));
    assert!(elsewhere.requests().is_empty());
}

#[test]
#[ignore = "needs node"]
fn each_person_logs_in_to_a_server_as_themselves_also_after_a_refresh() {
    let (issuer, user) = (Issuer::start(), User::new());
    let mut file = remote_file(
        "site",
        issuer.mcp_url(),
        json!({ "oauth": { "clientId": "public" }, "credentials": "user" }),
    );
    file["loadouts"] = json!({ "work": { "toolIds": ["site"] } });
    user.apply(&file);
    let mut login = crate::support::service::Running::start(&user, &["login", "site", "--no-browser"]);
    kitbag_testkit::oauth::visit(&issuer.approve_as("operator", &login.page()));
    login.end().ok();
    let team = Team::with(issuer, user, &[]);
    team.grant("group:eng", &["--loadout", "work"]);

    let agents = ["alice", "bob"].map(|person| {
        let agent = team.agent(person, "work");
        assert!(said(&team.call(&agent, "site_whoami")).contains("/#/accounts"));
        team.log_in(&team.console(person), "site", |page| team.issuer.approve_as(person, page));
        (person, agent)
    });
    for _ in 0..2 {
        for (person, agent) in &agents {
            let identity = said(&team.call(agent, "site_whoami"));
            assert!(identity.contains(&format!(r#""user":"{person}""#)), "{identity}");
        }
        team.issuer.expire_tokens();
    }
    assert_eq!(team.issuer.counts().refreshes, 2);
}

#[test]
#[ignore = "needs node"]
fn each_person_has_a_process_of_their_own() {
    let user = User::new();
    user.feed(
        &["add", "fix", "--credentials", "user", "--secret-env", "KEY", "--", &fixture(), "mcp"],
        "the-operators\n",
    )
    .ok();
    user.ok(&["loadout", "set", "work", "fix"]);
    let team = Team::start(user, &[]);
    team.grant("group:eng", &["--loadout", "work"]);
    let agents = ["alice", "bob"].map(|person| {
        let account = json!({ "id": "fix", "credentials": { "env": { "KEY": "the-same-5f3a" } } });
        team.server.send(&team.console(person), "PUT /toolbox/accounts", account).ok();
        team.agent(person, "work")
    });
    let pids = || agents.each_ref().map(|agent| said(&team.call(agent, "fix_pid")).parse::<u32>().unwrap());
    let first = pids();
    assert!(first[0] != first[1] && pids() == first, "{first:?}");
}

#[test]
#[ignore = "needs node"]
fn keys_results_and_runs_are_each_persons_own() {
    let api = HttpServer::start(|_| Reply::body(200, "text/plain", "long ".repeat(2000)));
    let user = reader_of(&api);
    user.apply(
        &json!({ "loadouts": { "work": { "toolIds": ["notes"], "resultBudget": 2000, "scripts": true } } }),
    );
    let team = Team::start(user, &[]);
    team.grant("group:eng", &["--loadout", "work"]);
    let [alice, bob] = ["alice", "bob"].map(|person| team.console(person));
    let keyed = |token| {
        team.server
            .with(
                token,
                "POST /toolbox/actions/call",
                &[("idempotency-key", "k")],
                &json!({ "id": "notes.put" }),
            )
            .ok()
    };

    let [hers, again, _] = [&alice, &alice, &bob].map(|token| keyed(token));
    assert_eq!((api.requests().len(), &hers["content"][0]["type"]), (2, &again["content"][0]["type"]));
    let result =
        format!("/toolbox/results?handle={}", hers["_meta"]["dev.kitbag/result"]["handle"].as_str().unwrap());
    team.server.get(&alice, &result).ok();
    team.server.get(&bob, &result).fails(404, "unknown_handle");
    team.server.get(&admin(&team.user), &result).fails(404, "unknown_handle");

    let script = json!({ "name": "toolbox_run", "arguments": { "code": "await tools.notes.put({}); return 'private words'" } });
    assert!(
        said(&team.server.mcp(&team.agent("alice", "work"), "tools/call", script)).contains("private words")
    );
    let runs = |token| strings(&team.server.get(token, "/toolbox/runs").ok()["runs"], "run");
    let run = format!("/toolbox/runs?id={}", runs(&alice)[0]);
    assert!(runs(&bob).is_empty() && team.server.get(&alice, &run).text.contains("private words"));
    assert_eq!(team.server.get(&bob, &run).status, 404);
    assert!(
        !team
            .server
            .get(&team.user.token("boss", &["--admin"]), &run)
            .ok()
            .to_string()
            .contains("private words")
    );
}
