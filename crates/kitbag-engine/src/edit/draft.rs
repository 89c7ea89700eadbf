//! Collects the changes of one edit, checks them, and commits them as a revision.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kitbag_core::{
    Catalog, Change, Connection, CredentialRef, Error, ErrorCode, Loadout, LoadoutName, Place, Rename,
    Result, Tool, ToolId, View, Warning,
};
use kitbag_ports::{Commit, CredentialLock, LoggerExt, Manifest, SecretString, fields};

use super::{Outcome, Preview, binding, losses::PlannedChanges};
use crate::{
    Toolbox,
    secrets::{has_expired, kept_references},
};

/// Changes that are planned against one revision.
pub(super) struct Draft<'a> {
    toolbox: &'a Toolbox,
    pub(super) base: Arc<Manifest>,
    /// What a person has agreed to, if the edit was previewed.
    pub(super) agreed: Option<&'a Preview>,
    /// `None` removes the tool.
    tools: BTreeMap<ToolId, Option<Arc<Tool>>>,
    others: Vec<Change>,
    new_secrets: Vec<(CredentialRef, SecretString)>,
    /// The tool whose pending login this edit finishes. The commit fails if a disconnect has cancelled that login.
    pub(super) finishes_login: Option<ToolId>,
    /// The tools that get another id, and whose records follow them.
    pub(super) renames: Vec<Rename>,
    /// Held until the commit, so that no login is refreshed while it is copied.
    pub(super) login_locks: Vec<CredentialLock>,
    /// The tools whose secrets are stored or dropped.
    with_secrets: BTreeSet<ToolId>,
    pub(super) outcome: Outcome,
}

impl Toolbox {
    pub(super) async fn draft(&self) -> Result<Draft<'_>> {
        Ok(Draft {
            toolbox: self,
            base: self.manifest().await?,
            agreed: None,
            tools: BTreeMap::new(),
            others: Vec::new(),
            new_secrets: Vec::new(),
            finishes_login: None,
            renames: Vec::new(),
            login_locks: Vec::new(),
            with_secrets: BTreeSet::new(),
            outcome: Outcome::default(),
        })
    }

    pub(super) fn refuse_system_tool(&self, id: &ToolId) -> Result<()> {
        if !self.0.state.is_system(id) {
            return Ok(());
        }
        Err(Error::new(ErrorCode::SystemTool, format!("`{id}` is a system tool, which users cannot change"))
            .with_hint("leave it out of the loadout to withhold it, or choose another id for your own tool"))
    }
}

impl Draft<'_> {
    /// A user's tool as the base revision has it.
    pub(super) async fn user_tool(&self, id: &ToolId) -> Result<Arc<Tool>> {
        self.toolbox.refuse_system_tool(id)?;
        self.toolbox.0.state.known_tool(&self.base, id).await
    }

    /// A tool's connection as the base revision has it.
    pub(super) fn connection(&self, id: &ToolId) -> Connection {
        self.base.connections.get(id).cloned().unwrap_or_default()
    }

    pub(super) async fn put_tool(&mut self, tool: Arc<Tool>) -> Result<()> {
        if self.toolbox.0.state.tool(&self.base, tool.id()).await?.as_ref() != Some(&tool) {
            self.tools.insert(tool.id().clone(), Some(tool));
        }
        Ok(())
    }

    /// Deletes a tool and its secrets.
    pub(super) fn remove_tool(&mut self, id: &ToolId) {
        let mut connection = self.connection(id);
        if connection.references().next().is_some()
            || !connection.retired.is_empty()
            || connection.accounts.is_some()
        {
            binding::disconnect(&mut connection);
        }
        self.take_out(id, connection);
    }

    /// Takes out a tool that the target of a rollback, or a mirrored file, lacks. Its secrets are retired, and not deleted.
    pub(super) async fn leave_out_tool(&mut self, id: &ToolId) -> Result<()> {
        let mut connection = self.connection(id);
        if let Some(tool) = self.toolbox.0.state.tool(&self.base, id).await? {
            self.outcome.warnings.extend(binding::retire(&mut connection, tool.definition()));
        }
        self.take_out(id, connection);
        Ok(())
    }

    fn take_out(&mut self, id: &ToolId, connection: Connection) {
        self.put_connection(id, connection);
        self.drop_stale_secrets(id);
        self.tools.insert(id.clone(), None);
    }

    pub(super) fn put_connection(&mut self, id: &ToolId, mut connection: Connection) {
        if !self.base.tools.contains_key(id) {
            connection.added = self.base.revision.next();
        }
        let before = self.base.connections.get(id);
        if !before.into_iter().flat_map(kept_references).eq(kept_references(&connection)) {
            self.with_secrets.insert(id.clone());
        }
        if before != Some(&connection) {
            self.others.push(Change::PutConnection(id.clone(), connection));
        }
    }

    /// Queues a secret, to be stored just before the revision that names it is committed.
    pub(super) fn put_secret(&mut self, reference: CredentialRef, secret: SecretString) {
        // A record key may be the tool's only secret. No connection names it, so `put_connection` would not notice.
        self.with_secrets.extend(reference.as_str().split('/').next().and_then(|id| id.parse().ok()));
        self.new_secrets.push((reference, secret));
    }

    /// Makes the commit sweep the tool's unused secrets, even if its connection stays as it is.
    pub(super) fn drop_stale_secrets(&mut self, id: &ToolId) {
        if self.toolbox.0.secrets.has_store() {
            self.with_secrets.insert(id.clone());
        }
    }

    pub(super) fn put_loadout(&mut self, name: &LoadoutName, loadout: Arc<Loadout>) {
        if self.base.loadouts.get(name) != Some(&loadout) {
            self.others.push(Change::PutLoadout(name.clone(), loadout));
        }
    }

    pub(super) fn remove_loadout(&mut self, name: &LoadoutName) {
        self.others.push(Change::RemoveLoadout(name.clone()));
    }

    fn tool_changes(&self) -> impl Iterator<Item = Change> {
        self.tools
            .iter()
            .map(|(id, tool)| tool.clone().map_or_else(|| Change::RemoveTool(id.clone()), Change::PutTool))
    }

    /// The tools as they will be, leaving out the unchanged ones that are not `wanted`.
    async fn catalog(&self, wanted: impl Fn(&ToolId) -> bool) -> Result<Catalog> {
        let unchanged = |id: &ToolId| !self.tools.contains_key(id) && wanted(id);
        let catalog = self.toolbox.0.state.catalog(&self.base, unchanged).await?.0;
        // Every tool counts as connected, so that enabling one later breaks no budget.
        let connected: Vec<_> = catalog
            .tools()
            .map(|tool| Change::PutConnection(tool.id().clone(), Connection::default()))
            .collect();
        Ok(catalog.commit(self.tool_changes().chain(connected)))
    }

    /// Refuses a loadout with an entry that will match nothing.
    pub(super) async fn check_loadout(&self, loadout: &Loadout) -> Result<()> {
        self.check_edited_loadout(&Loadout::default(), loadout).await
    }

    /// Like [`Self::check_loadout`], but only for the entries that `before` did not have.
    pub(super) async fn check_edited_loadout(&self, before: &Loadout, loadout: &Loadout) -> Result<()> {
        match self.catalog(|id| loadout.may_name(id)).await?.check_edited_loadout(before, loadout) {
            Ok(()) => Ok(()),
            // Check again with the whole catalog, from which the error gets a better suggestion.
            Err(_) => self.catalog(|_| true).await?.check_edited_loadout(before, loadout),
        }
    }

    /// Refuses a change of tools that takes an unedited loadout past its listing budget.
    async fn check_listing_budgets(&self) -> Result<()> {
        let is_edited = |name| {
            self.others.iter().any(|change| match change {
                Change::PutLoadout(other, _) | Change::RemoveLoadout(other) => other == name,
                _ => false,
            })
        };
        for (name, loadout) in self
            .base
            .loadouts
            .iter()
            .filter(|(name, loadout)| loadout.has_listing_budget() && !is_edited(*name))
        {
            let view = View::resolve(&self.catalog(|id| loadout.may_grant_in(id)).await?, loadout.clone());
            view.check_listing_budget()
                .map_err(|error| error.with_place(Place::default()).context(format!("loadout `{name}`")))?;
        }
        Ok(())
    }

    async fn check_tools(&self) -> Result<()> {
        let changed: Vec<_> = self.tools.values().flatten().collect();
        if changed.is_empty() {
            return Ok(());
        }
        let kept = self.base.tools.iter().filter(|(id, _)| !self.tools.contains_key(*id));
        let count =
            kept.map(|(_, stamp)| stamp.actions).chain(changed.iter().map(|tool| tool.actions().len())).sum();
        if count > self.toolbox.limits().catalog_actions {
            return Err(self.toolbox.limits().too_many_actions(count));
        }
        self.check_listing_budgets().await?;
        // Only a name without its tool's prefix can clash.
        let any_unprefixed = changed.iter().any(|tool| !tool.is_prefixed());
        let may_clash =
            |id: &ToolId| any_unprefixed || self.base.tools.get(id).is_some_and(|stamp| !stamp.prefixed);
        let catalog = self.catalog(may_clash).await?;
        if catalog.tools().all(|tool| tool.is_prefixed()) {
            return Ok(());
        }
        Tool::check_names_among(catalog.tools().map(|tool| &**tool))
    }

    /// Refuses new captures that take away more than was agreed. The preview could not know, since it contacts no source.
    async fn check_captures(&self) -> Result<()> {
        let is_captured = self.tools.values().flatten().any(|tool| tool.capture().is_some());
        let Some(agreed) = self.agreed.filter(|_| is_captured) else { return Ok(()) };
        let loadouts = self.others.iter().filter_map(|change| match change {
            Change::PutLoadout(name, loadout) => Some((name.clone(), Some(loadout.clone()))),
            Change::RemoveLoadout(name) => Some((name.clone(), None)),
            _ => None,
        });
        let stored = PlannedChanges {
            tools: self.tools.clone(),
            loadouts: loadouts.collect(),
            renames: self.renames.clone(),
        };
        self.toolbox.check_captures(agreed, &stored, &self.base).await
    }

    /// Stores the secrets, commits the revision, and drops the stale secrets. A failure or a crash at any
    /// step leaves the earlier revision with its own secrets, or the new one with its own.
    ///
    /// It gives `None` if another edit came first.
    pub(super) async fn commit(mut self, summary: impl Into<String>) -> Result<Option<Outcome>> {
        self.check_tools().await?;
        self.check_captures().await?;
        let Toolbox(inner) = self.toolbox;
        let (added, removed) = self.added_and_removed_loadouts();
        // A new loadout must not inherit the tokens or records of an earlier loadout of the same name.
        self.toolbox.delete_leftovers(&[], &added).await?;
        let edited = self.with_secrets.clone();
        for (id, connection) in &self.base.clone().connections {
            if connection.retired.iter().any(has_expired) {
                self.drop_stale_secrets(id);
            }
        }
        let (mut locks, mut unswept) = (Vec::new(), Vec::new());
        for id in std::mem::take(&mut self.with_secrets) {
            match inner.secrets.lock(&id).await {
                Ok(lock) => locks.push((id, lock)),
                // A vault that fails must not keep a tool from being revoked.
                Err(error) if self.new_secrets.is_empty() => unswept.push((id, error)),
                Err(error) => return Err(error),
            }
        }
        let committed = self.write(summary.into()).await;

        // Whether or not the write succeeded, a secret that the newest revision does not name is stale.
        let newest = self.toolbox.manifest().await;
        for (id, _lock) in &locks {
            let swept = match &newest {
                Ok(newest) => {
                    inner.secrets.sweep(id, newest, committed.is_err() || !edited.contains(id)).await
                }
                Err(error) => Err(error.clone()),
            };
            unswept.extend(swept.err().map(|error| (id.clone(), error)));
        }
        for (id, error) in unswept {
            self.outcome
                .warnings
                .push(Warning::new(format!("the old secrets of `{id}` are still in the vault: {error}")));
        }
        drop(locks);
        self.login_locks.clear();
        match committed {
            Ok(()) => inner.supervisor.settled().await,
            Err(error) if error.code() == ErrorCode::Conflict => return Ok(None),
            Err(error) => return Err(error),
        }
        let gone: Vec<_> =
            self.tools.iter().filter(|(_, tool)| tool.is_none()).map(|(id, _)| id.clone()).collect();
        let drops_accounts = self.drops_accounts();
        let tidied = async {
            for rename in &self.renames {
                self.toolbox.move_records(rename).await?;
            }
            if drops_accounts && inner.secrets.has_store() {
                inner.secrets.sweep_accounts(&inner.records).await?;
            }
            self.toolbox.delete_leftovers(&gone, &removed).await
        };
        if self.outcome.changed
            && let Err(error) = self.toolbox.prune_revisions(self.outcome.revision).await
        {
            self.outcome.warnings.push(Warning::new(format!("old revisions are still stored: {error}")));
        }
        match tidied.await {
            Ok(ended) => self.outcome.warnings.extend(ended),
            Err(error) => self
                .outcome
                .warnings
                .push(Warning::new(format!("records of what was removed are still stored: {error}"))),
        }
        Ok(Some(self.outcome))
    }

    fn drops_accounts(&self) -> bool {
        let had_others = |id, now: &Connection| {
            self.base
                .connections
                .get(id)
                .is_some_and(|it| it.accounts.is_some() && it.accounts != now.accounts)
        };
        self.others
            .iter()
            .any(|change| matches!(change, Change::PutConnection(id, now) if had_others(id, now)))
    }

    fn added_and_removed_loadouts(&self) -> (Vec<LoadoutName>, Vec<LoadoutName>) {
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        for change in &self.others {
            match change {
                Change::PutLoadout(name, _) if !self.base.loadouts.contains_key(name) => {
                    added.push(name.clone())
                }
                Change::RemoveLoadout(name) => removed.push(name.clone()),
                _ => {}
            }
        }
        (added, removed)
    }

    async fn write(&mut self, summary: String) -> Result<()> {
        let Toolbox(inner) = self.toolbox;
        let changes: Vec<_> = self.tool_changes().chain(self.others.iter().cloned()).collect();
        self.outcome.revision = self.base.revision;
        if changes.is_empty() {
            return Ok(());
        }
        if let Some(id) = &self.finishes_login {
            inner.secrets.waiting(id).await?;
        }
        for (reference, secret) in &self.new_secrets {
            inner.secrets.put(reference, secret).await?;
        }
        let retired = changes.iter().filter_map(|change| match change {
            Change::PutConnection(id, connection) => Some(inner.state.retired(id, Some(connection))),
            Change::RemoveTool(id) => Some(inner.state.retired(id, None)),
            _ => None,
        });
        let retired: Vec<_> = retired.filter(|it| self.base.tools.contains_key(&it.tool)).collect();
        self.outcome.revision =
            inner.state.commit(Commit::new(self.base.revision, &summary, changes)).await?;
        inner.launcher.retire(&retired).await;
        self.outcome.changed = true;
        inner
            .logger
            .info("the catalog changed", fields![revision = self.outcome.revision.0, summary = summary]);
        Ok(())
    }
}
