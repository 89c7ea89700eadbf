//! An HTTP API behind a secret, with a paged answer and a long one, and the loadout `work` that grants it.

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::json;

use super::real::Machine;

pub(super) const KEY: &str = "tracker-key-5d41402abc";
/// More than any of the agents shows its model of one result.
const BUDGET: usize = 60_000;

pub(super) struct Tracker(HttpServer);

/// The rows of the export: first many short ones, to exceed an agent's limit on lines, and then long ones.
pub(super) fn rows() -> Vec<String> {
    (0..3_000)
        .map(|number| format!("row{number:04}.{}", "-".repeat(if number < 2_400 { 0 } else { 120 })))
        .collect()
}

impl Tracker {
    /// Adds the tool `tracker` and the loadout `work`, which also grants the machine's other tools.
    pub(super) fn connect(machine: &Machine) -> Self {
        let server = HttpServer::start(|request| match request.path() {
            _ if request.header("x-key") != Some(KEY) => Reply::status(401),
            "/list" => {
                Reply::json(200, json!({ "issues": [1, 2] })).header("link", r#"</list?page=2>; rel="next""#)
            }
            "/count" => Reply::body(200, "text/plain", "42"),
            "/export" => Reply::body(200, "text/plain", rows().join("\n")),
            path => Reply::json(200, json!({ "did": path })),
        });
        let action = |name: &str, method: &str, description: &str| json!({ "name": name, "description": description, "target": { "method": method, "path": format!("/{name}") } });
        let mut actions = [
            action("list", "GET", "Lists the issues"),
            action("count", "GET", "Counts the issues"),
            action("export", "GET", "Exports everything"),
            action("owner", "GET", "Finds the owner of the zebra"),
            action("close", "POST", "Closes the zebra's case"),
            action("refund", "POST", "Pays a customer back"),
        ];
        let issues = json!({ "issues": { "type": "array" } });
        actions[0]["outputSchema"] =
            json!({ "type": "object", "properties": issues, "additionalProperties": false });
        let source = json!({ "type": "api", "baseUrl": server.url(""), "secretHeaders": ["X-Key"] });
        let loadout = json!({
            "toolIds": ["*"], "exposure": { "tracker.owner": "search", "tracker.close": "search" },
            "confirm": ["tracker.refund"], "resultBudget": BUDGET,
        });
        let file = json!({ "tools": [{ "id": "tracker", "source": source, "actions": actions }], "loadouts": { "work": loadout } });
        machine.kitbag(&["apply", &machine.user.write("tracker.json", file.to_string())], "").ok();
        machine.kitbag(&["connect", "tracker"], KEY).ok();
        Self(server)
    }

    /// The paths of the requests that could change something.
    pub(super) fn posts(&self) -> Vec<String> {
        self.0.requests().iter().filter(|it| it.method == "POST").map(|it| it.path().to_owned()).collect()
    }
}
