//! The one path that every call takes, from the library, the command line and MCP alike.

mod admit;
mod deadline;
mod request;
mod run;
mod validate;

use std::sync::Arc;

use kitbag_core::{Result, ToolResult};
use kitbag_ports::Manifest;
pub use request::CallRequest;

use crate::view::Prepared;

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

    let secrets = view.toolbox.credentials(&entry.tool, connection).await?;

    let call = run::Admitted { view, entry, name: &name, connection, secrets: &secrets, input, caller, meta };
    let outcome = call.run().await;

    // Redacting comes first, since a cut could leave a part of a secret that no longer matches.
    let result = secrets.redactor.outcome(outcome)?;
    Ok(result.bounded(entry.tool.definition().source.max_output_bytes))
}
