//! Comparing a source with its capture, and taking what it offers now.

use std::sync::Arc;

use kitbag_core::{Capture, Drift, Error, ErrorCode, Result, Tool, ToolDefinition, ToolId};

use super::{
    Outcome,
    plan::{Request, Wish},
    trial::Trial,
};
use crate::{
    Toolbox,
    secrets::{self, Values},
};

/// What a source has changed, and what became of that.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refreshed {
    /// How it differs from the capture that there was.
    pub drift: Drift,
    /// The revision that took it, if it was to be accepted, and the warnings of the discovery.
    pub outcome: Outcome,
}

impl Toolbox {
    /// Asks a tool's source what it offers now. With `accept`, that becomes the tool's capture.
    pub async fn refresh(&self, id: &ToolId, accept: bool) -> Result<Refreshed> {
        let draft = self.draft().await?;
        let (tool, connection) = (draft.user_tool(id).await?, draft.connection(id));
        if !tool.definition().is_discovered() {
            return Err(Error::new(
                ErrorCode::Usage,
                format!("the actions of `{id}` are written in its definition"),
            )
            .with_hint("edit its toolbox file, and apply that"));
        }
        connection.status.admit(id)?;
        let request = Request::new(ToolDefinition::clone(tool.definition()), Values::new(), Wish::Connect);
        let Trial::Passed(discovery, _) = self.try_source(&request, &connection, None, false).await? else {
            return Err(secrets::log_in_again(id, "is missing"));
        };
        let capture = discovery.capture.unwrap_or_default();
        let drift = Drift::between(&tool, &capture);
        if drift.is_empty() {
            self.forget_changes(id).await?;
        }
        let mut outcome = match accept && !drift.is_empty() {
            true => self.recapture(&tool, Arc::new(capture), "refresh").await?,
            false => Outcome { revision: draft.base.revision, ..Outcome::default() },
        };
        outcome.warnings.extend(discovery.warnings);
        Ok(Refreshed { drift, outcome })
    }

    /// Gives the tool that was `seen` a new capture. Its running servers stay.
    pub(crate) async fn recapture(&self, seen: &Tool, capture: Arc<Capture>, verb: &str) -> Result<Outcome> {
        let id = seen.id();
        loop {
            let mut draft = self.draft().await?;
            let definition = ToolDefinition::clone(draft.user_tool(id).await?.definition());
            if !definition.source.offers_the_same_as(&seen.definition().source) {
                let message = format!("tool `{id}` was edited while its source was being read");
                return Err(Error::new(ErrorCode::Conflict, message).with_hint("try again"));
            }
            draft.put_tool(Arc::new(Tool::new(definition, Some(capture.clone()))?)).await?;
            if let Some(outcome) = draft.commit(format!("{verb} {id}")).await? {
                return Ok(outcome);
            }
        }
    }
}
