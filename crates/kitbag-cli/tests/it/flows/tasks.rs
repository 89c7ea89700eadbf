//! A flow as an MCP task. Each answer has to parse as the official SDK's type for it.

use kitbag_testkit::wait_until;
use rmcp::model::{CreateTaskResult, GetTaskResult, TASKS_EXTENSION_ID, TaskStatus};
use serde_json::{Value, json};

use crate::{
    scripts::{saved::save, user_with_till},
    support::{Lines, User, modern_meta},
};

struct Client {
    server: std::cell::RefCell<Lines>,
    capabilities: Value,
}

impl Client {
    fn of(user: &User, loadout: &str, has_tasks: bool) -> Self {
        let capabilities =
            if has_tasks { json!({ "extensions": { TASKS_EXTENSION_ID: {} } }) } else { json!({}) };
        Self { server: Lines::start(user.command(&["serve", "--loadout", loadout])).into(), capabilities }
    }

    fn request(&self, method: &str, mut params: Value) -> Value {
        params["_meta"] = modern_meta(&self.capabilities);
        self.server
            .borrow_mut()
            .send(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        self.server.borrow().receive()
    }

    fn begin(&self, name: &str) -> String {
        let created = self.request("tools/call", json!({ "name": name }))["result"].take();
        serde_json::from_value::<CreateTaskResult>(created).unwrap().task.task_id
    }

    fn when(&self, id: &str, status: TaskStatus) -> Value {
        let get = || self.request("tasks/get", json!({ "taskId": id }))["result"].take();
        wait_until("the task has that status", || {
            serde_json::from_value::<GetTaskResult>(get()).unwrap().task.status() == status
        });
        get()
    }
}

#[test]
fn polling_takes_a_task_through_a_sleep_and_a_question_with_no_worker() {
    let (user, till) = user_with_till();
    save(
        &user,
        "write",
        &[
            ("pick", "await sleep(1100); return await tools.till.refund({ order: +await ask('Which?') })"),
            ("quick", "return 'now'"),
        ],
    );
    let client = Client::of(&user, "free", true);
    assert!(
        client.request("server/discover", json!({}))["result"]["capabilities"]["extensions"]
            [TASKS_EXTENSION_ID]
            .is_object()
    );
    assert_eq!(
        client.request("tools/call", json!({ "name": "flows_quick" }))["result"]["content"][0]["text"],
        "now"
    );
    let id = client.begin("flows_pick");

    // A task outlasts its server.
    let client = Client::of(&user, "free", true);
    let asking = client.when(&id, TaskStatus::InputRequired);
    let (key, form) = asking["inputRequests"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(form["params"]["message"], "Which?");
    let responses = json!({ key: { "action": "accept", "content": { "answer": "7" } }, "unknown": {} });
    assert_eq!(
        client.request("tasks/update", json!({ "taskId": id, "inputResponses": responses }))["result"],
        json!({ "resultType": "complete" })
    );
    assert_eq!(
        client.when(&id, TaskStatus::Completed)["result"]["structuredContent"],
        json!({ "refunded": { "order": 7 } })
    );
    assert_eq!(till.refunded(), [7]);
}

#[test]
fn a_task_belongs_to_its_loadout_and_only_a_client_with_the_extension_gets_one() {
    let (user, _till) = user_with_till();
    save(
        &user,
        "write",
        &[("nap", "await sleep(1e9)"), ("fail", "await sleep(1100); throw new Error('no luck')")],
    );
    let (client, without) = (Client::of(&user, "free", true), Client::of(&user, "free", false));
    let (id, failing) = (client.begin("flows_nap"), client.begin("flows_fail"));
    assert_eq!(
        without.request("tools/call", json!({ "name": "flows_nap" }))["result"]["structuredContent"]["run"],
        id
    );
    assert!(
        without.request("tasks/get", json!({ "taskId": id }))["error"]["data"]["requiredCapabilities"]
            .is_object()
    );
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        assert_eq!(
            Client::of(&user, "careful", true).request(method, json!({ "taskId": id }))["error"]["code"],
            -32602
        );
    }
    client.request("tasks/cancel", json!({ "taskId": id }));
    client.when(&id, TaskStatus::Cancelled);
    let failed = client.when(&failing, TaskStatus::Completed)["result"].take();
    assert!(failed["isError"] == true && failed.to_string().contains("no luck"), "{failed}");
}
