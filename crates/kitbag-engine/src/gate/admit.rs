//! Whether what its view allows is still allowed now.

use std::sync::Arc;

use kitbag_core::{Connection, Digest, Exposure, Result};
use kitbag_ports::{ApprovalRequest, Manifest};

use super::passage::{Passage, Work};
use crate::{state, view::Grants};

/// Checks the loadout's current grants and the tool's current connection, and gives that connection.
pub(super) fn admit<'a>(passage: &Passage, newest: &'a Manifest) -> Result<&'a Connection> {
    let (view, tool) = (&passage.view, &passage.tool);
    if let Grants::Named(name) = &view.0.grants
        && newest.revision != view.revision()
    {
        let is_granted = newest.loadouts.get(name).is_some_and(|loadout| match &passage.work {
            Work::Call(action, _) => loadout.exposure_of(action).is_some_and(|how| how != Exposure::Hidden),
            Work::Request(kind, _) => loadout.offers(tool, *kind),
        });
        if !is_granted {
            return Err(passage.unknown());
        }
    }
    let connection = passage.toolbox().0.state.admit(newest, tool.id())?;
    // A new tool that took the id does not bring the removed one back.
    if connection.added > view.revision() {
        return Err(state::removed(tool.id()));
    }
    Ok(connection)
}

/// Gets a person's approval, and then admits the call again. It gives the manifest that admitted it.
pub(super) async fn approve(passage: &Passage) -> Result<Arc<Manifest>> {
    let (toolbox, grants) = (passage.toolbox(), &passage.view.0.grants);
    if let Work::Call(action, input) = &passage.work {
        let id = action.id().to_string();
        let call = Digest::of([&grants.scope(), &id, input.digest().as_str()]);
        let request = ApprovalRequest::new(
            id,
            action.effect(),
            input.to_json(),
            grants.name().cloned(),
            passage.caller.who(),
        );
        toolbox.obtain_approval(&*passage.caller, request, &call).await?;
    }
    again(passage).await
}

/// Admits a call again after it has waited. It gives the manifest that admitted it.
pub(super) async fn again(passage: &Passage) -> Result<Arc<Manifest>> {
    let newest = passage.toolbox().manifest().await?;
    admit(passage, &newest)?;
    Ok(newest)
}
