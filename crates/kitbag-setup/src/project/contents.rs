//! What a project's files say, and bringing its stored catalog in line with that.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use kitbag_core::{
    Capture, Catalog, Change, Limits, Loadout, OwnerId, Result, Selector, Source, Step, ToolId, ToolboxFile,
    Warning,
};
use kitbag_engine::{MirrorOptions, Outcome, Toolbox};
use kitbag_import::{Format, LockedTools, ToolboxDocument, read_lock, read_toolbox};
use kitbag_ports::{Manifest, StateStore};

use super::{Snapshot, layout::claims};
use crate::files;

/// A project's files, parsed.
#[derive(Clone, Debug)]
pub struct Contents {
    pub(super) snapshot: Snapshot,
    document: ToolboxDocument,
    /// The sources that belong in the lock, with their paths as they were written.
    pub(super) lockable: BTreeMap<ToolId, Source>,
    pub(super) lock: LockedTools,
}

impl Snapshot {
    /// Parses and checks the files. Nothing is run.
    pub fn parse(self, limits: &Limits) -> Result<Contents> {
        let [name, lock_name] =
            [self.project.file(), self.project.lock_file()].map(|path| path.display().to_string());
        let mut document = read_toolbox(&name, &self.file, Some(Format::Toml), limits)?;
        let lockable = (document.file.tools.iter())
            .filter(|tool| tool.is_discovered() && !tool.source.mcp().is_some_and(|mcp| mcp.follow))
            .map(|tool| (tool.id.clone(), tool.source.clone()))
            .collect();
        for tool in &mut document.file.tools {
            tool.source.anchor(self.project.folder(), &Path::is_file);
        }
        document.read_scripts(self.project.folder(), &|path| files::read(path, limits))?;
        let lock = self.lock.as_ref().map(|bytes| read_lock(&lock_name, bytes, limits)).transpose()?;
        Ok(Contents { snapshot: self, document, lockable, lock: lock.unwrap_or_default() })
    }
}

impl Contents {
    /// The files that these contents were parsed from.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// The tools, with their paths made absolute, and the loadouts.
    pub fn file(&self) -> &ToolboxFile {
        &self.document.file
    }

    /// Whether there is a lock file.
    pub fn has_lock(&self) -> bool {
        self.snapshot.lock.is_some()
    }

    /// What the lock holds for a tool, unless that was captured from another source.
    pub fn locked(&self, id: &ToolId) -> Option<&Arc<Capture>> {
        let (source, entry) = (self.lockable.get(id)?, self.lock.get(id)?);
        source.offers_the_same_as(&entry.source).then_some(&entry.capture)
    }

    /// The tools that belong in the lock, and are not [in it](Self::locked).
    pub fn unlocked(&self) -> impl Iterator<Item = &ToolId> {
        self.lockable.keys().filter(|id| self.locked(id).is_none())
    }

    /// Updates the project's own toolbox to match the trusted files. Sources that are neither locked nor captured are
    /// contacted; with `only`, just that tool's source is.
    ///
    /// A new tool whose id the `user` has taken is left out, since it could not be used.
    pub async fn mirror(&self, own: &Toolbox, user: &Manifest, only: Option<&ToolId>) -> Result<Outcome> {
        let mut file = self.file().clone();
        // The index in the project's file of each tool that is kept.
        let mut kept = Vec::new();
        for (index, tool) in std::mem::take(&mut file.tools).into_iter().enumerate() {
            if !claims(user, &tool.id) || own.tool(&tool.id).await.is_ok() {
                kept.push(index);
                file.tools.push(tool);
            }
        }
        let mut options = MirrorOptions::default();
        options.only = only.cloned();
        options.unchecked_loadouts = true;
        options.captures =
            self.lockable.keys().filter_map(|id| Some((id.clone(), self.locked(id)?.clone()))).collect();
        own.mirror(file, &options).await.map_err(|error| {
            let mut place = error.place().clone();
            if let Some(Step::Index(position)) = place.path.get_mut(1)
                && let Some(index) = kept.get(*position)
            {
                *position = *index;
            }
            self.document.locate(error.with_place(place))
        })
    }

    /// Trusts the files, which makes them take effect in every process. If they prove invalid, they stay untrusted.
    ///
    /// `own` is the project's own toolbox on `store`, and `user` the user's catalog.
    pub async fn trust(&self, store: &dyn StateStore, own: &Toolbox, user: &Catalog) -> Result<Outcome> {
        let manifest = store.manifest(&OwnerId::local(), user.revision()).await?;
        let mut outcome = self.mirror(own, &manifest, None).await?;
        let both = own.catalog(None).await?.commit(user.tools().cloned().map(Change::PutTool));
        for (name, loadout) in &self.file().loadouts {
            let (present, absent) = without_absent_tools(loadout, &both);
            if let Err(error) = both.check_loadout(&present) {
                // The loadout is already stored, so trust is withdrawn to keep running servers from using it.
                self.snapshot.project.distrust(store).await?;
                return Err(self.document.locate(error.under(name.as_str()).under("loadouts")));
            }
            outcome.warnings.extend(absent.iter().map(|entry| {
                Warning::new(format!(
                    "loadout `{name}` names `{entry}`, which neither you nor the project has"
                ))
            }));
        }
        self.snapshot.approve(store).await?;
        Ok(outcome)
    }
}

/// Splits off the entries of `loadout` that name no tool of `catalog`. These are no error: a loadout may name one
/// user's own tool, which a teammate or a pipeline does not have.
fn without_absent_tools(loadout: &Loadout, catalog: &Catalog) -> (Loadout, Vec<Selector>) {
    let is_present = |entry: &Selector| catalog.tools().any(|tool| entry.may_match_in(tool.id()));
    let mut present = loadout.clone();
    let mut absent = Vec::new();
    let mut keep = |entry: &Selector| {
        if !is_present(entry) && !absent.contains(entry) {
            absent.push(entry.clone());
        }
        is_present(entry)
    };
    present.tool_ids.retain(&mut keep);
    present.exposure.retain(|entry, _| keep(entry));
    present.pin.retain(|entry, _| keep(entry));
    present.confirm.retain(|entry| matches!(entry.as_str(), "read" | "write" | "destructive") || keep(entry));
    (present, absent)
}
