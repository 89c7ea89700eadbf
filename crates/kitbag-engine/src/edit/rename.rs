//! Giving a tool another id, with all that belongs to it.

use std::sync::Arc;

use kitbag_core::{
    Connection, CredentialRef, Error, ErrorCode, Loadout, LoadoutName, Rename, Result, Tool, Warning,
};
use kitbag_ports::Manifest;

use super::{Outcome, Preview, draft::Draft};
use crate::{Toolbox, secrets};

/// A tool under its new id, and the loadouts that change with it.
pub(super) struct Renamed {
    pub(super) tool: Arc<Tool>,
    pub(super) loadouts: Vec<(LoadoutName, Arc<Loadout>)>,
    warnings: Vec<Warning>,
}

impl Toolbox {
    /// The tool and the loadouts of `base` as they are after `rename`.
    pub(super) async fn renamed(&self, rename: &Rename, base: &Manifest) -> Result<Renamed> {
        self.refuse_system_tool(&rename.from)?;
        let before = self.0.state.known_tool(base, &rename.from).await?;
        self.refuse_system_tool(&rename.to)?;
        if base.tools.contains_key(&rename.to) {
            return Err(Error::new(ErrorCode::NameClash, format!("there is already a tool `{}`", rename.to))
                .with_hint("choose another id"));
        }
        let tool = Arc::new(rename.tool(&before)?);
        let (mut loadouts, mut warnings) = (Vec::new(), Vec::new());
        for (name, old) in &base.loadouts {
            let subject = format!("loadout `{name}`");
            let (new, notes) =
                rename.loadout(old, &before, &tool).map_err(|error| error.context(&subject))?;
            warnings.extend(notes.iter().map(|note| Warning::new(format!("{subject}: {note}"))));
            if new != **old {
                loadouts.push((name.clone(), new.into()));
            }
        }
        Ok(Renamed { tool, loadouts, warnings })
    }

    pub(super) async fn rename(&self, rename: &Rename, agreed: Option<&Preview>) -> Result<Outcome> {
        loop {
            let mut draft = self.draft_as(agreed).await?;
            let Renamed { tool, loadouts, warnings } = self.renamed(rename, &draft.base).await?;
            let connection = self.move_connection(rename, draft.connection(&rename.from), &mut draft).await?;
            draft.put_connection(&rename.to, connection);
            draft.put_tool(tool).await?;
            loadouts.into_iter().for_each(|(name, loadout)| draft.put_loadout(&name, loadout));
            draft.outcome.warnings.extend(warnings);
            if let Some(outcome) = draft.commit(format!("rename {} to {}", rename.from, rename.to)).await? {
                return Ok(outcome);
            }
        }
    }

    /// Removes the old id from `draft`, copies its secrets to the new id, and gives the connection that names the
    /// copies. The originals are deleted only after the commit, so a crash leaves one whole tool under one of the ids.
    pub(super) async fn move_connection(
        &self,
        rename: &Rename,
        mut connection: Connection,
        draft: &mut Draft<'_>,
    ) -> Result<Connection> {
        let (Rename { from, to, .. }, vault) = (rename, &self.0.secrets);
        if let Some(login) = &connection.login {
            draft.login_locks.push(vault.lock_login(login).await?);
        }
        connection.retired.retain(|retired| !secrets::has_expired(retired));
        let retired = connection.retired.iter_mut().map(|retired| &mut retired.reference);
        for reference in connection.credential.iter_mut().chain(&mut connection.login).chain(retired) {
            if !reference.as_str().starts_with(&format!("{from}/")) {
                // This edit has just made the secret, under the new id already.
                continue;
            }
            let copy = secrets::new_reference(to)?;
            if let Some(secret) = vault.read(reference).await? {
                draft.put_secret(copy.clone(), secret);
            }
            *reference = copy;
        }
        if let Some(key) = vault.record_key(from).await? {
            draft.put_secret(CredentialRef::record_key(to.as_str())?, key);
        }
        // A tool that had the new id before may have left retired secrets, which no edit deletes.
        let left = draft.connection(to);
        connection.retired.splice(..0, left.retired);
        connection.generation = connection.generation.max(left.generation) + 1;
        connection.former_ids.retain(|id| id != to);
        connection.former_ids.push(from.clone());
        draft.remove_tool(from);
        draft.renames.push(rename.clone());
        Ok(connection)
    }
}

/// The renames that take tools of `base` back to the ids that they have in `target`.
pub(super) fn renames_towards(base: &Manifest, target: &Manifest) -> Vec<Rename> {
    let mut renames = Vec::<Rename>::new();
    for id in base.tools.keys().filter(|id| !target.tools.contains_key(*id)) {
        let mut former = base.connections.get(id).into_iter().flat_map(|it| &it.former_ids);
        let is_free = |id| !base.tools.contains_key(id) && renames.iter().all(|it| it.to != *id);
        if let Some(former) = former.rfind(|former| target.tools.contains_key(*former) && is_free(*former)) {
            renames.push(Rename::new(id.clone(), former.clone()));
        }
    }
    renames
}
