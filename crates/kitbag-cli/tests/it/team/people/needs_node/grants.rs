//! Who gets in, with what, and for how long.

use kitbag_testkit::wait_until;

use super::*;
use crate::support::strings;

#[test]
#[ignore = "needs node"]
fn without_a_grant_or_with_an_unverified_address_there_is_no_access() {
    let team = Team::start(reader_of(&api()), &[]);
    team.grant("user:Alice@example.test", &["--admin"]);
    for (person, hint) in [("bob", "user:bob@example.test"), ("mallory", "has not verified")] {
        let page = team.open(&mut Browser::of(person), &team.authorization("console"));
        assert!(page.status == 403 && page.body.contains(hint), "{page:#?}");
    }
    let people = team.server.get(&team.console("alice"), "/toolbox/people").ok();
    assert_eq!(strings(&people["people"], "name"), ["alice@example.test"]);
}

#[test]
#[ignore = "needs node"]
fn a_person_chooses_among_their_own_loadouts_and_the_log_names_them() {
    let team = readers(&api(), &[]);
    team.user.apply(
        &json!({ "loadouts": { "writer": { "toolIds": ["notes.put"] }, "all": { "toolIds": ["notes"] } } }),
    );
    team.grant("user:alice@example.test", &["--loadout", "writer"]);

    let mut alice = Browser::of("alice");
    let page = team.open(&mut alice, &team.authorization(&team.register()));
    assert_eq!(
        ["local/reader", "local/writer", "local/all", "local/\""].map(|it| page.body.contains(it)),
        [true, true, false, false]
    );
    for choice in ["local/all", "local/", "acme/reader"] {
        assert_eq!(
            team.consent(&mut alice, &page, &format!("decision=allow&choice={choice}")).status,
            403,
            "{choice}"
        );
    }

    let agent = team.agent("alice", "writer");
    assert_eq!(
        strings(&team.server.mcp(&agent, "tools/list", json!({})).ok()["result"]["tools"], "name"),
        ["notes_put"]
    );
    team.call(&agent, "notes_put").ok();
    let log = team.server.get(&admin(&team.user), "/toolbox/audit?action=notes.put").ok();
    assert!(strings(&log["records"], "who")[0].starts_with("user:alice@example.test"), "{log}");
}

#[test]
#[ignore = "needs node"]
fn removing_a_grant_a_person_or_a_sign_in_stops_the_next_call() {
    let team = readers(&api(), &[]);
    let (root, grant) = (admin(&team.user), json!({ "to": "group:eng", "loadout": "reader" }));
    let stops = |end: &dyn Fn()| {
        let agent = team.agent("alice", "reader");
        team.call(&agent, "notes_get").ok();
        end();
        team.call(&agent, "notes_get").fails(401, "unknown_token");
        agent
    };

    stops(&|| {
        let console = team.console("alice");
        let id = &team.server.get(&console, "/toolbox/accounts").ok()["signIns"][0]["id"];
        team.server.send(&console, "DELETE /toolbox/sign-ins", json!({ "id": id })).ok();
    });
    stops(&|| drop(team.server.send(&root, "DELETE /toolbox/grants", grant.clone()).ok()));
    team.server.send(&root, "POST /toolbox/grants", grant).ok();
    assert_eq!(team.server.get(&root, "/toolbox/grants").ok()["grants"][0]["to"], "group:eng");

    let removed = stops(&|| drop(team.user.ok(&["person", "remove", "alice@example.test"])));
    assert_eq!(team.open(&mut Browser::of("alice"), &team.authorization("console")).status, 403);
    team.server
        .send(&root, "PATCH /toolbox/people", json!({ "name": "alice@example.test", "removed": false }))
        .ok();
    team.call(&team.agent("alice", "reader"), "notes_get").ok();
    team.call(&removed, "notes_get").fails(401, "unknown_token");
}

#[test]
#[ignore = "needs node"]
fn leaving_a_group_or_the_provider_ends_access_at_the_next_check() {
    let team = readers(&api(), &["--oidc-recheck", "1s"]);
    let [alice, bob] = ["alice", "bob"].map(|person| team.agent(person, "reader"));
    let status = |agent: &str| team.call(agent, "notes_get").status;
    wait_until("both have been asked about twice", || {
        assert_eq!((status(&alice), status(&bob)), (200, 200));
        team.issuer.counts().refreshes >= 4
    });
    team.issuer.set_groups("alice", &["sales"]);
    wait_until("Alice is out", || status(&alice) == 401);
    assert_eq!(status(&bob), 200);
    team.issuer.disable("bob");
    wait_until("Bob is out", || status(&bob) == 401);
}
