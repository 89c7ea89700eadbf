//! The one path that every call takes, from the library, the command line and MCP alike.

mod admit;
mod deadline;
mod links;
mod offering;
mod output;
mod passage;
mod request;
mod run;
mod validate;

use std::sync::Arc;

use kitbag_core::{JsonText, Result, ToolResult};
use kitbag_ports::Manifest;
pub(crate) use links::Links;
pub use request::{CallRequest, OfferingRequest};

use self::passage::{Passage, Work};
use crate::{PreparedView, supervisor::Lease};

/// Calls an action. `manifest` is the newest, read for this call.
pub(crate) async fn call(
    view: PreparedView,
    manifest: Arc<Manifest>,
    request: CallRequest,
) -> Result<ToolResult> {
    let CallRequest { name, input, caller, meta } = request;

    // Hidden, not granted and unknown give the same answer.
    let entry = name.look_up(&view)?.clone();
    let mut passage = Passage {
        view,
        tool: entry.tool,
        asked: name.text,
        work: Work::Call(entry.action, input),
        caller,
        meta,
    };

    // The view is frozen, and revocation is not.
    admit::admit(&passage, &manifest)?;

    // Invalid input never leaves the process.
    validate::validate(&mut passage)?;

    // Resolves credentials, runs the driver under its deadline, and redacts what comes back.
    let (answer, _) = run::run(&passage, &manifest).await?;

    let result = ToolResult::from_json(answer)?;
    output::check(&passage, &result)?;
    links::remember(&passage, result.as_json());
    Ok(result.bounded(passage.tool.definition().source.max_output_bytes))
}

/// Reads a resource, gets a prompt, or the like. It gives the answer, and the server that gave it.
pub(crate) async fn request(
    view: PreparedView,
    manifest: Arc<Manifest>,
    request: OfferingRequest,
) -> Result<(JsonText, Lease)> {
    let passage = offering::look_up(view, request)?;
    admit::admit(&passage, &manifest)?;
    let (answer, lease) = run::run(&passage, &manifest).await?;
    offering::check_size(&passage, &answer)?;
    links::remember(&passage, &answer);
    Ok((answer, lease))
}

/// Whether `request` would be admitted now. It gives what the tool would be asked.
pub(crate) fn admits(
    view: PreparedView,
    manifest: &Manifest,
    request: OfferingRequest,
) -> Result<kitbag_ports::Operation> {
    let passage = offering::look_up(view, request)?;
    admit::admit(&passage, manifest)?;
    match passage.work {
        Work::Request(_, operation) => Ok(operation),
        Work::Call(..) => Err(passage.unknown()),
    }
}
