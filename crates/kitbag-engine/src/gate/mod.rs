//! The one path that every call takes, from the library, the command line and MCP alike.

mod admit;
mod deadline;

mod call;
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

    /// The same for a script's call, which can lead to another script.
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
    request.inner.iter().for_each(|inner| entry.in_run(inner.run()));
    let mut stop = Stop::new(request.cancelled.take(), kept_client.as_ref().map(|_| &toolbox));
    // The refusal of an unknown action looks through the whole view for the nearest.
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

    // 2. The view is frozen, and revocation is not.
    admit::admit(&gated, &manifest)?;
    if !gated.view.0.lineage.is_empty() && gated.inner.is_none() {
        // No server has checked the person for a call of their sub-agent.
        gated.view.check_person().await?;
    }
    if is_reading_only && gated.can_change_something() {
        return Err(admit::does_more_than_read(&gated));
    }
    // A call that may have run before takes its turn only if it is to run now, so that no limit keeps a retry from
    // its answer. And a script's call takes it after it has waited in its run.
    let is_turn_now = gated.key.is_none() && gated.inner.is_none() && !gated.makes_a_run();
    let _turn = if is_turn_now { admit::take_turn(&gated).await? } else { None };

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

        // 4. A key that is known gives the answer that it got.
        let key = once::Key::of(&gated);
        // The turn is given back first, so that the call which gets the place finds it free.
        let (mut _place, mut _later_turn) = (None, None);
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
                _later_turn = match admit::take_turn(&gated).await {
                    Err(_) if once::is_known(&gated).await => continue,
                    turn => turn?,
                };
            }
        }

        // 5. A person takes a while, in which the grant can be taken away.
        if gated.needs_approval() {
            match stop.guard(&gated, Box::pin(admit::approve(&gated, entry))).await {
                // The approval went to another call with this key, whose answer this one can have.
                Err(_) if key.is_some() && once::is_known(&gated).await => continue,
                approved => manifest = approved?,
            }
        }

        if let Some(inner) = &gated.inner {
            let (place, newest) = stop.guard(&gated, Box::pin(admit::wait_in_run(&gated, inner))).await?;
            (_place, manifest) = (Some(place), newest);
            _later_turn = admit::take_turn(&gated).await?;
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

    // A script gets a result whole. The loadout's fence and budget apply to what that script returns.
    let fence = if gated.inner.is_none() { gated.fence()? } else { None };
    let result = result.map_err(|error| untrusted::error(&gated, error, fence.as_ref()))?;
    let is_described = gated.tool.definition().source.mcp().is_none();
    if result.is_error() {
        entry.tool_failed(is_described.then_some(&result));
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
        let note = Note::of(&result, is_described, fence.as_ref());
        gated.remember_links(result.as_json());
        results::present(&gated.view, gated.subject(), result, note, gated.result_budget(), fence.as_ref())
            .await
    };
    aside.run(weight, presenting).await
}

/// Reads a resource, gets a prompt, or the like. It gives the answer in this shape, and the server that gave it.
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
        let _turn = admit::take_turn(&gated).await?;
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

/// Whether `request` would be admitted now. It gives what the tool would be asked.
pub(crate) fn admits(view: PreparedView, manifest: &Manifest, request: OfferingRequest) -> Result<Operation> {
    let gated = offering::look_up(view, manifest, request)?;
    admit::admit(&gated, manifest)?;
    match gated.work {
        Work::Request(_, operation) => Ok(operation),
        Work::Call(..) => Err(gated.unknown()),
    }
}
