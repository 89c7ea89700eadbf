//! Whether a call that its view allows is still allowed now.

use kitbag_core::{Connection, Exposure, Result, Visible};
use kitbag_ports::Manifest;

use super::request::Name;
use crate::{
    state,
    view::{Grants, Prepared},
};

/// Checks the loadout's current grants and the tool's current connection, and gives that connection.
pub(super) fn admit<'a>(
    view: &Prepared,
    newest: &'a Manifest,
    entry: &Visible,
    name: &Name,
) -> Result<&'a Connection> {
    if let Grants::Named(loadout) = &view.grants
        && newest.revision != view.view.revision()
    {
        let exposure = newest.loadouts.get(loadout).and_then(|loadout| loadout.exposure_of(&entry.action));
        if matches!(exposure, None | Some(Exposure::Hidden)) {
            return Err(view.view.unknown(&name.text));
        }
    }
    let connection = view.toolbox.0.state.admit(newest, entry.tool.id())?;
    // A new tool that took the id does not bring the removed one back.
    if connection.added > view.view.revision() {
        return Err(state::removed(entry.tool.id()));
    }
    Ok(connection)
}
