//! Going back to an earlier revision's tools and loadouts.

use std::sync::Arc;

use kitbag_core::{ConnectionStatus, Rename, Result, Revision, Tool, ToolDefinition};

use super::{Outcome, PendingTool, Preview, binding::Bound, draft::Draft, plan, rename::renames_towards};
use crate::{Toolbox, secrets::Values};

impl Toolbox {
    /// Makes a new revision with the tools and loadouts of an earlier one. No source is contacted.
    ///
    /// Connections are not rolled back: a tool that its user has disconnected or disabled stays so. Secrets that the
    /// earlier tools have no use for are retired, and retired ones that they need come back. A tool that has
    /// been renamed since gets its earlier id back, and keeps its connection.
    pub async fn rollback(&self, to: Revision) -> Result<Outcome> {
        self.rollback_as(to, None).await
    }

    pub(super) async fn rollback_as(&self, to: Revision, agreed: Option<&Preview>) -> Result<Outcome> {
        let target = self.manifest_at(Some(to)).await?;
        loop {
            let mut draft = self.draft_as(agreed).await?;
            let base = draft.base.clone();
            let renames = renames_towards(&base, &target);
            for (id, stamp) in &target.tools {
                if base.tools.get(id) != Some(stamp) && !self.0.state.is_system(id) {
                    let rename = renames.iter().find(|rename| rename.to == *id);
                    self.restore(self.0.state.known_tool(&target, id).await?, rename, &mut draft).await?;
                }
            }
            let stays = |id| target.tools.contains_key(id) || renames.iter().any(|rename| rename.from == *id);
            for id in base.tools.keys().filter(|id| !stays(*id)) {
                draft.leave_out_tool(id).await?;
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

    async fn restore(
        &self,
        mut tool: Arc<Tool>,
        rename: Option<&Rename>,
        draft: &mut Draft<'_>,
    ) -> Result<()> {
        let id = tool.id().clone();
        let id_now = rename.map_or(&id, |rename| &rename.from);
        let now = self.0.state.tool(&draft.base, id_now).await?;
        let same =
            now.clone().filter(|now| now.definition().source.offers_the_same_as(&tool.definition().source));
        if let Some(capture) = same.as_ref().and_then(|now| now.capture()).filter(|_| tool.awaits_capture()) {
            tool = Tool::new(ToolDefinition::clone(tool.definition()), Some(capture.clone()))
                .map_or(tool, Arc::new);
        }
        let mut connection = draft.connection(id_now);
        let defined_now = now.as_ref().map(|now| &**now.definition());
        let Bound { to_store, warning, .. } =
            self.bind_secrets(defined_now, tool.definition(), &Values::new(), &mut connection).await?;
        if let Some((reference, secret)) = to_store {
            draft.put_secret(reference, secret);
        }
        draft.outcome.warnings.extend(warning);
        let is_rebound = !draft.connection(id_now).references().eq(connection.references());
        if same.is_none() || is_rebound {
            connection.generation += 1;
        }
        let needs_login = plan::lacks_login(tool.definition(), &connection);
        let mut missing = self.0.secrets.missing(tool.definition(), &connection).await?;
        missing.retain(|slot| !slot.optional);
        if connection.status == ConnectionStatus::Connected || connection.incomplete {
            plan::set_readiness(
                &mut connection,
                !tool.awaits_capture() && !needs_login && missing.is_empty(),
            );
        }
        if connection.status == ConnectionStatus::Disconnected {
            draft.outcome.pending.push(PendingTool { tool: id.clone(), missing, needs_login });
        }
        if let Some(rename) = rename {
            connection = self.move_connection(rename, connection, draft).await?;
        }
        draft.put_connection(&id, connection);
        draft.put_tool(tool).await
    }
}
