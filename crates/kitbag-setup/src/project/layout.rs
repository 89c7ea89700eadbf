//! Which of a project's tools and loadouts show beside the user's. The user's always win.

use std::{collections::BTreeSet, sync::Arc};

use kitbag_core::{LoadoutName, OwnerId, Result, Selector, Tool, ToolId};
use kitbag_ports::{Manifest, StateStore};

use super::timeline::{Heads, Timeline};

/// The two catalogs at one revision of the whole.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) heads: Heads,
    pub(super) user: Manifest,
    /// Only the tools and loadouts that are not displaced by the user's.
    pub(super) project: Manifest,
}

/// The ids and names that the user's catalog has held at any time in this process. Removing the user's tool revokes it,
/// and must not reveal a project tool with the same id.
#[derive(Default)]
pub(super) struct UserNames {
    tools: BTreeSet<ToolId>,
    loadouts: BTreeSet<LoadoutName>,
}

impl UserNames {
    pub(super) fn withhold(&mut self, user: &Manifest, project: &mut Manifest) {
        self.tools.extend(user.tools.keys().cloned());
        self.tools.extend(project.tools.keys().filter(|id| claims(user, id)).cloned());
        self.loadouts.extend(user.loadouts.keys().cloned());
        project.tools.retain(|id, _| !self.tools.contains(id));
        project.loadouts.retain(|name, _| !self.loadouts.contains(name));
    }
}

/// Whether the user's catalog claims `id`: it has such a tool, or a loadout that still names a removed one.
pub(super) fn claims(user: &Manifest, id: &ToolId) -> bool {
    user.tools.contains_key(id)
        || user.loadouts.values().any(|loadout| loadout.tool_ids.iter().any(|entry| names_tool(entry, id)))
}

pub(super) fn names_tool(entry: &Selector, id: &ToolId) -> bool {
    entry.as_str().split('.').next() == Some(id.as_str())
}

impl Layout {
    /// Leaves out each tool of the project that would be shown under a name of one of the user's actions.
    pub(super) async fn drop_clashes(&mut self, store: &dyn StateStore, project: &OwnerId) -> Result<()> {
        let has_unprefixed = |manifest: &Manifest| manifest.tools.values().any(|stamp| !stamp.prefixed);
        let (in_user, in_project) = (has_unprefixed(&self.user), has_unprefixed(&self.project));
        if self.project.tools.is_empty() || !(in_user || in_project) {
            return Ok(());
        }
        let users = load(store, &OwnerId::local(), &self.user, in_project).await?;
        let taken: BTreeSet<_> =
            users.iter().flat_map(|tool| tool.actions()).map(|action| action.exposed_name()).collect();
        for tool in load(store, project, &self.project, in_user).await? {
            if tool.actions().any(|action| taken.contains(action.exposed_name())) {
                self.project.tools.remove(tool.id());
            }
        }
        Ok(())
    }

    /// Both catalogs as one manifest, with revisions renumbered on the combined timeline.
    pub(super) fn merged(&self, timeline: &Timeline) -> Manifest {
        let mut merged = Manifest::default();
        merged.revision = self.heads.sum();
        let mut add = |layer: &Manifest, side: fn(&Heads) -> _| {
            for (id, stamp) in &layer.tools {
                let mut stamp = *stamp;
                stamp.since = timeline.first_with(stamp.since, side);
                merged.tools.insert(id.clone(), stamp);
            }
            for (id, connection) in &layer.connections {
                let mut connection = connection.clone();
                connection.added = timeline.first_with(connection.added, side);
                merged.connections.insert(id.clone(), connection);
            }
            merged.loadouts.extend(layer.loadouts.clone());
        };
        add(&self.user, |heads| heads.user);
        add(&self.project, |heads| heads.project);
        merged
    }
}

/// Loads the manifest's unprefixed tools, or with `all` every tool.
async fn load(store: &dyn StateStore, owner: &OwnerId, of: &Manifest, all: bool) -> Result<Vec<Arc<Tool>>> {
    let mut tools = Vec::new();
    for (id, _) in of.tools.iter().filter(|(_, stamp)| all || !stamp.prefixed) {
        tools.extend(store.tool(owner, id, of.revision).await?);
    }
    Ok(tools)
}
