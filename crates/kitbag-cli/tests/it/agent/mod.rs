//! `kitbag run` and `kitbag session`, on a scripted model behind the OpenAI API.

#[cfg(unix)]
mod kills;
mod models;
mod pinning;
mod running;
mod scripts;
#[cfg(unix)]
mod terminal;

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use kitbag_testkit::{
    http::{HttpServer, Reply},
    wait_until,
};
use serde_json::{Value, json};

use crate::support::{
    User,
    model::add_model,
    shop::{Shop, careful_user},
    words,
};

/// The user's default model. It picks a reply by counting its earlier replies in the conversation, so a
/// repeated request gets the same reply. Each reply uses 100 tokens of input and 10 of output.
struct Model {
    server: HttpServer,
    faults: Arc<Faults>,
}

/// Which reply stalls, and which is refused as busy. Replies count from 1, and a fault is reset to 0 once it has happened.
#[derive(Default)]
struct Faults {
    stalls: AtomicUsize,
    is_busy: AtomicUsize,
    is_released: AtomicBool,
}

impl Model {
    fn start(user: &User, replies: Vec<Value>) -> Self {
        let faults = Arc::new(Faults::default());
        let shared = faults.clone();
        let server = HttpServer::start(move |request| {
            let (body, faults) = (request.json(), shared.clone());
            let given =
                body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "assistant").count();
            let meets = |fault: &AtomicUsize| fault.compare_exchange(given + 1, 0, SeqCst, SeqCst).is_ok();
            if meets(&faults.is_busy) {
                return Reply::json(429, json!({ "error": { "message": "busy" } }))
                    .header("Retry-After", "60");
            }
            let (delta, stalls) = (replies[given].clone(), meets(&faults.stalls));
            let finish = if delta["tool_calls"].is_null() { "stop" } else { "tool_calls" };
            let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10 });
            let end = json!({ "choices": [{ "delta": {}, "finish_reason": finish }], "usage": usage });
            Reply::stream("text/event-stream", move |out| {
                out.write_all(
                    format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] })).as_bytes(),
                )?;
                wait_until("the model is released", || !stalls || faults.is_released.load(SeqCst));
                out.write_all(format!("data: {end}\n\ndata: [DONE]\n\n").as_bytes())
            })
        });
        add_model(user, &server, &["--price", "10/100"]);
        Self { server, faults }
    }

    #[cfg(unix)]
    fn stall_in(&self, reply: usize) {
        self.faults.stalls.store(reply, SeqCst);
    }

    fn release(&self) {
        self.faults.is_released.store(true, SeqCst);
    }

    fn requests(&self) -> Vec<Value> {
        self.server.requests().iter().map(|request| request.json()).collect()
    }

    #[cfg(unix)]
    fn wait_for(&self, requests: usize) {
        wait_until("the model has been asked", || self.server.requests().len() >= requests);
    }

    /// The tool results in the last request that the model received.
    fn heard(&self) -> Vec<String> {
        let request = self.requests().pop().unwrap();
        let answers = request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
        answers.map(|answer| answer["content"].to_string()).collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.release();
    }
}

fn says(text: &str) -> Value {
    json!({ "content": text })
}

fn calls(calls: &[(&str, Value)]) -> Value {
    let each = calls.iter().enumerate().map(|(index, (name, input))| {
        json!({ "index": index, "id": format!("c{index}"), "function": { "name": name, "arguments": input.to_string() } })
    });
    json!({ "tool_calls": each.collect::<Vec<_>>() })
}

fn pays(amount: u32) -> Value {
    calls(&[("shop_pay", json!({ "amount": amount }))])
}

fn asks(question: &str) -> Value {
    calls(&[("toolbox_ask", json!({ "question": question }))])
}

/// A user with the shop, the loadout `careful` under which writes need approval, and a model.
fn shopper(replies: Vec<Value>) -> (User, Shop, Model) {
    let (user, shop) = careful_user();
    let model = Model::start(&user, replies);
    (user, shop, model)
}

fn last(user: &User) -> Value {
    user.json(&["session", "show", "last"])["session"].take()
}

/// The amounts of the payments that reached the shop, in ascending order.
fn paid(shop: &Shop) -> Vec<u64> {
    let mut amounts: Vec<_> = shop.requests().iter().filter_map(|it| it.json()["amount"].as_u64()).collect();
    amounts.sort_unstable();
    amounts
}

/// Runs the commands that a hint quotes, and gives what the last one prints.
#[track_caller]
fn follow_hint(user: &User, stderr: &str) -> String {
    let hint = stderr.lines().rfind(|line| line.starts_with("hint: ")).unwrap();
    let commands = hint.split('`').filter_map(|quoted| quoted.strip_prefix("kitbag "));
    let printed: Vec<_> = commands.map(|command| user.ok(&words(command))).collect();
    printed.last().unwrap().clone()
}
