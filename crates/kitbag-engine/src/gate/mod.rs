//! The one path that every call takes, from the library, the command line and MCP alike.

mod admit;
mod deadline;
mod links;
mod offering;
mod once;
mod output;
mod passage;
mod pin;
mod rate;
mod request;
mod run;
mod stop;
mod tidy;
mod untrusted;
mod validate;

use std::sync::Arc;

use kitbag_core::{JsonText, Result, ToolResult};
use kitbag_ports::{CallKind, Manifest, Operation};
pub(crate) use links::Links;
pub(crate) use once::{answer_deletions, answer_transfers};
pub(crate) use rate::{Limited, Rates};
pub use request::{CallRequest, OfferingRequest};
pub(crate) use untrusted::Fence;

use self::{passage::Work, stop::Stop};
use crate::{
    PreparedView,
    audit::Entry,
    results::{self, Note, Offered, OfferingAnswer, Shape},
    supervisor::Lease,
};

/// Calls an action, and leaves a record of that whatever happens. `manifest` is the newest, read for this call.
pub(crate) async fn call(
    view: PreparedView,
    manifest: Arc<Manifest>,
    mut request: CallRequest,
) -> Result<ToolResult> {
    let toolbox = view.0.toolbox.clone();
    let kept_client = request.key.is_some().then(|| toolbox.keep_client(request.caller.client()));
    let mut entry = Entry::open(&view, &manifest, CallKind::Action, &request.name.text, &*request.caller)
        .with_input(&request.input);
    let mut stop = Stop::new(request.cancelled.take(), kept_client.as_ref().map(|_| &toolbox));
    let recorded = async move {
        let outcome = pass(view, manifest, request, &mut entry, &mut stop).await;
        entry.close(outcome.as_ref().map(ToolResult::as_json));
        outcome
    };
    match kept_client {
        None => recorded.await,
        // A keyed call outlives its caller, who can come back for the answer.
        Some(client) => {
            toolbox.0.supervisor.see_through(Box::pin(async move { (recorded.await, client).0 })).await
        }
    }
}

async fn pass(
    view: PreparedView,
    mut manifest: Arc<Manifest>,
    request: CallRequest,
    entry: &mut Entry,
    stop: &mut Stop,
) -> Result<ToolResult> {
    // 1. Hidden, not granted and unknown give the same answer.
    let is_reading_only = request.is_reading_only;
    let mut passage = request.look_up(view, &manifest)?;
    entry.name(passage.subject(), passage.key.as_ref());
    passage.trace = entry.begin(passage.found());

    // 2. The view is frozen, and revocation is not.
    admit::admit(&passage, &manifest)?;
    if is_reading_only && passage.can_change_something() {
        return Err(admit::does_more_than_read(&passage));
    }
    // A keyed call takes its turn only if it is to run, so that no limit keeps a retry from its answer.
    let _turn = if passage.key.is_none() { rate::take(&passage).await? } else { None };

    // 3. Invalid input never leaves the process.
    tidy::apply(&mut passage)?;
    pin::apply(&mut passage)?;
    validate::validate(&mut passage)?;

    let result = loop {
        // 4. A key that is known gives the answer that it got.
        let key = once::Key::of(&passage);
        let mut _keyed_turn = None;
        if let Some(key) = &key {
            if let Some(answer) = stop.guard(&passage, Box::pin(key.answer(&passage))).await? {
                entry.replay();
                break answer;
            }
            // We may have waited for another call with this key that then gave up, so check the grant again.
            manifest = admit::again(&passage).await?;
            _keyed_turn = match rate::take(&passage).await {
                Err(_) if once::is_known(&passage).await => continue,
                turn => turn?,
            };
        }

        // 5. A person takes a while, in which the grant can be taken away.
        if passage.needs_approval() {
            match stop.guard(&passage, Box::pin(admit::approve(&passage, entry))).await {
                // The approval went to another call with this key, whose answer this one can have.
                Err(_) if key.is_some() && once::is_known(&passage).await => continue,
                approved => manifest = approved?,
            }
        }

        // 6. Credentials come before the claim, so that a wait for the keychain uses no key up.
        let secrets = stop.guard(&passage, run::credentials(&passage, &manifest)).await?;

        // 7. The note in the audit log and the claim of the key are stored before anything is sent.
        if passage.can_change_something() {
            entry.note().await?;
        }
        let claim = match key {
            Some(key) => match Box::pin(key.claim(&passage)).await? {
                None => continue,
                claim => claim,
            },
            None => None,
        };

        // 8. The driver runs under its deadline, and what comes back is redacted.
        let answer = stop.guard(&passage, run::run(&passage, &manifest, secrets)).await;

        // 9. The result is checked and bounded, and the key settled.
        let outcome = answer.and_then(|(answer, _)| output::finish(&passage, answer));
        if let Some(claim) = claim {
            Box::pin(claim.settle(&passage, &outcome)).await;
        }
        break outcome;
    };

    let fence = passage.fence()?;
    let result = result.map_err(|error| untrusted::error(&passage, error, fence.as_ref()))?;
    let is_described = passage.tool.definition().source.mcp().is_none();
    if result.is_error() {
        entry.tool_failed(is_described.then_some(&result));
    }
    let note = Note::of(&result, is_described, fence.as_ref());
    links::remember(&passage, result.as_json());
    results::present(&passage.view, passage.subject(), result, note, passage.result_budget(), fence.as_ref())
        .await
}

/// Reads a resource, gets a prompt, or the like. It gives the answer in this shape, and the server that gave it.
pub(crate) async fn request(
    view: PreparedView,
    mut manifest: Arc<Manifest>,
    request: OfferingRequest,
    shape: Shape,
) -> Result<(JsonText, Lease)> {
    let (kind, label) = offering::describe(&request.operation);
    let mut entry = Entry::open(&view, &manifest, kind, &label, &*request.caller);
    let outcome = async {
        let mut passage = offering::look_up(view, &manifest, request)?;
        passage.trace = entry.begin(passage.found());
        admit::admit(&passage, &manifest)?;
        let _turn = rate::take(&passage).await?;
        if passage.needs_approval() {
            manifest = Box::pin(admit::approve(&passage, &mut entry)).await?;
        }
        let fence = passage.fence()?;
        let answer = run::run(&passage, &manifest, run::credentials(&passage, &manifest).await?).await;
        let (answer, lease) = answer.map_err(|error| untrusted::error(&passage, error, fence.as_ref()))?;
        offering::check_size(&passage, &answer)?;
        links::remember(&passage, &answer);
        let answer = untrusted::offering(&passage, answer, fence.as_ref());
        let of = match &passage.work {
            Work::Request(_, Operation::Read(_)) => Offered::Resource(&passage.asked),
            Work::Request(_, Operation::GetPrompt { .. }) => Offered::Prompt,
            _ => return Ok((answer, lease)),
        };
        let answer = OfferingAnswer { view: &passage.view, tool: passage.tool.id(), of, answer };
        Ok((Box::pin(answer.present(shape, passage.result_budget(), fence.as_ref())).await?, lease))
    };
    let outcome: Result<_> = outcome.await;
    entry.close(outcome.as_ref().map(|(answer, _)| answer));
    outcome
}

/// Whether `request` would be admitted now. It gives what the tool would be asked.
pub(crate) fn admits(view: PreparedView, manifest: &Manifest, request: OfferingRequest) -> Result<Operation> {
    let passage = offering::look_up(view, manifest, request)?;
    admit::admit(&passage, manifest)?;
    match passage.work {
        Work::Request(_, operation) => Ok(operation),
        Work::Call(..) => Err(passage.unknown()),
    }
}
