//! Two people, one catalog, and a real Gitea.

use std::{thread, time::Duration};

use kitbag_testkit::{TestGitea, wait_until};

use super::*;

fn team_of(gitea: &TestGitea, flags: &[&str]) -> Team {
    let user = User::new();
    user.ok(&[
        &["add", "gitea", "--openapi", &gitea.url("/swagger.v1.json"), "--credentials", "user"],
        flags,
    ]
    .concat());
    user.ok(&["loadout", "set", "work", "gitea.userGetCurrent"]);
    let team = Team::start(user, &[]);
    team.grant("group:eng", &["--loadout", "work"]);
    team
}

fn who_am_i(team: &Team, tokens: &Value) -> Value {
    team.call(&access(tokens), "gitea_userGetCurrent").ok()["result"]["structuredContent"]["login"].take()
}

#[test]
#[ignore = "needs node and gitea"]
fn each_persons_who_am_i_is_their_own_with_calls_interleaved_and_after_refreshes() {
    let gitea = TestGitea::with_logins_that_last(Duration::from_secs(3));
    let app = json!({ "name": "Kitbag", "redirect_uris": ["http://127.0.0.1/callback"], "confidential_client": false });
    let team = team_of(
        &gitea,
        &["--client-id", gitea.post("/user/applications/oauth2", &app)["client_id"].as_str().unwrap()],
    );

    thread::scope(|scope| {
        for (person, login) in [("alice", "ada"), ("bob", "bea")] {
            let (team, gitea) = (&team, &gitea);
            scope.spawn(move || {
                team.log_in(&team.console(person), "gitea", |page| gitea.approve(login, page));
                let (client, logged_in) = (team.register(), std::time::Instant::now());
                let mut tokens = team.redeem(&client, &team.code(&client, person, "work")).ok();
                wait_until("Gitea's first token has long expired", || {
                    tokens = team.refresh(&client, &tokens).ok();
                    assert_eq!(who_am_i(team, &tokens), login);
                    logged_in.elapsed() > Duration::from_secs(6)
                });
            });
        }
    });
}

#[test]
#[ignore = "needs node and gitea"]
fn a_person_pastes_a_token_as_it_stands_on_giteas_page() {
    let gitea = TestGitea::start();
    let team = team_of(&gitea, &[]);
    let (client, console) = (team.register(), team.console("alice"));
    let secret = &team.server.get(&console, "/toolbox/accounts").ok()["accounts"][0]["secrets"][0];
    let credentials = json!({ "headers": { secret["name"].as_str().unwrap(): gitea.token() } });
    team.server
        .send(&console, "PUT /toolbox/accounts", json!({ "id": "gitea", "credentials": credentials }))
        .ok();
    assert_eq!(who_am_i(&team, &team.redeem(&client, &team.code(&client, "alice", "work")).ok()), "ada");
}
