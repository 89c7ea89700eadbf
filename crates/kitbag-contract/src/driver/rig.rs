//! Starts a harness's tool as the engine does, and calls it.

use std::sync::{Arc, Mutex};

use kitbag_core::{ErrorCode, Result, Tool, ToolDefinition, ToolResult};
use kitbag_ports::{Call, Launch, RunningTool, ToolEvent};
use serde_json::Value;
use tokio::task::JoinHandle;

use super::{DriverHarness, Probe};
use crate::run::{lock, until};

/// The codes that promise that the action did not run.
const NOT_RUN: [ErrorCode; 4] =
    [ErrorCode::NotSent, ErrorCode::StartFailed, ErrorCode::InvalidInput, ErrorCode::Unauthorized];

pub(super) struct Rig<'a, H> {
    harness: &'a H,
    pub(super) tool: Arc<Tool>,
    pub(super) running: Arc<dyn RunningTool>,
    events: Arc<Mutex<Vec<ToolEvent>>>,
}

pub(super) fn uncaptured(definition: ToolDefinition) -> Arc<Tool> {
    Arc::new(Tool::new(definition, None).expect("the harness's tool is valid"))
}

impl<'a, H: DriverHarness> Rig<'a, H> {
    pub(super) async fn start(harness: &'a H) -> Self {
        let definition = harness.tool();
        let events = Arc::<Mutex<Vec<_>>>::default();
        let sink = events.clone();
        let mut launch = Launch::new(uncaptured(definition.clone()));
        launch.events = Arc::new(move |event| lock(&sink).push(event));
        let running = harness.driver().start(launch).await.expect("the tool starts");
        let capture = running.discover().await.expect("discovery succeeds").capture;
        let tool = Tool::new(definition, capture.map(Arc::new)).expect("the capture fits the definition");
        Self { harness, tool: Arc::new(tool), running, events }
    }

    pub(super) fn prepare(&self, (name, input): (&str, Value)) -> Call {
        let action = self.tool.action(name).unwrap_or_else(|| panic!("the tool has no action `{name}`"));
        Call::new(action.clone(), input.try_into().expect("the harness's input is an object"))
    }

    pub(super) async fn call(&self, probe: Probe<'_>) -> Result<ToolResult> {
        self.running.call(self.prepare(self.harness.probe(probe))).await
    }

    pub(super) fn spawn(&self, call: Call) -> JoinHandle<Result<ToolResult>> {
        let running = self.running.clone();
        tokio::spawn(async move { running.call(call).await })
    }

    /// Returns once the tool is at work on a call that it will never answer.
    pub(super) async fn hang(&self) -> JoinHandle<Result<ToolResult>> {
        let before = self.harness.hanging().await;
        let call = self.spawn(self.prepare(self.harness.probe(Probe::Hang)));
        until(async || call.is_finished() || self.harness.hanging().await > before).await;
        assert!(!call.is_finished(), "a call that was never answered ended: {:?}", call.await);
        call
    }

    pub(super) async fn assert_echoes(&self, text: &str) {
        assert_echo(self.call(Probe::Echo(text)).await, text);
    }

    pub(super) fn endings(&self) -> usize {
        lock(&self.events).iter().filter(|event| matches!(event, ToolEvent::Ended(_))).count()
    }
}

pub(super) fn assert_echo(outcome: Result<ToolResult>, text: &str) {
    let result = outcome.expect("the call succeeds");
    assert!(!result.is_error(), "an echo is no failure: {result:?}");
    let answer = result.joined_text();
    let quoted = Value::from(text).to_string();
    assert!(answer.contains(text) || answer.contains(&quoted), "expected {text:?} in {answer:?}");
}

pub(super) fn assert_failed_after_arrival(outcome: &Result<ToolResult>) {
    match outcome {
        Ok(result) => assert!(result.is_error(), "a call without an answer succeeded: {result:?}"),
        Err(error) => {
            assert!(!NOT_RUN.contains(&error.code()), "a call that ran is called unsent: {error:?}")
        }
    }
}
