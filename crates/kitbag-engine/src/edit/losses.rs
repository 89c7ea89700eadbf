//! The protections and tokens that a change of tools and loadouts takes away.

use std::{collections::BTreeMap, fmt, sync::Arc};

use kitbag_core::{Action, Change, Loadout, LoadoutName, Protection, Rename, Result, Selector, Tool, ToolId};
use kitbag_ports::Manifest;

use super::Item;
use crate::Toolbox;

/// Something that an edit would take away, and that a person has to agree to. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// A protection of a tool or a loadout.
    Protection(Item, Protection),
    /// An access token, which would end with this loadout.
    Token(String, LoadoutName),
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Protection(item, protection) => write!(f, "{item} would lose {protection}"),
            Self::Token(token, loadout) => {
                write!(f, "token `{token}` would end with its loadout `{loadout}`")
            }
        }
    }
}

/// The tools and loadouts that an edit would store, or with `None` remove. Those that it leaves alone are absent.
#[derive(Debug, Default)]
pub(super) struct PlannedChanges {
    /// In a preview, a tool that would be captured anew has its old capture, which is the best guess at the new one.
    pub(super) tools: BTreeMap<ToolId, Option<Arc<Tool>>>,
    pub(super) loadouts: BTreeMap<LoadoutName, Option<Arc<Loadout>>>,
    /// The tools that a rollback gives an earlier id. Each is compared with itself under that id.
    pub(super) renames: Vec<Rename>,
}

impl Toolbox {
    /// The protections and tokens of `base` that the `wanted` changes take away.
    pub(super) async fn losses_by(&self, wanted: &PlannedChanges, base: &Manifest) -> Result<Vec<Loss>> {
        let (state, mut losses) = (&self.0.state, Vec::new());
        let mut renamed = BTreeMap::new();
        for rename in &wanted.renames {
            let tool = state.known_tool(base, &rename.from).await?;
            renamed.insert(&rename.to, (rename, Arc::new(rename.tool(&tool)?), tool));
        }
        for (id, after) in &wanted.tools {
            let before = state.tool(base, id).await?.or_else(|| Some(renamed.get(id)?.1.clone()));
            if let Some((before, after)) = before.zip(after.as_ref()) {
                let lost = before.definition().lost_in(after.definition());
                losses.extend(lost.into_iter().map(|it| Loss::Protection(Item::Tool(id.clone()), it)));
            }
        }
        let mut removed = Vec::new();
        for (name, old) in &base.loadouts {
            let edited = wanted.loadouts.get(name);
            let Some(new) = edited.map_or(Some(old), Option::as_ref) else {
                removed.push(name.clone());
                continue;
            };
            let is_affected =
                |id: &ToolId| (edited.is_some() || wanted.tools.contains_key(id)) && new.may_grant_in(id);
            let before = state.catalog(base, is_affected).await?.0;
            let before = before.commit(renamed.values().map(|(_, tool, _)| Change::PutTool(tool.clone())));
            let old = renamed.values().fold(old.clone(), |old, (rename, after, before)| {
                rename.loadout(&old, before, after).map_or(old, |(carried, _)| carried.into())
            });
            let pairs = before.tools().filter_map(|tool| {
                let after = wanted.tools.get(tool.id()).map_or(Some(tool), Option::as_ref)?;
                Some(successors(&old, tool, after))
            });
            let lost = old.lost_in(new, pairs.flatten());
            losses.extend(lost.into_iter().map(|it| Loss::Protection(Item::Loadout(name.clone()), it)));
        }
        losses.extend(self.tokens_of(&removed).await?.into_iter().map(|(token, of)| Loss::Token(token, of)));
        Ok(losses)
    }
}

/// Pairs each action of `before` with what it becomes in `after`. If an action that `loadout` names is gone, it may
/// have been renamed, so it is paired with every new action.
fn successors<'a>(loadout: &Loadout, before: &'a Tool, after: &'a Tool) -> Vec<(&'a Action, &'a Action)> {
    let entries = || loadout.exposure.keys().chain(&loadout.confirm).chain(loadout.pin.keys());
    let is_named =
        |action: &Action| entries().any(|it| !matches!(it, Selector::Tool(_)) && it.matches(action.id()));
    let added: Vec<_> =
        after.actions().filter(|action| before.action(action.id().name()).is_none()).collect();
    let mut pairs = Vec::new();
    for old in before.actions() {
        match after.action(old.id().name()) {
            Some(same) => pairs.push((old, same)),
            None if is_named(old) => pairs.extend(added.iter().map(|new| (old, *new))),
            None => {}
        }
    }
    pairs
}
