//! Whether what its view allows is still allowed now.

use std::sync::Arc;

use kitbag_core::{
    CALL_READ_TOOL, CALL_TOOL, Connection, Digest, Effect, Error, ErrorCode, Exposure, Result,
};
use kitbag_ports::{ApprovalRequest, Manifest};

use super::{
    call::{GateCall, Work},
    offering,
};
use crate::{
    audit::Entry,
    rates::{Limited, Turn},
    scripts::{InnerCall, Place},
    state,
    view::Grants,
};

/// Checks the loadout's current grants and the tool's current connection, and gives that connection.
pub(super) fn admit<'a>(gated: &GateCall, newest: &'a Manifest) -> Result<&'a Connection> {
    let (view, tool) = (&gated.view, &gated.tool);
    if let Grants::Named(name) = &view.0.grants
        && newest.revision != view.revision()
    {
        let is_granted = newest.loadouts.get(name).is_some_and(|loadout| match &gated.work {
            Work::Call(action, _) => loadout.exposure_of(action).is_some_and(|how| how != Exposure::Hidden),
            Work::Request(kind, _) => loadout.offers(tool, *kind),
        });
        if !is_granted {
            return Err(gated.unknown());
        }
    }
    let connection = gated.toolbox().0.state.admit(newest, tool.id())?;
    // A new tool that took the id does not bring the removed one back.
    if connection.added > view.revision() {
        return Err(state::removed(tool.id()));
    }
    Ok(connection)
}

/// Gets a person's approval, and then admits the call again. It gives the manifest that admitted it.
pub(super) async fn approve(gated: &GateCall, entry: &mut Entry) -> Result<Arc<Manifest>> {
    let grants = &gated.view.0.grants;
    let (id, effect, input, digest) = match &gated.work {
        Work::Call(action, input) => {
            (action.id().to_string(), action.effect(), input.to_json(), input.digest())
        }
        Work::Request(_, operation) => {
            let (verb, input) = offering::for_approval(operation);
            let digest = Digest::of([input.as_str()]);
            (format!("{}.{verb}", gated.tool.id()), Effect::Read, input, digest)
        }
    };
    let call = Digest::of([&grants.scope(), &id, digest.as_str()]);
    let request = ApprovalRequest::new(id, effect, input, grants.name().cloned(), gated.caller.who());
    entry.approved_by(match &gated.inner {
        Some(inner) => inner.approval(request, call).await?,
        None => gated.toolbox().0.approvals.obtain(&*gated.caller, request, &call).await?,
    });
    again(gated).await
}

/// Admits a call again after it has waited. It gives the manifest that admitted it.
pub(super) async fn again(gated: &GateCall) -> Result<Arc<Manifest>> {
    let newest = gated.toolbox().manifest().await?;
    admit(gated, &newest)?;
    Ok(newest)
}

/// Has a script's call wait for its turn in its run, and admits it again. It gives the manifest that admitted it.
pub(super) async fn wait_in_run(gated: &GateCall, inner: &InnerCall) -> Result<(Place, Arc<Manifest>)> {
    let place = inner.place(&gated.tool, gated.key.is_some()).await?;
    let newest = again(gated).await?;
    inner.admit(&newest).map(|()| (place, newest))
}

pub(super) fn does_more_than_read(gated: &GateCall) -> Error {
    if gated.inner.is_some() {
        let message =
            format!("`{}` can change something, and this script's `effect` is `read`", gated.subject());
        return Error::new(ErrorCode::Forbidden, message)
            .with_hint("the user can correct the saved script's `effect`");
    }
    let message =
        format!("`{}` can change something, and `{CALL_READ_TOOL}` runs only what reads", gated.subject());
    Error::new(ErrorCode::Forbidden, message).with_hint(format!("call it with `{CALL_TOOL}`"))
}

/// Counts the call against the rate limits of its loadout and of its tool, if they have any.
pub(super) async fn take_turn(gated: &GateCall) -> Result<Turn> {
    let (mut of_loadout, of_tool) = (gated.loadout.rate_limit, gated.tool.definition().source.rate_limit);
    if let Some(limit) = of_loadout.as_mut().filter(|_| gated.is_of_saved_script()) {
        // It would take the place that its own calls need.
        limit.concurrent = None;
    }
    if of_loadout.is_none() && of_tool.is_none() {
        return Ok(None);
    }
    let of_loadout = of_loadout.map(|limit| (Limited::Loadout(gated.view.0.grants.scope()), limit));
    let of_tool = of_tool.map(|limit| (Limited::Tool(gated.tool.id().clone()), limit));
    gated.toolbox().0.rates.take(of_loadout.into_iter().chain(of_tool).collect()).await
}
