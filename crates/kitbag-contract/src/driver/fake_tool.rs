//! One running instance of a tool of the fake driver.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kitbag_core::{ActionId, Error, ErrorCode, JsonText, Result, ToolResult};
use kitbag_ports::{
    Call, Discovery, Launch, Operation, Progress, Request, RunningTool, ToolEvent, async_trait,
};
use serde_json::json;

use super::{Behaviour, FakeDriver};

pub(super) struct Instance {
    pub(super) launch: Launch,
    is_running: AtomicBool,
}

impl Instance {
    pub(super) fn die(&self, driver: &FakeDriver) {
        if self.is_running.swap(false, Ordering::SeqCst) {
            driver.edit(|state| state.instances.retain(|other| !std::ptr::eq(&**other, self)));
            self.launch.events.report(ToolEvent::Ended(self.error(ErrorCode::Upstream, "crashed")));
        }
    }

    fn stop(&self, driver: &FakeDriver) {
        if self.is_running.swap(false, Ordering::SeqCst) {
            driver.edit(|state| {
                state.instances.retain(|other| !std::ptr::eq(&**other, self));
                state.stops.push(self.launch.tool.id().clone());
            });
        }
    }

    fn error(&self, code: ErrorCode, what: &str) -> Error {
        Error::new(code, format!("tool `{}` {what}", self.launch.tool.id())).with_hint("see the tool's log")
    }
}

pub(super) struct FakeTool {
    driver: FakeDriver,
    instance: Arc<Instance>,
}

impl FakeTool {
    pub(super) fn start(driver: FakeDriver, launch: Launch) -> Self {
        let instance = Arc::new(Instance { launch, is_running: AtomicBool::new(true) });
        driver.edit(|state| state.instances.push(instance.clone()));
        Self { driver, instance }
    }

    fn check_running(&self) -> Result<()> {
        if self.is_running() {
            Ok(())
        } else {
            Err(self.instance.error(ErrorCode::NotSent, "is not running"))
        }
    }

    async fn behave(&self, behaviour: Behaviour, call: Call, releases: usize) -> Result<ToolResult> {
        match behaviour {
            Behaviour::Echo => {}
            Behaviour::Answer(result) => return Ok(result),
            Behaviour::Fail(text) => return Ok(ToolResult::failure(&text)),
            Behaviour::Error(error) => return Err(error),
            Behaviour::Hang => self.driver.until(|driver| driver.0.borrow().releases > releases).await,
            Behaviour::Die => {
                self.instance.die(&self.driver);
                return Err(self.lost());
            }
            Behaviour::Progress(steps) => {
                let asked = call.input.get("steps").and_then(|steps| u32::try_from(steps.as_u64()?).ok());
                let steps = asked.unwrap_or(steps);
                for step in 1..=steps {
                    call.caller.progress(Progress::new(step.into(), Some(steps.into()), None));
                    tokio::task::yield_now().await;
                }
            }
            Behaviour::Log(line) => call.caller.log(line),
            Behaviour::Ask(question) => return Ok(ToolResult::structured(&call.caller.ask(question).await?)),
        }
        Ok(ToolResult::structured(&JsonText::from_value(&call.input.into())))
    }

    fn lost(&self) -> Error {
        self.instance.error(ErrorCode::Uncertain, "ended before it answered")
    }
}

/// Counts a call as running, and records it as cancelled if it is dropped unfinished.
struct RunningCall<'a> {
    driver: &'a FakeDriver,
    unfinished: Option<ActionId>,
}

impl Drop for RunningCall<'_> {
    fn drop(&mut self) {
        self.driver.edit(|state| {
            state.in_flight -= 1;
            state.cancellations.extend(self.unfinished.take());
        });
    }
}

#[async_trait]
impl RunningTool for FakeTool {
    async fn discover(&self) -> Result<Discovery> {
        self.check_running()?;
        let tool = &self.instance.launch.tool;
        self.driver.edit(|state| state.discovered.push(tool.id().clone()));
        let mut discovery = self.driver.0.borrow().discoveries.get(tool.id()).cloned().unwrap_or_default();
        discovery.capture = tool.definition().is_discovered().then(|| discovery.capture.unwrap_or_default());
        Ok(discovery)
    }

    async fn call(&self, call: Call) -> Result<ToolResult> {
        self.check_running()?;
        let action = call.action.id().clone();
        assert_eq!(action.tool(), self.instance.launch.tool.id(), "a call went to the wrong tool");
        let (behaviour, releases) = {
            let state = self.driver.0.borrow();
            (state.behaviours.get(&action).cloned().unwrap_or_default(), state.releases)
        };
        self.driver.edit(|state| {
            state.calls.push(call.clone());
            state.in_flight += 1;
        });
        let mut running_call = RunningCall { driver: &self.driver, unfinished: Some(action) };
        let outcome = tokio::select! {
            biased;
            () = self.driver.until(|_| !self.is_running()) => Err(self.lost()),
            outcome = self.behave(behaviour, call, releases) => outcome,
        };
        running_call.unfinished = None;
        outcome
    }

    async fn request(&self, request: Request) -> Result<JsonText> {
        self.check_running()?;
        let tool = self.instance.launch.tool.id();
        let usual = match &request.operation {
            Operation::Read(uri) => json!({ "contents": [{ "uri": uri, "text": uri }] }),
            Operation::GetPrompt { name, .. } => {
                json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": name } }] })
            }
            Operation::Complete { .. } => json!({ "completion": { "values": [] } }),
            _ => json!({}),
        };
        self.driver.edit(|state| state.requests.push((tool.clone(), request)));
        // Yield, since an event that a real tool sends right after its answer can overtake that answer.
        tokio::task::yield_now().await;
        let scripted = self.driver.0.borrow().replies.get(tool).cloned();
        scripted.unwrap_or_else(|| Ok(JsonText::from_value(&usual)))
    }

    fn is_running(&self) -> bool {
        self.instance.is_running.load(Ordering::SeqCst)
    }

    async fn stop(&self) {
        self.instance.stop(&self.driver);
    }
}

impl Drop for FakeTool {
    fn drop(&mut self) {
        self.instance.stop(&self.driver);
    }
}
