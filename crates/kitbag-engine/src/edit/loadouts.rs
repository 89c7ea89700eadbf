//! Editing loadouts. It never touches a tool or its connection.

use std::sync::Arc;

use kitbag_core::{Loadout, LoadoutName, Result};

use super::Outcome;
use crate::{Toolbox, state};

impl Toolbox {
    /// Adds or replaces a loadout. An entry that matches nothing in the catalog is an error.
    pub async fn set_loadout(&self, name: &LoadoutName, loadout: Loadout) -> Result<Outcome> {
        let loadout = Arc::new(loadout);
        loop {
            let mut draft = self.draft().await?;
            draft.check_loadout(&loadout).await?;
            draft.put_loadout(name, loadout.clone());
            if let Some(outcome) = draft.commit(format!("set loadout {name}")).await? {
                return Ok(outcome);
            }
        }
    }

    /// Deletes a loadout, which stops the next call of every view of it.
    pub async fn remove_loadout(&self, name: &LoadoutName) -> Result<Outcome> {
        loop {
            let mut draft = self.draft().await?;
            state::loadout(&draft.base, name)?;
            draft.remove_loadout(name);
            if let Some(outcome) = draft.commit(format!("remove loadout {name}")).await? {
                return Ok(outcome);
            }
        }
    }
}
