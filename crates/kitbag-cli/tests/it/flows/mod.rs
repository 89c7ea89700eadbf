//! Runs that go on by themselves: timers, questions, workers, schedules and sub-agents.

mod example;
mod rest;
mod schedules;
mod sub_agents;
mod tasks;
mod waking;

use kitbag_testkit::{http::HttpServer, wait_until};
use serde_json::{Value, json};

use crate::support::{
    User,
    model::{add_model, streamed},
    service::Running,
};

pub(crate) fn worker(user: &User) -> Running {
    let running = Running::start(user, &["worker"]);
    wait_until("the worker is listed", || user.json(&["status"])["worker"] == true);
    running
}

/// Waits until `is_there` holds for the last run, and returns that run.
#[track_caller]
fn run_when(user: &User, is_there: impl Fn(&Value) -> bool) -> Value {
    let last =
        || serde_json::from_str(&user.run(&["--json", "script", "show", "last"]).stdout).unwrap_or_default();
    wait_until("the run has come that far", || is_there(&last()));
    last()
}

#[track_caller]
fn value_when_done(user: &User) -> Value {
    let mut run = run_when(user, |run| run["state"] == "done" || run["state"] == "failed");
    assert_eq!(run["state"], "done", "{run:#}");
    run["value"].take()
}

/// The user's default model. Its task is a JSON list of calls, each `[name, input]`. It makes them one after the other,
/// and then answers with their results, one on each line.
pub(crate) fn obedient_model(user: &User) -> HttpServer {
    let server = HttpServer::start(|request| {
        let messages = request.json()["messages"].as_array().unwrap().clone();
        let said_by = |role: &str| {
            messages
                .iter()
                .filter(|it| it["role"] == role)
                .map(|it| it["content"].as_str().unwrap())
                .collect::<Vec<_>>()
        };
        let (calls, heard) =
            (serde_json::from_str::<Vec<(String, Value)>>(said_by("user")[0]).unwrap(), said_by("tool"));
        streamed(&match calls.get(heard.len()) {
            Some((name, input)) => {
                json!({ "tool_calls": [{ "id": "c", "function": { "name": name, "arguments": input.to_string() } }] })
            }
            None => json!({ "content": heard.join("\n") }),
        })
    });
    add_model(user, &server, &[]);
    server
}
