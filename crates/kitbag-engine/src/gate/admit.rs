//! Whether what its view allows is still allowed now.

use std::sync::Arc;

use kitbag_core::{
    CALL_READ_TOOL, CALL_TOOL, Connection, Digest, Effect, Error, ErrorCode, Exposure, Result,
};
use kitbag_ports::{ApprovalRequest, Manifest};

use super::{
    offering,
    passage::{Passage, Work},
};
use crate::{audit::Entry, state, view::Grants};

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
pub(super) async fn approve(passage: &Passage, entry: &mut Entry) -> Result<Arc<Manifest>> {
    let grants = &passage.view.0.grants;
    let (id, effect, input, digest) = match &passage.work {
        Work::Call(action, input) => {
            (action.id().to_string(), action.effect(), input.to_json(), input.digest())
        }
        Work::Request(_, operation) => {
            let (verb, input) = offering::for_approval(operation);
            let digest = Digest::of([input.as_str()]);
            (format!("{}.{verb}", passage.tool.id()), Effect::Read, input, digest)
        }
    };
    let call = Digest::of([&grants.scope(), &id, digest.as_str()]);
    let request = ApprovalRequest::new(id, effect, input, grants.name().cloned(), passage.caller.who());
    entry.approved_by(passage.toolbox().obtain_approval(&*passage.caller, request, &call).await?);
    again(passage).await
}

/// Admits a call again after it has waited. It gives the manifest that admitted it.
pub(super) async fn again(passage: &Passage) -> Result<Arc<Manifest>> {
    let newest = passage.toolbox().manifest().await?;
    admit(passage, &newest)?;
    Ok(newest)
}

pub(super) fn does_more_than_read(passage: &Passage) -> Error {
    let message =
        format!("`{}` can change something, and `{CALL_READ_TOOL}` runs only what reads", passage.subject());
    Error::new(ErrorCode::Forbidden, message).with_hint(format!("call it with `{CALL_TOOL}`"))
}
