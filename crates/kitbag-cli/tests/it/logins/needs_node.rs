//! Logging in to a server that the real `oidc-provider` protects.

use std::time::Duration;

use kitbag_testkit::oauth::{Issuer, visit};
use serde_json::{Value, json};

use crate::support::{service::*, *};

/// Logs in by pasting the address that the browser ends on.
#[track_caller]
fn paste(mut login: Running, issuer: &Issuer, person: &str) {
    let page = login.page();
    login.type_line(&issuer.approve_as(person, &page));
    login.end().ok();
}

fn added() -> (User, Issuer) {
    let (user, issuer) = (User::new(), Issuer::start());
    let added = user.run(&["add", "notes", issuer.mcp_url()]);
    assert!(added.status == 0 && added.stderr.contains("`kitbag login notes`"), "{added:?}");
    (user, issuer)
}

fn logged_in() -> (User, Issuer) {
    let (user, issuer) = added();
    paste(Running::start(&user, &["login", "notes"]), &issuer, "alice");
    (user, issuer)
}

#[track_caller]
fn whoami(user: &User, tool: &str) -> Value {
    serde_json::from_str(&user.ok(&["call", &format!("{tool}.whoami")])).unwrap()
}

#[test]
#[ignore = "needs node"]
fn a_browser_comes_back_to_loopback_and_a_stray_request_does_not_end_the_login() {
    let (user, issuer) = added();
    let mut login = Running::start(&user, &["login", "notes"]);
    let back = issuer.approve(&login.page());
    assert_eq!(visit(&back.replace("state=", "state=x")).status, 400);
    assert_eq!(visit(&back).status, 200);
    login.end().ok();

    assert_eq!(whoami(&user, "notes")["user"], "alice");
    assert_eq!((issuer.counts().refreshes, vault_entries(&user)), (0, 1));
}

#[test]
#[ignore = "needs node"]
fn a_denied_login_leaves_the_earlier_one() {
    let (user, issuer) = logged_in();
    let mut login = Running::start(&user, &["login", "notes"]);
    assert_eq!(visit(&issuer.deny(&login.page())).status, 400);
    login.end().fails(1, "access_denied");
    assert_eq!(whoami(&user, "notes")["user"], "alice");
}

#[test]
#[ignore = "needs node"]
fn two_accounts_log_in_apart() {
    let (user, issuer) = logged_in();
    user.ok(&["add", "other", issuer.mcp_url()]);
    paste(Running::start(&user, &["login", "other"]), &issuer, "bob");
    assert_eq!([&whoami(&user, "notes")["user"], &whoami(&user, "other")["user"]], ["alice", "bob"]);
}

#[test]
#[ignore = "needs node"]
fn a_registered_client_logs_in_and_refreshes_with_each_way_to_authenticate() {
    let (user, issuer) = (User::new(), Issuer::start());
    let ways = [
        ("public", "none"),
        ("basic", "client_secret_basic"),
        ("post", "client_secret_post"),
        ("es256", "private_key_jwt"),
    ];
    for (client, way) in ways {
        let oauth = json!({ "clientId": client, "clientAuth": way });
        user.apply(&remote_file(client, issuer.mcp_url(), json!({ "oauth": oauth })));
        let mut login = Running::start(&user, &["login", client]);
        if let Some(secret) = issuer.client_secret(client) {
            login.type_line(secret.trim_end());
        }
        paste(login, &issuer, "alice");
        issuer.expire_tokens();
        assert_eq!(whoami(&user, client)["client"], client);
    }
    assert_eq!((issuer.counts().registrations, issuer.counts().refreshes), (0, ways.len()));
}

#[test]
#[ignore = "needs node"]
fn a_service_logs_in_as_itself_and_again_when_its_token_ends() {
    let (user, issuer) = (User::new(), Issuer::start());
    let oauth = json!({ "grant": "client_credentials", "clientId": "basic" });
    user.apply(&remote_file("notes", issuer.mcp_url(), json!({ "oauth": oauth })));
    user.feed(&["connect", "notes"], "not the secret").fails(1, "invalid_client");
    user.feed(&["connect", "notes"], issuer.client_secret("basic").unwrap()).ok();

    let before = issuer.counts().token_requests;
    assert_eq!(whoami(&user, "notes")["user"], "basic");
    issuer.expire_tokens();
    assert_eq!(whoami(&user, "notes")["user"], "basic");
    assert_eq!(issuer.counts().token_requests, before + 1);
    user.ok(&["login", "notes"]);
}

#[test]
#[ignore = "needs node"]
fn a_pipeline_logs_in_without_a_vault_key() {
    let issuer = Issuer::start();
    let user = User::new().with_env("KITBAG_VAULT_KEY", None).with_env("KEY", issuer.client_secret("rs256"));
    let oauth =
        json!({ "grant": "client_credentials", "clientId": "rs256", "clientAuth": "private_key_jwt" });
    let keys = json!({ "oauth": oauth, "secretFrom": { "clientSecret": "KEY" } });
    user.apply(&remote_file("notes", issuer.mcp_url(), keys));

    let mut agent = Agent::serve(&user, &[]);
    for _ in 0..2 {
        assert!(agent.text("notes_whoami", &json!({})).contains("rs256"));
        issuer.expire_tokens();
    }
    user.ok(&["login", "notes"]);
    assert!(!user.path("home/vault").exists());
}

#[test]
#[ignore = "needs node"]
fn a_missing_scope_is_named_and_a_running_agent_gets_the_wider_login() {
    let (user, issuer) = logged_in();
    let mut agent = Agent::serve(&user, &[]);
    agent.text("notes_whoami", &json!({}));
    user.run(&["call", "notes.publish"]).fails(1, "`kitbag login notes --scope=write`");
    paste(Running::start(&user, &["login", "notes", "--scope=write"]), &issuer, "alice");

    assert_eq!(agent.text("notes_publish", &json!({})), "published");
    assert_eq!(whoami(&user, "notes")["scopes"], json!(["read", "write"]));
    assert_eq!((issuer.counts().refreshes, vault_entries(&user)), (0, 1));
}

#[test]
#[ignore = "needs node"]
fn five_processes_refresh_one_ended_token_once() {
    let (user, issuer) = logged_in();
    let mut agents: Vec<_> = (0..5).map(|_| Agent::serve(&user, &[])).collect();
    for round in 1..=3 {
        issuer.expire_tokens();
        std::thread::scope(|scope| {
            for agent in &mut agents {
                scope.spawn(|| assert!(agent.text("notes_whoami", &json!({})).contains("alice")));
            }
        });
        assert_eq!(issuer.counts().refreshes, round);
    }
}

#[test]
#[ignore = "needs node"]
fn five_processes_refresh_one_token_that_is_due_once() {
    let (user, issuer) = added();
    issuer.set_lifetime(Duration::from_secs(29));
    paste(Running::start(&user, &["login", "notes"]), &issuer, "alice");
    issuer.set_lifetime(Duration::from_secs(3600));

    let calls: Vec<_> = (0..5).map(|_| Running::start(&user, &["call", "notes.whoami"])).collect();
    calls.into_iter().for_each(|call| assert!(call.end().ok().contains("alice")));
    assert_eq!(issuer.counts().refreshes, 1);
}

#[test]
#[ignore = "needs node"]
fn a_passing_failure_keeps_the_login_and_a_rejection_says_to_log_in_again() {
    let (user, issuer) = logged_in();
    issuer.expire_tokens();
    issuer.fail_once();
    user.run(&["call", "notes.whoami"]).fails(1, "the login is kept");
    assert_eq!(whoami(&user, "notes")["user"], "alice");

    issuer.revoke_all();
    for _ in 0..2 {
        user.run(&["call", "notes.whoami"]).fails(3, "`kitbag login notes`");
    }
    assert_eq!(issuer.counts().refreshes, 2);
    paste(Running::start(&user, &["login", "notes"]), &issuer, "bob");
    assert_eq!(whoami(&user, "notes")["user"], "bob");
}

#[test]
#[ignore = "needs node"]
fn disconnect_removes_the_login_and_calls_off_one_that_waits() {
    for (user, issuer) in [added(), logged_in()] {
        let mut login = Running::start(&user, &["login", "notes"]);
        let back = issuer.approve(&login.page());
        user.ok(&["disconnect", "notes"]);
        assert_eq!(vault_entries(&user), 0);

        login.type_line(&back);
        login.end().fails(3, "called off");
        user.run(&["call", "notes.whoami"]).fails(3, "notes");
    }
}
