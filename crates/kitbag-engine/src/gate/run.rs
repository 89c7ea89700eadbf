//! Sends an admitted call to its running tool.

use std::sync::{Arc, atomic::Ordering};

use kitbag_core::{Connection, Error, ErrorCode, Hold, JsonText, Result, Source};
use kitbag_ports::{Call, Manifest, Operation, OutputSoFar, Request, RunningTool};

use super::{
    admit::admit,
    call::{GateCall, Work},
    deadline::Deadline,
    personal, pin,
};
use crate::{
    Weight, Workspace, permitted,
    secrets::{Resolved, with_remedy},
    supervisor::{Lease, Need},
};

/// The error codes by which a driver says that the action certainly did not run.
const NOT_RUN: [ErrorCode; 6] = [
    ErrorCode::NotSent,
    ErrorCode::StartFailed,
    ErrorCode::InvalidInput,
    ErrorCode::Unauthorized,
    ErrorCode::AddressRefused,
    ErrorCode::Held,
];

/// Gets the call's credentials. If the call has to wait for its person's account, it is admitted again, and `manifest`
/// is updated.
pub(super) async fn credentials(gated: &GateCall, manifest: &mut Arc<Manifest>) -> Result<Arc<Resolved>> {
    let (toolbox, tool) = (gated.toolbox(), &gated.tool);
    if personal::applies(gated, manifest).await? {
        return Box::pin(personal::credentials(gated, manifest)).await;
    }
    toolbox.0.secrets.credentials(tool, toolbox.0.state.admit(manifest, tool.id())?).await
}

/// Sends the call. It gives the tool's answer with secrets redacted, and a lease on the running tool.
pub(super) async fn run(
    gated: &GateCall,
    manifest: &Manifest,
    mut secrets: Arc<Resolved>,
) -> Result<(JsonText, Lease)> {
    let (toolbox, tool) = (gated.toolbox(), &gated.tool);
    let connection = toolbox.0.state.admit(manifest, tool.id())?;
    let outcome = match deliver(gated, connection, &secrets).await {
        // A refused call did not run, so sending it with a new token is no repeat.
        Err(refusal) if refusal.code() == ErrorCode::Unauthorized && secrets.account.is_some() => {
            secrets = Box::pin(personal::renewed(gated, connection, &secrets, refusal)).await?;
            match Box::pin(deliver(gated, connection, &secrets)).await {
                Err(error) => Err(Box::pin(personal::with_link_to_account(gated, error)).await),
                outcome => outcome,
            }
        }
        Err(refusal) if refusal.code() == ErrorCode::Unauthorized => {
            secrets = Box::pin(toolbox.0.secrets.renewed(tool, connection, &secrets, refusal)).await?;
            Box::pin(deliver(gated, connection, &secrets)).await.map_err(|error| with_remedy(error, tool))
        }
        outcome => outcome,
    };
    // Redacting comes before any cut, which could leave a part of a secret that no longer matches.
    let redactor = &secrets.redactor;
    let (answer, lease) = outcome.map_err(|error| redactor.error(error))?;
    let weight = Weight::of_result(answer.as_str().len());
    Ok((toolbox.aside(weight, async { redactor.json(&answer) }).await, lease))
}

async fn deliver(
    gated: &GateCall,
    connection: &Connection,
    secrets: &Arc<Resolved>,
) -> Result<(JsonText, Lease)> {
    let mut is_second = false;
    loop {
        let (mut lease, running) = start(gated, connection, secrets).await?;
        if matches!(gated.work, Work::Request(_, Operation::Subscribe(_))) {
            // The first update can overtake the answer.
            lease.listen();
        }
        match send(gated, &*running, secrets).await {
            // The server had ended just before. The call certainly did not run, so it is sent once to a new server.
            Err(error) if error.code() == ErrorCode::NotSent && !running.is_running() && !is_second => {
                is_second = true
            }
            outcome => return outcome.map(|answer| (answer, lease)),
        }
    }
}

async fn start(
    gated: &GateCall,
    connection: &Connection,
    secrets: &Arc<Resolved>,
) -> Result<(Lease, Arc<dyn RunningTool>)> {
    let (toolbox, tool) = (gated.toolbox(), &gated.tool);
    let workspace =
        gated.view.0.workspace.as_ref().filter(|_| Workspace::confines(&tool.definition().source));
    let need = Need { tool, connection, secrets, caller: &gated.caller, workspace, attempt: 0 };
    let mut has_to_wait = false;
    let (lease, started) = loop {
        let lease = toolbox.0.supervisor.lease(&need)?;
        let ready = lease.ready();
        has_to_wait |= ready.is_none() || lease.is_unchecked(tool);
        let started = match ready {
            Some(running) => Ok(running),
            None => lease.started().await,
        };
        // If another call began this start with an older token, its refusal says nothing about our token, so start again.
        let is_refused = started.as_ref().is_err_and(|error| error.code() == ErrorCode::Unauthorized);
        if !is_refused || lease.secrets.has_the_token_of(secrets) {
            break (lease, started);
        }
    };
    let drift = if started.is_ok() { lease.drift_from(&toolbox.0.supervisor, tool).await } else { None };
    // A start or a listing can take many seconds, in which the grant can be taken away.
    let newest = if has_to_wait { toolbox.manifest().await? } else { toolbox.0.state.known() };
    admit(gated, &newest)?;
    if let (Some(drift), Work::Call(action, _)) = (drift, &gated.work) {
        // With `follow`, the server decides about a changed action, unless that has become more harmful than this view granted.
        let follows = tool.definition().source.mcp().is_some_and(|mcp| mcp.follow);
        if !follows || matches!(drift.held.get(action.id().name()), Some(Hold::MoreHarmful(_))) {
            drift.admit(action.id())?;
        }
    }
    let explained = |error: Error| match workspace.filter(|_| error.code() == ErrorCode::StartFailed) {
        Some(_) => error.with_hint(
            "in a workspace a tool can read only its own code; list what else it needs in `sandbox.read`",
        ),
        None => error,
    };
    Ok((lease, started.map_err(explained)?))
}

/// The weight of a driver's call. Starting a program blocks the thread until it runs, and every driver but MCP's
/// processes its answer on the thread that polls it.
fn driver_weight(source: &Source) -> Weight {
    const SMALL_ANSWER_BYTES: usize = 1 << 20;
    Weight::heavy_if(
        source.mcp().is_none()
            && (source.process().is_some() || source.max_output_bytes > SMALL_ANSWER_BYTES),
    )
}

async fn send(gated: &GateCall, running: &dyn RunningTool, secrets: &Resolved) -> Result<JsonText> {
    let source = &gated.tool.definition().source;
    let permitted = permitted::caller(source, &secrets.redactor, gated.caller.clone());
    let deadline = Deadline::start(source, permitted, gated.inner.is_none());
    let meta = gated.meta.clone();
    let caller = deadline.clone();
    let credentials = secrets.credentials.clone();
    let output_so_far = OutputSoFar::default();
    let answer = async {
        match &gated.work {
            Work::Call(action, input) => {
                let mut call = Call::new(action.clone(), input.clone());
                (call.meta, call.caller, call.credentials) = (meta, caller, credentials);
                (call.key, call.origin) = (gated.key.clone(), gated.origin.clone());
                call.pins = pin::of(gated)?;
                call.trace.clone_from(&gated.trace);
                (call.deadline, call.output_so_far) = (deadline.next().into_std(), output_so_far.clone());
                gated
                    .toolbox()
                    .aside(driver_weight(source), running.call(call))
                    .await
                    .map(|result| result.as_json().clone())
            }
            Work::Request(_, operation) => {
                let mut request = Request::new(operation.clone());
                (request.meta, request.caller, request.credentials) = (meta, caller, credentials);
                request.trace.clone_from(&gated.trace);
                running.request(request).await
            }
        }
    };
    gated.is_sent.store(true, Ordering::Relaxed);
    let answer = tokio::select! {
        biased;
        answer = answer => answer,
        error = deadline.passed(gated.subject(), &output_so_far) => Err(error),
    };
    let is_unsent = answer.as_ref().is_err_and(|error| NOT_RUN.contains(&error.code()));
    gated.is_sent.store(!is_unsent, Ordering::Relaxed);
    answer
}
