//! Kitbag as the server of the suite's clients, in front of the fixture in each era.

use kitbag_testkit::{peers, workspace_root};
use serde_json::json;

use super::{Era, checks, misses, script, suite};
use crate::{
    support::{Ran, User},
    team::server::Server,
};

/// `kitbag serve --http`, with the fixture as its one tool.
pub(super) struct Gateway {
    _server: Server,
    pub(super) url: String,
    pub(super) user: User,
}

impl Gateway {
    pub(super) fn start(fixture: Era) -> Self {
        let user = User::new();
        let args = json!([script("server.mjs"), format!("{fixture:?}").to_lowercase()]);
        let source = json!({
            "type": "mcp", "command": peers::node(), "args": args,
            "prefix": false, "sampling": true, "roots": true, "follow": true,
        });
        user.apply(&json!({
            "tools": [{ "id": "fixture", "source": source }],
            "loadouts": { "whole": { "toolIds": ["fixture"], "resources": true, "prompts": true } },
        }));
        let server = Server::start(&user, &["--loadout", "whole", "--no-auth"]);
        Self { url: format!("http://{}/mcp", server.address), _server: server, user }
    }
}

/// Runs the chosen scenarios against a new gateway, whose user then has the reports.
fn run(fixture: Era, choice: &[&str]) -> Gateway {
    let gateway = Gateway::start(fixture);
    let mut command = suite(&gateway.user, "server");
    command.args(["--url", &gateway.url, "--timeout", "120000"]).args(choice);
    let ran = Ran::of(command, "");
    assert!(gateway.user.path("reports").exists(), "{ran:#?}");
    gateway
}

/// Asserts that exactly the `excepted` pairs of scenario and check fail, and that the docs list them.
fn passes(client: Era, fixture: Era, count: usize, excepted: &[(&str, &str)]) {
    let required = client.required("server");
    assert_eq!(required.len(), count);
    // Some modern scenarios leave a question unanswered, which blocks a legacy server's next call. So those run one by one.
    let whole_run = ((client, fixture) != (Era::Modern, Era::Legacy))
        .then(|| run(fixture, &["--requirements", client.revision()]));

    let mut missed = Vec::new();
    for scenario in &required {
        let report = |gateway: &Gateway| checks(&gateway.user, &format!("server-{scenario}"));
        let alone =
            || run(fixture, &["--scenario", scenario, "--spec-version", client.revision(), "--force"]);
        let checks = whole_run.as_ref().map_or_else(|| report(&alone()), report);
        missed.extend(misses(&checks).into_iter().map(|miss| (scenario.as_str(), miss)));
    }
    let names: Vec<_> = missed.iter().map(|(scenario, miss)| (*scenario, miss.check.as_str())).collect();
    assert_eq!(names, excepted, "{missed:#?}");

    let docs = std::fs::read_to_string(workspace_root().join("docs/testing.md")).unwrap();
    for (scenario, check) in excepted {
        assert!(docs.contains(&format!("| `{scenario}` | `{check}` |")), "the docs lack `{check}`");
    }
}

#[test]
#[ignore = "needs node"]
fn a_legacy_client_reaches_a_legacy_server() {
    passes(Era::Legacy, Era::Legacy, 30, &[]);
}

#[test]
#[ignore = "needs node"]
fn a_legacy_client_reaches_a_modern_server() {
    passes(Era::Legacy, Era::Modern, 30, &[]);
}

#[test]
#[ignore = "needs node"]
fn a_modern_client_reaches_a_modern_server() {
    passes(Era::Modern, Era::Modern, 37, &[]);
}

#[test]
#[ignore = "needs node"]
fn a_modern_client_reaches_a_legacy_server() {
    let excepted = [
        ("server-stateless", "sep-2575-server-rejects-undeclared-capability"),
        ("server-stateless", "sep-2575-missing-capability-http-400"),
        ("server-stateless", "sep-2575-server-no-log-without-loglevel"),
        ("input-required-result-basic-elicitation", "sep-2322-elicitation-incomplete"),
        ("input-required-result-ignore-extra-params", "sep-2322-ignore-unexpected-params"),
    ];
    passes(Era::Modern, Era::Legacy, 37, &excepted);
}
