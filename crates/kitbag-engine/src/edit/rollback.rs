//! Going back to an earlier revision's tools and loadouts.

use std::sync::Arc;

use kitbag_core::{ConnectionStatus, Result, Revision, Tool, ToolDefinition, Warning};

use super::{Outcome, PendingTool, draft::Draft, plan};
use crate::Toolbox;

impl Toolbox {
    /// Makes a new revision with the tools and loadouts of an earlier one. No source is contacted.
    ///
    /// Connections are not rolled back: a tool that is disconnected or disabled now stays so, and one whose
    /// secrets are for another destination becomes disconnected.
    pub async fn rollback(&self, to: Revision) -> Result<Outcome> {
        let target = self.manifest_at(Some(to)).await?;
        loop {
            let mut draft = self.draft().await?;
            let base = draft.base.clone();
            for (id, stamp) in &target.tools {
                if base.tools.get(id) != Some(stamp) && !self.0.state.is_system(id) {
                    self.restore(self.0.state.known_tool(&target, id).await?, &mut draft).await?;
                }
            }
            for id in base.tools.keys().filter(|id| !target.tools.contains_key(*id)) {
                if draft.connection(id).references().next().is_some() {
                    draft
                        .outcome
                        .warnings
                        .push(Warning::new(format!("tool `{id}` is removed, and its secrets with it")));
                }
                draft.remove_tool(id);
            }
            target.loadouts.iter().for_each(|(name, loadout)| draft.put_loadout(name, loadout.clone()));
            base.loadouts
                .keys()
                .filter(|name| !target.loadouts.contains_key(*name))
                .for_each(|name| draft.remove_loadout(name));
            if let Some(outcome) = draft.commit(format!("roll back to {to}")).await? {
                return Ok(outcome);
            }
        }
    }

    async fn restore(&self, mut tool: Arc<Tool>, draft: &mut Draft<'_>) -> Result<()> {
        let id = tool.id().clone();
        let now = self.0.state.tool(&draft.base, &id).await?;
        let same = now.filter(|now| now.definition().source.offers_the_same_as(&tool.definition().source));
        if let Some(capture) = same.as_ref().and_then(|now| now.capture()).filter(|_| tool.awaits_capture()) {
            tool = Tool::new(ToolDefinition::clone(tool.definition()), Some(capture.clone()))
                .map_or(tool, Arc::new);
        }
        let mut connection = draft.connection(&id);
        connection.generation += u64::from(same.is_none());
        if connection
            .destination
            .as_ref()
            .is_some_and(|bound| *bound != tool.definition().source.destination())
        {
            plan::forget_secrets(&mut connection);
        }
        let needs_login = plan::lacks_login(tool.definition(), &connection);
        let mut missing = self.0.secrets.missing(tool.definition(), &connection).await?;
        missing.retain(|slot| !slot.optional);
        if connection.status == ConnectionStatus::Connected
            && (tool.awaits_capture() || needs_login || !missing.is_empty())
        {
            connection.status = ConnectionStatus::Disconnected;
        }
        if connection.status == ConnectionStatus::Disconnected {
            draft.outcome.pending.push(PendingTool { tool: id.clone(), missing, needs_login });
        }
        draft.put_connection(&id, connection);
        draft.put_tool(tool).await
    }
}
