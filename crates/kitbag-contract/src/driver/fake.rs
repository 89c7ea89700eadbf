//! A driver that runs nothing: a test scripts it, and reads what it was asked.

use std::{collections::HashMap, sync::Arc};

use kitbag_core::{
    ActionDefinition, ActionId, Capture, Error, ErrorCode, JsonText, Result, Source, ToolId, ToolResult,
    Warning,
};
use kitbag_ports::{
    Call, Discovery, Launch, Question, Request, RunningTool, ToolDriver, ToolEvent, ToolLog, async_trait,
};
use tokio::sync::watch;

use super::fake_tool::{FakeTool, Instance};
use crate::run::id;

/// What a [`FakeDriver`] does with a call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Behaviour {
    /// Answers with the input, as structured content and as its text.
    #[default]
    Echo,
    /// Answers with this result.
    Answer(ToolResult),
    /// Answers with `isError` and this text.
    Fail(String),
    /// Returns this error. The tool keeps running.
    Error(Error),
    /// Waits for [`FakeDriver::release`], and then echoes.
    Hang,
    /// Ends the running tool, which leaves this call and all others in flight `uncertain`.
    Die,
    /// Reports the steps from 1 to this number, or to the input's `steps`, and then echoes.
    Progress(u32),
    /// Logs this line to the caller, and then echoes.
    Log(ToolLog),
    /// Asks the caller, and answers with the answer as structured content.
    Ask(Question),
}

/// A driver for every kind of source. Clones share their script and their record.
///
/// An action echoes unless it is scripted otherwise. Methods that take an id panic if it is malformed.
#[derive(Clone, Default)]
pub struct FakeDriver(pub(super) watch::Sender<State>);

#[derive(Default)]
pub(super) struct State {
    pub(super) discoveries: HashMap<ToolId, Discovery>,
    pub(super) behaviours: HashMap<ActionId, Behaviour>,
    pub(super) replies: HashMap<ToolId, Result<JsonText>>,
    pub(super) requests: Vec<(ToolId, Request)>,
    start_errors: HashMap<ToolId, Error>,
    holds_starts: bool,
    pub(super) releases: usize,
    starts: Vec<Launch>,
    pub(super) instances: Vec<Arc<Instance>>,
    pub(super) discovered: Vec<ToolId>,
    pub(super) calls: Vec<Call>,
    pub(super) in_flight: usize,
    pub(super) stops: Vec<ToolId>,
    pub(super) cancellations: Vec<ActionId>,
}

impl FakeDriver {
    /// Sets what discovering `tool` gives from now on. Without it, a discovered tool offers nothing.
    pub fn capture(&self, tool: &str, capture: Capture) -> &Self {
        self.edit(|state| state.discoveries.entry(id(tool)).or_default().capture = Some(capture))
    }

    /// Has `tool` offer actions of these names, which take any input.
    pub fn offer(&self, tool: &str, names: &[&str]) -> &Self {
        let actions = names.iter().map(|name| ActionDefinition::new(id(name), format!("Does {name}")));
        self.capture(tool, Capture::new(actions))
    }

    /// Adds a warning to each discovery of `tool`.
    pub fn warn(&self, tool: &str, warning: Warning) -> &Self {
        self.edit(|state| state.discoveries.entry(id(tool)).or_default().warnings.push(warning))
    }

    /// Sets what calls of `action`, such as `git.log`, do from now on.
    pub fn behave(&self, action: &str, behaviour: Behaviour) -> &Self {
        self.edit(|state| drop(state.behaviours.insert(id(action), behaviour)))
    }

    /// Sets what `tool` answers to every request from now on. Without it, a resource's text is its URI and a
    /// prompt's is its name.
    pub fn reply(&self, tool: &str, reply: Result<JsonText>) -> &Self {
        self.edit(|state| drop(state.replies.insert(id(tool), reply)))
    }

    /// Fails each start of `tool` with `start_failed` and this message, until [`Self::allow_start`].
    pub fn fail_start(&self, tool: &str, message: &str) -> &Self {
        let error = Error::new(ErrorCode::StartFailed, message).with_hint("check the tool's command");
        self.edit(|state| drop(state.start_errors.insert(id(tool), error)))
    }

    /// Lets `tool` start again.
    pub fn allow_start(&self, tool: &str) -> &Self {
        self.edit(|state| drop(state.start_errors.remove(tool)))
    }

    /// Has starts wait, after they are recorded, until [`Self::release`].
    pub fn hold_starts(&self) -> &Self {
        self.edit(|state| state.holds_starts = true)
    }

    /// Releases the held starts, and the calls that are hanging now.
    pub fn release(&self) -> &Self {
        self.edit(|state| {
            state.holds_starts = false;
            state.releases += 1;
        })
    }

    /// Ends every running instance of `tool`, as a crash does. Panics if there is none.
    pub fn end(&self, tool: &str) {
        self.instances(tool).iter().for_each(|instance| instance.die(self));
    }

    /// Makes every running instance of `tool` report that the tool has changed. Panics if there is none.
    pub fn change(&self, tool: &str) {
        self.instances(tool).iter().for_each(|instance| instance.launch.events.report(ToolEvent::Changed));
    }

    /// Makes every running instance of `tool` report that a resource has changed. Panics if there is none.
    pub fn update(&self, tool: &str, uri: &str) {
        for instance in self.instances(tool) {
            instance.launch.events.report(ToolEvent::ResourceUpdated(uri.to_owned()));
        }
    }

    /// Every request that reached a running tool, with that tool.
    pub fn requests(&self) -> Vec<(ToolId, Request)> {
        self.0.borrow().requests.clone()
    }

    /// Every attempt to start a tool, failed ones too.
    pub fn starts(&self) -> Vec<Launch> {
        self.0.borrow().starts.clone()
    }

    /// The tool of every discovery.
    pub fn discoveries(&self) -> Vec<ToolId> {
        self.0.borrow().discovered.clone()
    }

    /// Every call that reached a running tool.
    pub fn calls(&self) -> Vec<Call> {
        self.0.borrow().calls.clone()
    }

    /// How many calls have arrived and not ended.
    pub fn in_flight(&self) -> usize {
        self.0.borrow().in_flight
    }

    /// The tool of every instance that was stopped or dropped while it ran.
    pub fn stops(&self) -> Vec<ToolId> {
        self.0.borrow().stops.clone()
    }

    /// The action of every call that was dropped before it ended.
    pub fn cancellations(&self) -> Vec<ActionId> {
        self.0.borrow().cancellations.clone()
    }

    /// The tool of every instance that is running now.
    pub fn running(&self) -> Vec<ToolId> {
        self.0.borrow().instances.iter().map(|instance| instance.launch.tool.id().clone()).collect()
    }

    /// Waits until `holds` is true: `driver.until(|driver| driver.in_flight() == 1).await`.
    pub async fn until(&self, holds: impl Fn(&Self) -> bool) {
        let mut changes = self.0.subscribe();
        while !holds(self) && changes.changed().await.is_ok() {}
    }

    pub(super) fn edit(&self, edit: impl FnOnce(&mut State)) -> &Self {
        self.0.send_modify(edit);
        self
    }

    fn instances(&self, tool: &str) -> Vec<Arc<Instance>> {
        let mut instances = self.0.borrow().instances.clone();
        instances.retain(|instance| instance.launch.tool.id().as_str() == tool);
        assert!(!instances.is_empty(), "`{tool}` is not running");
        instances
    }
}

#[async_trait]
impl ToolDriver for FakeDriver {
    fn handles(&self, source: &Source) -> bool {
        source.kind != kitbag_core::SourceKind::System
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        self.edit(|state| state.starts.push(launch.clone()));
        // A real start always yields, so the caller has to cope with other tasks running meanwhile.
        tokio::task::yield_now().await;
        self.until(|driver| !driver.0.borrow().holds_starts).await;
        let error = self.0.borrow().start_errors.get(launch.tool.id()).cloned();
        match error {
            Some(error) => Err(error),
            None => Ok(Arc::new(FakeTool::start(self.clone(), launch))),
        }
    }
}
