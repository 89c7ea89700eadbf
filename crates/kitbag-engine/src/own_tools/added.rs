//! Makes the tools that an embedding program has added rows of the table of own tools.

use futures_util::future::BoxFuture;
use kitbag_core::{Effect, Result, ToolResult};
use kitbag_ports::CallKind;

use super::{Intent, OwnTools, Row};
use crate::{OwnCall, OwnTool, OwnToolSpec, PreparedView, audit::Found, state};

impl Row for OwnTool {
    fn name(&self) -> &'static str {
        self.spec.name
    }

    fn is_offered(&self, to: &OwnTools) -> bool {
        (self.spec.effect == Effect::Read || !to.view.loadout().read_only) && (self.condition)(&to.view)
    }

    fn spec(&self, _: &PreparedView) -> OwnToolSpec {
        self.spec.clone()
    }

    fn interpret<'a>(&'a self, _: &'a OwnTools, call: OwnCall) -> BoxFuture<'a, Result<Intent>> {
        Box::pin(run_recorded(self, call))
    }
}

async fn run_recorded(tool: &OwnTool, call: OwnCall) -> Result<Intent> {
    let (view, OwnToolSpec { name, effect, .. }) = (call.view.clone(), &tool.spec);
    let newest = view.0.toolbox.manifest().await?;
    let mut entry = view.audit_entry(&newest, CallKind::Own, name, &*call.caller).with_input(&call.input);
    entry.begin(Found { name: Some(name), ..Found::default() });
    let outcome = async {
        // The view is frozen, while its loadout may have been deleted or made `readOnly` since.
        if let Some(loadout) = view.0.grants.name() {
            state::loadout(&newest, loadout).map_err(|_| view.unknown(name))?;
        }
        if *effect != Effect::Read {
            if view.current_loadout(&newest).read_only {
                return Err(view.unknown(name));
            }
            entry.note().await?;
        }
        (tool.run)(call).await
    };
    let outcome = outcome.await;
    if outcome.as_ref().is_ok_and(ToolResult::is_error) {
        entry.tool_failed(None);
    }
    entry.close(outcome.as_ref().map(ToolResult::as_json));
    outcome.map(Intent::Answered)
}
