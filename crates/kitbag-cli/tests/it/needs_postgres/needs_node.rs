//! One login for many processes, with the real `oidc-provider`.

use kitbag_testkit::oauth::Issuer;

use super::*;

#[test]
#[ignore = "needs postgres and node"]
fn five_processes_cause_one_refresh() {
    let (url, issuer) = (TestPostgres::shared().database(), Issuer::start());
    let users: Vec<_> = (0..5).map(|_| User::on_database(&url)).collect();
    users[0].ok(&["add", "notes", issuer.mcp_url()]);
    let mut login = Running::start(&users[0], &["login", "notes"]);
    let page = login.page();
    login.type_line(&issuer.approve(&page));
    login.end().ok();

    let mut agents: Vec<_> = users.iter().map(|user| Agent::serve(user, &[])).collect();
    for round in 1..=2 {
        issuer.expire_tokens();
        std::thread::scope(|scope| {
            for agent in &mut agents {
                scope.spawn(|| assert!(agent.text("notes_whoami", &json!({})).contains("alice")));
            }
        });
        assert_eq!(issuer.counts().refreshes, round);
    }
}
