//! Admission: checks that a call which its view allows is still allowed now, and gets its approval and its rate permit.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kitbag_core::{
    CALL_READ_TOOL, CALL_TOOL, Connection, Digest, Effect, Error, ErrorCode, Exposure, Loadout, RateLimit,
    Result,
};
use kitbag_ports::{ApprovalRequest, Manifest};

use super::{
    call::{GateCall, Work},
    offering, personal,
};
use crate::{
    audit::Entry,
    rates::{Limited, RatePermit},
    scripts::{CallPermit, InnerCall},
    state,
    view::Grants,
};

/// Checks the loadout's current grants and the tool's current connection, and gives that connection.
pub(super) fn admit<'a>(gated: &GateCall, newest: &'a Manifest) -> Result<&'a Connection> {
    let (view, tool) = (&gated.view, &gated.tool);
    let grants = |loadout: &Loadout| match &gated.work {
        Work::Call(action, _) => loadout.exposure_of(action).is_some_and(|how| how != Exposure::Hidden),
        Work::Request(kind, _) => {
            gated.page().map_or_else(|| loadout.offers(tool, *kind), |uri| loadout.grants_page(tool, uri))
        }
    };
    if newest.revision != view.revision() && !view.all_named_loadouts(newest, grants) {
        return Err(gated.unknown());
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
    let mut request = ApprovalRequest::new(id, effect, input, grants.name().cloned(), gated.caller.who());
    let approvers = gated.loadouts().map(|it| BTreeSet::from_iter(it.approvers.iter().cloned()));
    let approvers: BTreeSet<_> = approvers.filter(|named| !named.is_empty()).collect();
    (request.person, request.approvers) =
        (gated.view.0.person.clone(), approvers.into_iter().map(Vec::from_iter).collect());
    // An approval does not outlive a change of who may give it.
    let named = request.approvers.iter().map(|named| named.iter().map(|it| format!("{it}\n")).collect());
    let call =
        Digest::of([gated.view.scope(), request.action.clone(), digest.to_string()].into_iter().chain(named));
    let approved = match &gated.inner {
        Some(inner) => inner.approval(request, call).await,
        None => {
            gated
                .toolbox()
                .0
                .approvals
                .obtain(&*gated.caller, request, &call, gated.origin.ancestors.first())
                .await
        }
    };
    match approved {
        Ok(approver) => entry.approved_by(approver),
        Err(error) => return Err(personal::with_link_to_approvals(gated, error).await),
    }
    again(gated).await
}

/// Admits a call again after it has waited. It gives the manifest that admitted it.
pub(super) async fn again(gated: &GateCall) -> Result<Arc<Manifest>> {
    let newest = gated.toolbox().manifest().await?;
    admit(gated, &newest)?;
    gated.view.check_person().await?;
    Ok(newest)
}

/// Makes a script's call wait until its run has room for it, and then admits it again. It gives the manifest that admitted it.
pub(super) async fn wait_in_run(gated: &GateCall, inner: &InnerCall) -> Result<(CallPermit, Arc<Manifest>)> {
    let place = inner.place(Some(&gated.tool), gated.key.is_some()).await?;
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
pub(super) async fn take_rate_permit(gated: &GateCall) -> Result<RatePermit> {
    let (view, of_tool) = (&gated.view, gated.tool.definition().source.rate_limit);
    if gated.loadout.rate_limit.is_none() && of_tool.is_none() && view.0.lineage.is_empty() {
        return Ok(None);
    }
    let newest = gated.toolbox().0.state.known();
    let now = |(grants, then): &(Grants, Arc<Loadout>)| {
        (grants.scope(), grants.name().and_then(|name| newest.loadouts.get(name)).unwrap_or(then).rate_limit)
    };
    // The limits are keyed by scope, so that a loadout which a sub-agent shares with its caller counts the call once.
    let scopes: BTreeMap<_, _> =
        view.0.lineage.iter().map(now).chain([(view.0.grants.scope(), gated.loadout.rate_limit)]).collect();
    let limited = |(scope, limit): (String, Option<RateLimit>)| {
        let mut limit = limit?;
        // A run does not count against `concurrent`, or it would hold a permit that its own calls need.
        if gated.makes_a_run() {
            limit.concurrent = None;
        }
        Some((Limited::Loadout(scope), limit))
    };
    let of_tool = of_tool.map(|limit| (Limited::Tool(gated.tool.id().clone()), limit));
    let limits: Vec<_> = scopes.into_iter().filter_map(limited).chain(of_tool).collect();
    if limits.is_empty() {
        return Ok(None);
    }
    gated.toolbox().0.rates.take(limits).await
}
