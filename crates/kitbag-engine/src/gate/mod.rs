//! The one path that every call takes, from the library, the command line and MCP alike.

mod admit;
mod call;
mod deadline;
mod invalid;
mod offering;
mod once;
mod output;
mod personal;
mod pin;
mod request;
mod run;
mod saved_script;
mod stop;
mod tidy;
mod untrusted;
mod validate;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use kitbag_core::{JsonText, Result, ToolResult};
use kitbag_ports::{CallKind, Manifest, Operation};

pub(crate) use once::{answer_deletions, answer_transfers, key_expiries};
pub use request::{CallRequest, OfferingRequest};

use self::{call::Work, once::Found, stop::Stop};
use crate::{
    PreparedView, Weight,
    audit::Entry,
    results::{self, Note, Offered, OfferingAnswer, Shape},
    supervisor::Lease,
};

impl PreparedView {
    /// Runs one call through the gate. Dropping the future cancels it.
    ///
    /// A failure that the tool itself reports is a result for which [`ToolResult::is_error`] holds.
    pub async fn call(&self, request: CallRequest) -> Result<ToolResult> {
        call(self.clone(), self.0.toolbox.manifest().await?, request).await
    }

    /// [`Self::call`] as a boxed future, for a script's calls. They can run another script, which makes the future recursive.
    pub(crate) fn call_boxed(&self, request: CallRequest) -> BoxFuture<'_, Result<ToolResult>> {
        Box::pin(self.call(request))
    }

    /// Reads a resource, gets a prompt or completes an argument, through the gate. It gives MCP's result.
    pub async fn request(&self, request: OfferingRequest) -> Result<JsonText> {
        Ok(self::request(self.clone(), self.0.toolbox.manifest().await?, request, Shape::Native).await?.0)
    }

    /// Reads a resource or gets a prompt as a tool's result, for a model that only has tools.
    pub async fn request_as_result(&self, request: OfferingRequest) -> Result<ToolResult> {
        let manifest = self.0.toolbox.manifest().await?;
        ToolResult::from_json(self::request(self.clone(), manifest, request, Shape::ToolResult).await?.0)
    }
}

/// Calls an action, and leaves a record of that whatever happens. `manifest` is the newest, read for this call.
pub(crate) async fn call(
    view: PreparedView,
    manifest: Arc<Manifest>,
    request: CallRequest,
) -> Result<ToolResult> {
    let mut request = match request.into_script() {
        Ok(script) => return Ok(Box::pin(view.run_script(script)).await?.result),
        Err(request) => request,
    };
    let toolbox = view.0.toolbox.clone();
    let kept_client = request.key.is_some().then(|| toolbox.keep_client(request.caller.client()));
    let mut entry = view
        .audit_entry(&manifest, CallKind::Action, &request.name.text, &*request.caller)
        .with_input(&request.input);
    if let Some(inner) = &request.inner {
        entry.in_run(inner.run());
    }
    let mut stop = Stop::new(request.cancelled.take(), kept_client.as_ref().map(|_| &toolbox));
    // An unknown action is heavy too, since its error searches the whole view for a similar name.
    let weight = toolbox
        .0
        .aside
        .weigh(|| Weight::of_input(entry.input_bytes()).max(Weight::heavy_if(!request.is_in(&view))));
    let recorded = toolbox.aside(weight, async move {
        let _held = request.held.take();
        let outcome = pass(view, manifest, request, &mut entry, &mut stop).await;
        entry.close(outcome.as_ref().map(ToolResult::as_json));
        outcome
    });
    match kept_client {
        None => recorded.await,
        // A keyed call outlives its caller, who can come back for the answer.
        Some(client) => {
            toolbox.0.unfinished.run_to_end(Box::pin(async move { (recorded.await, client).0 })).await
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
    let mut gated = request.look_up(view, &manifest)?;
    entry.name(gated.subject(), gated.key.as_ref());
    gated.trace = entry.begin(gated.found());

    // 2. The view is frozen, so check the newest revision for anything that has been revoked since.
    admit::admit(&gated, &manifest)?;
    if !gated.view.0.lineage.is_empty() && gated.inner.is_none() {
        // A sub-agent's call does not come through a server, so nothing has checked yet that its person still has access.
        gated.view.check_person().await?;
    }
    if is_reading_only && gated.can_change_something() {
        return Err(admit::does_more_than_read(&gated));
    }
    // Some calls are counted against the rate limits later. A keyed call is counted only if it has to run, so that no
    // limit keeps a retry from its stored answer. A script's call is counted after it has waited in its run.
    let takes_permit_now = gated.key.is_none() && gated.inner.is_none() && !gated.makes_a_run();
    let _rate_permit = if takes_permit_now { admit::take_rate_permit(&gated).await? } else { None };

    // 3. Invalid input never leaves the process.
    let toolbox = gated.toolbox().clone();
    let aside = &toolbox.0.aside;
    let weight = aside.weigh(|| validate::weight(&gated));
    let checking = async {
        tidy::apply(&mut gated)?;
        pin::apply(&mut gated)?;
        validate::validate(&mut gated)
    };
    aside.run(weight, checking).await?;

    let result = loop {
        if gated.makes_a_run() {
            break stop.guard(&gated, Box::pin(saved_script::run(&gated, entry))).await;
        }

        // 4. A run-once key that has been used gives its stored answer.
        let key = once::Key::of(&gated);
        // The rate permit is dropped first, so that the run's next call, which gets the call permit, finds it free.
        let (mut _call_permit, mut _later_rate_permit) = (None, None);
        if let Some(key) = &key {
            match stop.guard(&gated, Box::pin(key.find(&gated))).await? {
                Found::Answer(answer) => {
                    entry.replay();
                    break answer;
                }
                // We have waited for another call with this key that then gave up, so check the grant again.
                Found::Released => manifest = admit::again(&gated).await?,
                Found::Unused => {}
            }
            if gated.inner.is_none() {
                _later_rate_permit = match admit::take_rate_permit(&gated).await {
                    Err(_) if once::is_known(&gated).await => continue,
                    turn => turn?,
                };
            }
        }

        // 5. Get the approval. A person takes a while, so the call is admitted again afterwards.
        if gated.needs_approval() {
            match stop.guard(&gated, Box::pin(admit::approve(&gated, entry))).await {
                // The approval went to another call with this key, whose answer this one can have.
                Err(_) if key.is_some() && once::is_known(&gated).await => continue,
                approved => manifest = approved?,
            }
        }

        if let Some(inner) = &gated.inner {
            let (place, newest) = stop.guard(&gated, Box::pin(admit::wait_in_run(&gated, inner))).await?;
            (_call_permit, manifest) = (Some(place), newest);
            _later_rate_permit = admit::take_rate_permit(&gated).await?;
        }

        // 6. Credentials come before the claim, so that a wait for the keychain uses no key up.
        let secrets = stop.guard(&gated, run::credentials(&gated, &mut manifest)).await?;

        // 7. The note in the audit log and the claim of the key are stored before anything is sent.
        if gated.can_change_something() {
            entry.note().await?;
        }
        let claim = match key {
            Some(key) => match Box::pin(key.claim(&gated)).await? {
                None => continue,
                claim => claim,
            },
            None => None,
        };

        // 8. The driver runs under its deadline, and what comes back is redacted.
        let answer = stop.guard(&gated, run::run(&gated, &manifest, secrets)).await;

        // 9. The result is checked and bounded, and the key settled.
        let weight = answer.as_ref().map_or(Weight::Light, |(answer, _)| output::weight(&gated, answer));
        let finishing = async {
            let outcome = answer.and_then(|(answer, _)| output::finish(&gated, answer));
            if let Some(claim) = claim {
                Box::pin(claim.settle(&gated, &outcome)).await;
            }
            outcome
        };
        break aside.run(weight, finishing).await;
    };

    // A script gets its calls' results uncut and unfenced. The loadout's fence and budget apply to what the script returns.
    let fence = if gated.inner.is_none() { gated.fence()? } else { None };
    let result = result.map_err(|error| untrusted::error(&gated, error, fence.as_ref()))?;
    let has_trusted_meta = gated.tool.definition().source.mcp().is_none();
    if result.is_error() {
        entry.tool_failed(has_trusted_meta.then_some(&result));
    } else if let Work::Call(action, _) = &gated.work
        && (gated.inner.is_some() || manifest.loadouts.values().chain([&gated.loadout]).any(|it| it.scripts))
    {
        gated.view.learn_shape(&gated.tool, action, &result);
    }
    if gated.inner.is_some() {
        return Ok(result);
    }
    let weight = Weight::of_result(result.as_json().as_str().len());
    let presenting = async {
        let note = Note::of(&result, has_trusted_meta, fence.as_ref());
        gated.remember_links(result.as_json());
        results::present(&gated.view, gated.subject(), result, note, gated.result_budget(), fence.as_ref())
            .await
    };
    aside.run(weight, presenting).await
}

/// Reads a resource, gets a prompt, or the like. It gives the answer in `shape`, and a lease on the server that answered.
pub(crate) async fn request(
    view: PreparedView,
    mut manifest: Arc<Manifest>,
    request: OfferingRequest,
    shape: Shape,
) -> Result<(JsonText, Lease)> {
    let (kind, label) = offering::describe(&request.operation);
    let mut entry = view.audit_entry(&manifest, kind, &label, &*request.caller);
    let outcome = async {
        let mut gated = offering::look_up(view, &manifest, request)?;
        gated.is_for_page =
            gated.page().is_some() && shape == Shape::Native && gated.caller.abilities().shows_apps;
        gated.trace = entry.begin(gated.found());
        admit::admit(&gated, &manifest)?;
        let _rate_permit = admit::take_rate_permit(&gated).await?;
        if gated.needs_approval() {
            manifest = Box::pin(admit::approve(&gated, &mut entry)).await?;
        }
        let fence = gated.fence()?;
        let secrets = run::credentials(&gated, &mut manifest).await?;
        let answer = run::run(&gated, &manifest, secrets).await;
        let (answer, lease) = answer.map_err(|error| untrusted::error(&gated, error, fence.as_ref()))?;
        offering::check_size(&gated, &answer)?;
        if let Some(own) = gated.page().filter(|_| gated.is_for_page) {
            return Ok((offering::renamed(&answer, own, &gated.asked), lease));
        }
        gated.remember_links(&answer);
        let answer = untrusted::offering(&gated, answer, fence.as_ref());
        let of = match &gated.work {
            Work::Request(_, Operation::Read(_)) => Offered::Resource(&gated.asked),
            Work::Request(_, Operation::GetPrompt { .. }) => Offered::Prompt,
            _ => return Ok((answer, lease)),
        };
        let answer = OfferingAnswer { view: &gated.view, tool: gated.tool.id(), of, answer };
        Ok((Box::pin(answer.present(shape, gated.result_budget(), fence.as_ref())).await?, lease))
    };
    let outcome: Result<_> = outcome.await;
    entry.close(outcome.as_ref().map(|(answer, _)| answer));
    outcome
}

/// Checks that `request` would be admitted now, and gives the operation in the tool's own names.
pub(crate) fn admits(view: PreparedView, manifest: &Manifest, request: OfferingRequest) -> Result<Operation> {
    let gated = offering::look_up(view, manifest, request)?;
    admit::admit(&gated, manifest)?;
    match gated.work {
        Work::Request(_, operation) => Ok(operation),
        Work::Call(..) => Err(gated.unknown()),
    }
}
