//! Editing loadouts. It never touches a tool or its connection.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, Loadout, LoadoutEdit, LoadoutName, Result};

use super::{Outcome, Preview, draft::Draft};
use crate::{Toolbox, state};

impl Draft<'_> {
    pub(super) async fn edit_loadout(&mut self, edit: &LoadoutEdit) -> Result<()> {
        let before = state::loadout(&self.base, &edit.name)?;
        let (loadout, warnings) = edit.apply_to(before)?;
        self.check_edited_loadout(before, &loadout).await?;
        self.put_loadout(&edit.name, loadout.into());
        self.outcome.warnings.extend(warnings);
        Ok(())
    }
}

impl Toolbox {
    /// Adds or replaces a loadout. An entry that matches nothing in the catalog is an error.
    pub async fn set_loadout(&self, name: &LoadoutName, loadout: Loadout) -> Result<Outcome> {
        self.set_loadout_if(name, loadout, None, None).await
    }

    /// Sets a loadout, unless the stored one is no longer `before`. Entries that `before` had may stay even if they
    /// match nothing.
    pub(crate) async fn swap_loadout(
        &self,
        name: &LoadoutName,
        before: Option<Arc<Loadout>>,
        loadout: Loadout,
    ) -> Result<Outcome> {
        self.set_loadout_if(name, loadout, Some(before.as_ref()), None).await
    }

    pub(super) async fn set_loadout_if(
        &self,
        name: &LoadoutName,
        loadout: Loadout,
        expected: Option<Option<&Arc<Loadout>>>,
        agreed: Option<&Preview>,
    ) -> Result<Outcome> {
        let loadout = Arc::new(loadout);
        loop {
            let mut draft = self.draft_as(agreed).await?;
            if expected.is_some_and(|before| before != draft.base.loadouts.get(name)) {
                let message = format!("loadout `{name}` was edited meanwhile");
                return Err(
                    Error::new(ErrorCode::Conflict, message).with_hint("read it again, and repeat the edit")
                );
            }
            draft.check_edited_loadout(&expected.flatten().cloned().unwrap_or_default(), &loadout).await?;
            draft.put_loadout(name, loadout.clone());
            if let Some(outcome) = draft.commit(format!("set loadout {name}")).await? {
                return Ok(outcome);
            }
        }
    }

    pub(super) async fn edit_loadout(&self, edit: &LoadoutEdit, agreed: Option<&Preview>) -> Result<Outcome> {
        loop {
            let mut draft = self.draft_as(agreed).await?;
            draft.edit_loadout(edit).await?;
            if let Some(outcome) = draft.commit(format!("edit loadout {}", edit.name)).await? {
                return Ok(outcome);
            }
        }
    }

    /// Deletes a loadout, which stops the next call of every view of it. Its tokens and approvals end with it.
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
