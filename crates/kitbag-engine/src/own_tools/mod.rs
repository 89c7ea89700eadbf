//! The one table of the toolbox's own tools, which a model is shown beside a view's direct actions.
//!
//! MCP and the agent both list and call them through [`OwnTools`]. A new one is a [`Row`] in [`BUILT_IN`].

mod added;
mod ask;
mod manage;
mod offerings;
mod run;
mod search;
mod stored;

use std::{collections::HashSet, sync::Arc};

use futures_util::future::BoxFuture;
use kitbag_core::{Error, ErrorCode, Input, OWN_TOOL_PREFIX, Result, ToolResult};
use kitbag_ports::Caller;

use self::{manage::ManageTool, offerings::OfferingTool, search::SearchTool};
use crate::{
    CallRequest, LiveView, ManagePolicy, OfferingRequest, OwnCall, OwnTool, OwnToolSpec, PreparedView,
};

/// The built-in tools, in the order in which they are listed. The tools that a program adds come after them.
const BUILT_IN: &[&dyn Row] = &[
    &SearchTool::Search,
    &SearchTool::Describe,
    &SearchTool::Call,
    &SearchTool::CallRead,
    &run::RunTool,
    &stored::ResultTool,
    &OfferingTool::Resources,
    &OfferingTool::Read,
    &OfferingTool::Prompts,
    &OfferingTool::Prompt,
    &ManageTool::Inspect,
    &ManageTool::Connect,
    &ManageTool::Disconnect,
    &ManageTool::SetLoadout,
    &ManageTool::RemoveLoadout,
    &ask::AskTool,
];

/// One tool of the table.
trait Row: Sync {
    fn name(&self) -> &'static str;

    fn is_offered(&self, to: &OwnTools) -> bool;

    fn spec(&self, view: &PreparedView) -> OwnToolSpec;

    fn interpret<'a>(&'a self, tools: &'a OwnTools, call: OwnCall) -> BoxFuture<'a, Result<Intent>>;
}

/// What a model's call of a listed name turns out to be.
#[allow(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub enum Intent {
    /// One of the toolbox's own tools has answered it.
    Answered(ToolResult),
    /// A call of an action or of a script, which has yet to pass the gate.
    Call(CallRequest),
    /// A request for a resource or a prompt, which has yet to pass the gate by [`PreparedView::request_as_result`].
    Request(OfferingRequest),
    /// A question for the user. It occurs only after [`OwnTools::asking`].
    Ask(String),
}

/// The toolbox's own tools, as far as one model is offered them.
#[derive(Clone)]
pub struct OwnTools {
    view: PreparedView,
    /// The terms on which the model may manage the catalog, if it may.
    policy: Option<ManagePolicy>,
    may_ask: bool,
}

impl PreparedView {
    /// The own tools that go with this view.
    pub fn own_tools(&self) -> OwnTools {
        OwnTools { view: self.clone(), policy: None, may_ask: false }
    }
}

impl LiveView {
    /// The own tools that go with `view`, one of its revisions. If it [manages](Self::managing), so do they.
    pub fn own_tools(&self, view: PreparedView) -> OwnTools {
        OwnTools { view, policy: self.policy.clone(), may_ask: false }
    }
}

impl OwnTools {
    /// Offers `toolbox_ask` too, for a caller that can wait for the user's answer.
    #[must_use]
    pub fn asking(mut self, may_ask: bool) -> Self {
        self.may_ask = may_ask;
        self
    }

    /// The tools that are offered.
    pub fn list(&self) -> Vec<OwnToolSpec> {
        self.table().filter(|row| row.is_offered(self)).map(|row| row.spec(&self.view)).collect()
    }

    /// Whether `name` is among those that are offered.
    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// Interprets a model's call of `name`. A name that is not an offered tool's is treated as that of a direct action.
    pub async fn interpret(&self, name: &str, input: Input, caller: Arc<dyn Caller>) -> Result<Intent> {
        match self.find(name) {
            Some(row) => row.interpret(self, OwnCall { view: self.view.clone(), input, caller }).await,
            None => Ok(Intent::Call(CallRequest::listed(name, input))),
        }
    }

    fn find(&self, name: &str) -> Option<&dyn Row> {
        if !name.starts_with(OWN_TOOL_PREFIX) {
            return None;
        }
        self.table().find(|row| row.name() == name).filter(|row| row.is_offered(self))
    }

    fn table(&self) -> impl Iterator<Item = &dyn Row> {
        table(&self.view.0.toolbox.0.added_tools)
    }
}

fn table(added: &[OwnTool]) -> impl Iterator<Item = &dyn Row> {
    BUILT_IN.iter().map(|&row| row as &dyn Row).chain(added.iter().map(|tool| tool as &dyn Row))
}

/// Refuses added tools that cannot be listed, or whose names are taken.
pub(crate) fn check(added: &[OwnTool]) -> Result<()> {
    added.iter().try_for_each(OwnTool::check)?;
    let mut names = HashSet::new();
    for name in table(added).map(Row::name) {
        if !names.insert(name) {
            let message = format!("the toolbox has a tool `{name}` already");
            return Err(Error::new(ErrorCode::InvalidDefinition, message).with_hint("choose another name"));
        }
    }
    Ok(())
}
