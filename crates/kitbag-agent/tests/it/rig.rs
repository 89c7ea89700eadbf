//! A toolbox whose tool counts its calls.

use std::sync::{Arc, Mutex};

use kitbag_agent::{Agent, Bounds, Sessions, Task};
use kitbag_contract::{MemoryStore, model::FakeModel};
use kitbag_core::{ActionDefinition, ErrorCode, ToolResult};
use kitbag_engine::{SystemTool, Toolbox};
use kitbag_ports::{
    model::{Content, Message},
    sessions::{Ending, RunState, Session},
};
use serde_json::Value;

/// A toolbox in which `shop_pay` answers with a receipt, `shop_dump` answers with 10,000 bytes, and `shop_stall` hangs.
pub(crate) struct Rig {
    pub(crate) toolbox: Toolbox,
    pub(crate) sessions: Sessions,
    calls: Arc<Mutex<Vec<&'static str>>>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let calls = Arc::new(Mutex::new(Vec::new()));
        let mut shop = SystemTool::new("shop".parse().unwrap(), "A shop");
        for name in ["pay", "stall", "dump"] {
            let calls = calls.clone();
            shop = shop.action(ActionDefinition::new(name.parse().unwrap(), name), move |_| {
                calls.lock().unwrap().push(name);
                async move {
                    match name {
                        "pay" => Ok(ToolResult::text("receipt")),
                        "dump" => Ok(ToolResult::text(&"é".repeat(5000))),
                        _ => std::future::pending().await,
                    }
                }
            });
        }
        let toolbox = Toolbox::builder(Arc::new(MemoryStore::default())).system_tool(shop).build().unwrap();
        Self { sessions: Sessions::of(&toolbox), toolbox, calls }
    }

    pub(crate) fn agent(&self, model: &FakeModel) -> Agent {
        Agent::new(&self.toolbox, Arc::new(model.clone()))
    }

    pub(crate) fn calls(&self) -> Vec<&'static str> {
        self.calls.lock().unwrap().clone()
    }

    pub(crate) async fn last(&self) -> Session {
        self.sessions.list(None, 1).await.unwrap().remove(0)
    }

    /// Sets the loadout `agent`, and gives a task for it.
    pub(crate) async fn task_on(&self, loadout: Value) -> Task {
        let (name, mut task) = ("agent".parse().unwrap(), task());
        self.toolbox.set_loadout(&name, serde_json::from_str(&loadout.to_string()).unwrap()).await.unwrap();
        task.loadout = Some(name);
        task
    }
}

pub(crate) fn task() -> Task {
    let mut task = Task::new("Pay");
    task.may_ask = true;
    task
}

pub(crate) async fn resume(agent: &Agent, session: &Session) -> Session {
    agent.resume(&session.id, None, Bounds::default()).await.unwrap()
}

/// Waits for a condition. The tests' clock is paused, so each sleep takes no real time and ends when all other tasks are idle.
pub(crate) async fn until(holds: impl Fn() -> bool) {
    for _ in 0..1000 {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        if holds() {
            return;
        }
    }
    panic!("it never happened");
}

pub(crate) fn state(session: &Session) -> RunState {
    session.run.clone().unwrap().state
}

#[track_caller]
pub(crate) fn answer(session: &Session) -> String {
    let RunState::Ended(Ending::Done { text, .. }) = state(session) else { panic!("{session:#?}") };
    text
}

#[track_caller]
pub(crate) fn failure(session: &Session) -> ErrorCode {
    let RunState::Ended(Ending::Failed { code, .. }) = state(session) else { panic!("{session:#?}") };
    code
}

/// The tools' answers in the model's last request.
pub(crate) fn heard(model: &FakeModel) -> Vec<String> {
    let texts = model.requests().pop().unwrap().messages.into_iter().filter_map(|message| match message {
        Message::Tool(output) => output.content.into_iter().next(),
        _ => None,
    });
    texts.map(|content| if let Content::Text(text) = content { text } else { String::new() }).collect()
}
