//! Warns of actions that a server offers only to a client with sampling, which the user would otherwise never learn of.

use std::{collections::HashSet, sync::Arc};

use kitbag_core::{Capture, Remedy, SourceKind, Tool, ToolDefinition, Warning};

use crate::{Toolbox, secrets::Resolved};

impl Toolbox {
    /// Starts the server again with sampling allowed, and warns if it then offers more. A second start is costly, so
    /// this is done only if the server's texts mention sampling. Its questions go unanswered.
    pub(super) async fn lacking_without_sampling(
        &self,
        tool: &Tool,
        capture: &Capture,
        secrets: &Resolved,
        search_path: Option<&String>,
    ) -> Option<Warning> {
        let descriptions = capture.actions.iter().map(|action| &action.description);
        let mut texts = [&capture.instructions, &capture.description].into_iter().chain(descriptions);
        if tool.definition().source.mcp()?.sampling
            || !texts.any(|text| text.to_lowercase().contains("sampling"))
        {
            return None;
        }

        let mut definition = ToolDefinition::clone(tool.definition());
        if let SourceKind::Mcp(mcp) = &mut definition.source.kind {
            mcp.sampling = true;
        }
        let allowed = Arc::new(Tool::new(definition, None).ok()?);
        let offered = Box::pin(self.discover(&allowed, secrets, search_path)).await.ok()?.capture?;
        let known: HashSet<_> = capture.actions.iter().map(|action| &action.name).collect();
        let mut lacking = offered.actions.iter().filter(|action| !known.contains(&action.name));
        let (first, more) = (lacking.next()?, lacking.count());
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        Some(Warning::new(format!(
            "`{}` offers `{}`{more} only if it may use the agent's model; {}",
            tool.id(),
            first.name,
            Remedy::AllowSampling
        )))
    }
}
