//! The catalog: all tools and loadouts at one revision, and the changes that lead to the next.

use std::{collections::BTreeMap, fmt, sync::Arc};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{
    Connection, ConnectionStatus, Error, ErrorCode, Loadout, LoadoutName, Remedy, Result, Selector, Subject,
    Tool, ToolDefinition, ToolId, View, policy::effect_named,
};

/// The number of a revision. The empty catalog is 0, and each change adds 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Revision(pub u64);

impl Revision {
    /// The revision after this one.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One edit of a catalog.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "an edit has few, and boxing would change a public variant")]
pub enum Change {
    /// Adds or replaces a tool.
    PutTool(Arc<Tool>),
    /// Removes a tool. Its connection stays, so that a rollback knows whether the tool was switched off.
    RemoveTool(ToolId),
    /// Sets a tool's connection.
    PutConnection(ToolId, Connection),
    /// Adds or replaces a loadout.
    PutLoadout(LoadoutName, Arc<Loadout>),
    /// Removes a loadout.
    RemoveLoadout(LoadoutName),
}

/// The content of a toolbox file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolboxFile {
    /// The tools.
    #[serde(default)]
    pub tools: Vec<ToolDefinition>,
    /// The loadouts.
    #[serde(default)]
    pub loadouts: IndexMap<LoadoutName, Loadout>,
}

impl ToolboxFile {
    /// Adds a tool.
    #[must_use]
    pub fn with_tool(mut self, tool: ToolDefinition) -> Self {
        self.tools.push(tool);
        self
    }

    /// Adds a loadout.
    #[must_use]
    pub fn with_loadout(mut self, name: LoadoutName, loadout: Loadout) -> Self {
        self.loadouts.insert(name, loadout);
        self
    }
}

/// Tools, their connections and loadouts at one revision. It never changes: a commit gives a new one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Catalog {
    revision: Revision,
    tools: BTreeMap<ToolId, Arc<Tool>>,
    connections: BTreeMap<ToolId, Connection>,
    loadouts: BTreeMap<LoadoutName, Arc<Loadout>>,
}

impl Catalog {
    /// The catalog that `changes` make of an empty one, numbered `revision`.
    pub fn at(revision: Revision, changes: impl IntoIterator<Item = Change>) -> Self {
        Self { revision, ..Self::default().commit(changes) }
    }

    /// The next revision. Tools and loadouts that do not change are shared with this one.
    #[must_use]
    pub fn commit(&self, changes: impl IntoIterator<Item = Change>) -> Self {
        let mut next = Self { revision: self.revision.next(), ..self.clone() };
        for change in changes {
            match change {
                Change::PutTool(tool) => drop(next.tools.insert(tool.id().clone(), tool)),
                Change::RemoveTool(id) => drop(next.tools.remove(&id)),
                Change::PutConnection(id, connection) => drop(next.connections.insert(id, connection)),
                Change::PutLoadout(name, loadout) => drop(next.loadouts.insert(name, loadout)),
                Change::RemoveLoadout(name) => drop(next.loadouts.remove(&name)),
            }
        }
        next
    }

    /// The catalog's revision.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The tools, by id.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &Arc<Tool>> {
        self.tools.values()
    }

    /// The tool with this id.
    pub fn tool(&self, id: &ToolId) -> Option<&Arc<Tool>> {
        self.tools.get(id)
    }

    /// The connections, by tool.
    pub fn connections(&self) -> &BTreeMap<ToolId, Connection> {
        &self.connections
    }

    /// Whether a tool may run. A tool that has no connection record counts as connected.
    pub fn status(&self, id: &ToolId) -> ConnectionStatus {
        self.connections.get(id).map(|connection| connection.status).unwrap_or_default()
    }

    /// The loadouts, by name.
    pub fn loadouts(&self) -> &BTreeMap<LoadoutName, Arc<Loadout>> {
        &self.loadouts
    }

    /// Whether `selector` matches something in the catalog, or could once a tool's actions have been discovered.
    pub(crate) fn knows(&self, selector: &Selector) -> bool {
        match selector {
            Selector::Tool(id) => self.tools.contains_key(id),
            Selector::Action(id) => self
                .tool(id.tool())
                .is_some_and(|tool| tool.awaits_capture() || tool.action(id.name()).is_some()),
            Selector::Pattern(_) => {
                self.tools().filter(|tool| selector.may_match_in(tool.id())).any(|tool| {
                    tool.awaits_capture() || tool.actions().any(|action| selector.matches(action.id()))
                })
            }
        }
    }

    /// The entries of `loadout` that match nothing here, each once.
    pub fn dead_entries<'a>(&self, loadout: &'a Loadout) -> Vec<&'a Selector> {
        let all: indexmap::IndexSet<_> = loadout
            .tool_ids
            .iter()
            .chain(loadout.exposure.keys())
            .chain(loadout.pin.keys())
            .chain(loadout.confirmed_selectors())
            .collect();
        all.into_iter().filter(|entry| !self.knows(entry)).collect()
    }

    /// Refuses a loadout with an entry that matches nothing: a misspelt `hidden` entry would hide nothing.
    ///
    /// The error's place is relative to the loadout.
    pub fn check_loadout(&self, loadout: &Loadout) -> Result<()> {
        let unknown = |selector: &Selector| {
            let tools = self.tools().map(|tool| tool.id().as_str());
            let actions = self.tools().flat_map(|tool| tool.actions()).map(|action| action.id().as_str());
            Error::new(ErrorCode::InvalidDefinition, format!("`{selector}` matches nothing in the catalog"))
                .about(Subject::Selector(selector.clone()))
                .with_remedy(Remedy::ListActions)
                .or_did_you_mean(selector.as_str(), tools.chain(actions))
        };
        if let Some((index, selector)) =
            loadout.tool_ids.iter().enumerate().find(|(_, entry)| !self.knows(entry))
        {
            return Err(unknown(selector).under(index).under("toolIds"));
        }
        if let Some(entry) = loadout.exposure.keys().find(|entry| !self.knows(entry)) {
            return Err(unknown(entry).under(entry.as_str()).under("exposure"));
        }
        if let Some(entry) = loadout.pin.keys().find(|entry| !self.knows(entry)) {
            return Err(unknown(entry).under(entry.as_str()).under("pin"));
        }
        if let Some(index) =
            loadout.confirm.iter().position(|entry| effect_named(entry).is_none() && !self.knows(entry))
        {
            return Err(unknown(&loadout.confirm[index]).under(index).under("confirm"));
        }
        for (entry, pins) in &loadout.pin {
            for name in pins.keys() {
                self.check_pin(entry, name).map_err(|error| error.under(entry.as_str()).under("pin"))?;
            }
        }
        if loadout.result_budget.is_some_and(|budget| budget < Loadout::MIN_RESULT_BUDGET) {
            let hint = format!("allow at least {} bytes", Loadout::MIN_RESULT_BUDGET);
            return Err(Error::definition("the budget is too small for a preview and its handle", hint)
                .under("resultBudget"));
        }
        if loadout.has_listing_budget() {
            View::resolve(self, loadout.clone()).check_listing_budget()
        } else {
            Ok(())
        }
    }

    /// Checks `loadout`, which is an edited copy of `before`. Old entries that no longer match anything are ignored,
    /// since otherwise a removed tool would block every edit of the loadout.
    #[doc(hidden)]
    pub fn check_edited_loadout(&self, before: &Loadout, loadout: &Loadout) -> Result<()> {
        let mut loadout = loadout.clone();
        loadout.tool_ids.retain(|entry| !before.tool_ids.contains(entry) || self.knows(entry));
        loadout.exposure.retain(|entry, _| !before.exposure.contains_key(entry) || self.knows(entry));
        loadout.confirm.retain(|entry| !before.confirm.contains(entry));
        loadout.pin.retain(|entry, pins| {
            let is_old = |name: &String| before.pin.get(entry).is_some_and(|old| old.contains_key(name));
            pins.retain(|name, _| !is_old(name) || self.check_pin(entry, name).is_ok());
            !pins.is_empty()
        });
        self.check_loadout(&loadout)
    }

    /// Refuses a pin of an argument that no matching action has, since a misspelt pin would leave the real argument free.
    fn check_pin(&self, entry: &Selector, name: &str) -> Result<()> {
        let tools: Vec<_> = self.tools().filter(|tool| entry.may_match_in(tool.id())).collect();
        let actions =
            tools.iter().flat_map(|tool| tool.actions()).filter(|action| entry.matches(action.id()));
        let known: Vec<_> =
            actions.flat_map(|action| action.parameters()).map(|parameter| parameter.name).collect();
        if tools.iter().any(|tool| tool.awaits_capture()) || known.iter().any(|known| known == name) {
            return Ok(());
        }
        Err(Error::new(ErrorCode::InvalidDefinition, format!("`{entry}` has no argument `{name}`"))
            .with_remedy(Remedy::ShowArguments)
            .or_did_you_mean(name, known.iter().map(String::as_str))
            .under(name))
    }

    /// The definitions and loadouts, as a file that can be applied elsewhere.
    ///
    /// Entries of a loadout that no longer match anything are left out, since applying would refuse them. A pin of
    /// an argument that its action has lost stays, because it still guards against that name: applying then names it.
    pub fn export(&self) -> ToolboxFile {
        let current = |loadout: &Loadout| {
            let mut loadout = loadout.clone();
            loadout.tool_ids.retain(|selector| self.knows(selector));
            loadout.exposure.retain(|selector, _| self.knows(selector));
            loadout.confirm.retain(|entry| effect_named(entry).is_some() || self.knows(entry));
            loadout.pin.retain(|selector, _| self.knows(selector));
            loadout
        };
        ToolboxFile {
            tools: self.tools().map(|tool| ToolDefinition::clone(tool.definition())).collect(),
            loadouts: self.loadouts.iter().map(|(name, loadout)| (name.clone(), current(loadout))).collect(),
        }
    }
}
