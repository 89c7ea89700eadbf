//! The one path that every call takes, from the library, the command line and MCP alike.

mod admit;
mod deadline;
mod output;
mod request;
mod run;
mod validate;

use std::sync::Arc;

use kitbag_core::{ErrorCode, Result, ToolResult};
use kitbag_ports::Manifest;
pub use request::CallRequest;

use crate::{secrets::with_remedy, view::Prepared};

/// `manifest` is the newest, read for this call.
pub(crate) async fn call(
    view: &Prepared,
    manifest: Arc<Manifest>,
    request: CallRequest,
) -> Result<ToolResult> {
    let CallRequest { name, input, caller, meta } = request;

    // Hidden, not granted and unknown give the same answer.
    let entry = name.look_up(&view.view)?;

    // The view is frozen, and revocation is not.
    let connection = admit::admit(view, &manifest, entry, &name)?;

    // Invalid input never leaves the process.
    let input = validate::validate(view, &entry.action, input)?;

    let mut secrets = view.toolbox.credentials(&entry.tool, connection).await?;

    let call = run::Admitted { view, entry, name: &name, connection, input, caller, meta };
    let outcome = match call.run(&secrets).await {
        // A refused call did not run, so sending it with a new token is no repeat.
        Err(refusal) if refusal.code() == ErrorCode::Unauthorized => {
            secrets = view.toolbox.renewed(&entry.tool, connection, &secrets, refusal).await?;
            call.run(&secrets).await.map_err(|error| with_remedy(error, &entry.tool))
        }
        outcome => outcome,
    };

    // Redacting comes first, since a cut could leave a part of a secret that no longer matches.
    let result = secrets.redactor.outcome(outcome)?;
    output::check(view, entry, &result)?;
    Ok(result.bounded(entry.tool.definition().source.max_output_bytes))
}
