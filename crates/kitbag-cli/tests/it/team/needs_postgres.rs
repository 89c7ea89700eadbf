//! Two replicas on one PostgreSQL, each with a home of its own.

#![cfg(unix)]

use std::sync::{Mutex, mpsc};

use kitbag_testkit::{TestPostgres, wait_until};

use super::*;

struct Replicas {
    root: String,
    one: Server,
    other: Server,
    _homes: [User; 2],
}

impl Replicas {
    fn on(cluster: &TestPostgres) -> Self {
        let url = cluster.database();
        let homes = [(); 2].map(|()| User::on_database(&url));
        let root = homes[0].token("root", &["--admin", "--owner", "acme"]);
        let [one, other] = homes.each_ref().map(|home| Server::start(home, &[PRIVATE]));
        Self { root, one, other, _homes: homes }
    }
}

#[test]
#[ignore = "needs postgres"]
fn a_disconnect_or_a_revocation_on_one_stops_calls_on_the_other() {
    let (Replicas { root, one, other, .. }, api) = (&Replicas::on(TestPostgres::shared()), api());
    one.send(root, "POST /toolbox/tools", guarded_notes(&api.url(""), "hunter2")).ok();
    other.call(root, "notes.get").ok();
    one.send(root, "PATCH /toolbox/tools", json!({ "id": "notes", "status": "disconnected" })).ok();
    other.call(root, "notes.get").fails(409, "disconnected");
    assert_eq!(api.requests().iter().map(|it| it.header("x-key")).collect::<Vec<_>>(), [Some("hunter2")]);

    one.send(root, "DELETE /toolbox/tokens", json!({ "name": "root" })).ok();
    other.call(root, "notes.get").fails(401, "unknown_token");
}

#[test]
#[ignore = "needs postgres"]
fn a_keyed_call_runs_once_while_its_replica_is_killed() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let api = HttpServer::start(move |request| {
        if request.path() == "/wipe" {
            let _ = released.lock().unwrap().recv();
        }
        Reply::json(200, json!({}))
    });
    let Replicas { root, one, other, .. } = &mut Replicas::on(TestPostgres::shared());
    one.send(root, "POST /toolbox/tools", json!({ "definition": notes(&api.url("")) })).ok();
    let keyed = |server: &Server, id: &str| {
        server.open(
            root,
            "POST /toolbox/actions/call",
            &[("idempotency-key", id)],
            &json!({ "id": id }).to_string(),
        )
    };
    let settled = Answer::read(keyed(one, "notes.put")).ok();
    let _lost = keyed(one, "notes.wipe");
    wait_until("the call arrives", || api.requests().len() == 2);
    let waiting = keyed(other, "notes.wipe");
    one.child.kill().unwrap();

    Answer::read(waiting).fails(502, "uncertain");
    Answer::read(keyed(other, "notes.wipe")).fails(502, "uncertain");
    assert_eq!(Answer::read(keyed(other, "notes.put")).ok(), settled);
    assert_eq!(api.requests().len(), 2);
    drop(release);
}

#[test]
#[ignore = "needs postgres"]
fn both_refuse_calls_while_postgres_is_down_and_then_recover() {
    let (cluster, api) = (TestPostgres::start(), api());
    let Replicas { root, one, other, .. } = &Replicas::on(&cluster);
    one.send(root, "POST /toolbox/tools", guarded_notes(&api.url(""), "hunter2")).ok();
    for server in [one, other] {
        server.call(root, "notes.get").ok();
    }

    cluster.stop();
    for server in [one, other] {
        assert!(!server.call(root, "notes.get").fails(503, "store").text.contains("127.0.0.1"));
        server.mcp(root, "tools/call", json!({ "name": "notes_get" })).fails(503, "store");
        server.get("", "/readyz").fails(503, "store");
        server.get("", "/healthz").ok();
    }
    assert_eq!(api.requests().len(), 2);

    cluster.resume();
    for (server, key) in [(one, "a"), (other, "b")] {
        wait_until("it is ready", || server.get("", "/readyz").status == 200);
        server
            .with(
                root,
                "POST /toolbox/actions/call",
                &[("idempotency-key", key)],
                &json!({ "id": "notes.put" }),
            )
            .ok();
        assert!(!server.log().contains(TestPostgres::PASSWORD));
    }
}

mod needs_node {
    use kitbag_testkit::oauth::Issuer;

    use super::*;

    #[test]
    #[ignore = "needs postgres and node"]
    fn a_login_begun_on_one_finishes_on_the_other_and_is_refreshed_once() {
        let (Replicas { root, one, other, .. }, issuer) =
            (&Replicas::on(TestPostgres::shared()), Issuer::start());
        let definition = json!({ "id": "notes", "source": { "type": "mcp", "transport": "http", "url": issuer.mcp_url() } });
        assert_eq!(
            one.send(root, "POST /toolbox/tools", json!({ "definition": definition })).ok()["status"],
            "disconnected"
        );
        let begin =
            json!({ "id": "notes", "redirectUri": format!("http://{}/console/callback", one.address) });
        let page = one.send(root, "POST /toolbox/oauth/authorize", begin).ok();
        let finish =
            json!({ "id": "notes", "url": issuer.approve(page["authorizationUrl"].as_str().unwrap()) });
        assert_eq!(other.send(root, "POST /toolbox/oauth/callback", finish).ok()["status"], "connected");

        for round in 1..=2 {
            issuer.expire_tokens();
            let call = |server: &Server| {
                server.open(root, "POST /toolbox/actions/call", &[], r#"{"id":"notes.whoami"}"#)
            };
            for socket in [one, other, one, other].map(call) {
                assert!(Answer::read(socket).ok().to_string().contains("alice"));
            }
            assert_eq!(issuer.counts().refreshes, round);
        }
    }
}
