//! Comparing a source with its capture, and taking what it offers now.

use std::sync::Arc;

use kitbag_core::{Capture, Drift, Error, ErrorCode, Result, Tool, ToolDefinition, ToolId};

use super::{
    Outcome,
    losses::{Loss, PlannedChanges},
    plan::{Connecting, Request},
    trial::Trial,
};
use crate::{
    Toolbox,
    secrets::{self, Values},
};

/// The result of comparing a source with its capture.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refreshed {
    /// How the source differs from the capture that the tool had.
    pub drift: Drift,
    /// The revision that accepted the changes, if they were accepted, and the warnings from reading the source.
    pub outcome: Outcome,
    /// The protections that loadouts lose if the changes are accepted.
    pub losses: Vec<Loss>,
    /// If nothing differs, how many changes a running server was seen to make. A newly started server does not show
    /// those, so only `follow` can accept them.
    pub changes_while_running: usize,
    seen: Arc<Tool>,
    offer: Arc<Capture>,
}

impl Refreshed {
    pub(crate) fn tool(&self) -> &ToolId {
        self.seen.id()
    }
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
        let request =
            Request::new(ToolDefinition::clone(tool.definition()), Values::new(), Connecting::Required);
        let Trial::Passed(discovery, _) = self.try_source(&request, &connection, None, false).await? else {
            return Err(secrets::log_in_again(id, "is missing"));
        };
        let offer = Arc::new(discovery.capture.unwrap_or_default());
        let drift = Drift::between(&tool, &offer);
        let changes_while_running =
            if drift.is_empty() { self.0.supervisor.forget_changes(id).await? } else { 0 };
        // If the definition does not fit the new capture, accepting it fails later, so there are no losses to show.
        let losses = match Tool::new(ToolDefinition::clone(tool.definition()), Some(offer.clone())) {
            Ok(after) if !drift.is_empty() => {
                let wanted = PlannedChanges {
                    tools: [(id.clone(), Some(after.into()))].into(),
                    ..PlannedChanges::default()
                };
                self.losses_by(&wanted, &draft.base).await?
            }
            _ => Vec::new(),
        };
        let outcome =
            Outcome { revision: draft.base.revision, warnings: discovery.warnings, ..Outcome::default() };
        let compared = Refreshed { drift, outcome, losses, changes_while_running, seen: tool, offer };
        if accept { self.accept(compared).await } else { Ok(compared) }
    }

    /// Accepts exactly the changes that [`Self::refresh`] has shown, without asking the source again.
    pub async fn accept(&self, mut compared: Refreshed) -> Result<Refreshed> {
        let has_new_shapes =
            compared.seen.capture().is_some_and(|it| it.result_shapes != compared.offer.result_shapes);
        if !compared.drift.is_empty() || has_new_shapes {
            let mut outcome = self.recapture(&compared.seen, compared.offer.clone(), "refresh").await?;
            outcome.warnings.append(&mut compared.outcome.warnings);
            compared.outcome = outcome;
        }
        Ok(compared)
    }

    /// Stores a new capture for the tool, unless its source has been edited since `seen` was read. Its servers keep running.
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
