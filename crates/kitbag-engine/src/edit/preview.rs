//! What an edit would do, found out before anything is started, contacted or stored.

use std::{collections::BTreeMap, fmt, sync::Arc};

use kitbag_core::{
    Catalog, Change, Error, ErrorCode, Loadout, LoadoutName, Protection, Result, Revision, Tool,
    ToolDefinition, ToolId, ToolboxFile,
};
use kitbag_ports::{Credentials, Manifest};

use super::{
    Outcome,
    apply::{Mode, at_tool},
    draft::Draft,
    plan::{Request, Wish},
};
use crate::Toolbox;

/// An edit that replaces definitions, and so can take away a protection that it does not mention.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Edit {
    /// As [`Toolbox::add`].
    Add(Box<ToolDefinition>),
    /// As [`Toolbox::apply`].
    Apply(ToolboxFile),
    /// As [`Toolbox::set_loadout`].
    SetLoadout(LoadoutName, Box<Loadout>),
    /// As [`Toolbox::rollback`].
    Rollback(Revision),
}

/// A tool or a loadout.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants say it")]
pub enum Item {
    Tool(ToolId),
    Loadout(LoadoutName),
}

/// What becomes of an [`Item`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the variants say it")]
pub enum ItemChange {
    Added,
    Changed,
    Removed,
}

/// Something that an edit would take away, and that a person has to agree to. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// A protection of a tool or a loadout.
    Protection(Item, Protection),
    /// An access token, which would end with this loadout.
    Token(String, LoadoutName),
}

/// What an [`Edit`] would do to the catalog as it is now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The tools and loadouts that would not stay as they are.
    pub changes: Vec<(Item, ItemChange)>,
    /// What it would take away.
    pub losses: Vec<Loss>,
    pub(crate) edit: Edit,
    base: Revision,
    wanted: Arc<Wanted>,
}

impl Preview {
    /// The definitions that it would store.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = &ToolDefinition> {
        self.wanted.tools.values().flatten().map(|tool| &**tool.definition())
    }

    /// The loadouts that it would store, or with `None` delete.
    pub(crate) fn loadouts(&self) -> &BTreeMap<LoadoutName, Option<Arc<Loadout>>> {
        &self.wanted.loadouts
    }

    /// The preview of another edit, which stores the same definitions.
    pub(crate) fn with_edit(&self, edit: Edit) -> Self {
        Self { edit, ..self.clone() }
    }
}

/// The tools and loadouts that an edit would put, or with `None` take out. Those that it leaves alone are absent.
#[derive(Debug, Default)]
struct Wanted {
    /// A tool that would be captured anew has its old capture here, which is the best guess at the new one.
    tools: BTreeMap<ToolId, Option<Arc<Tool>>>,
    loadouts: BTreeMap<LoadoutName, Option<Arc<Loadout>>>,
}

impl Toolbox {
    /// Works out what `edit` would do. It starts no tool, contacts no source and changes nothing.
    pub async fn preview(&self, edit: Edit) -> Result<Preview> {
        let base = self.manifest().await?;
        let wanted = self.wanted(&edit, &base).await?;
        let change = |was_there: bool, is_put: bool| match (was_there, is_put) {
            (false, _) => ItemChange::Added,
            (true, true) => ItemChange::Changed,
            (true, false) => ItemChange::Removed,
        };
        let tools = wanted.tools.iter();
        let tools =
            tools.map(|(id, it)| (Item::Tool(id.clone()), change(base.tools.contains_key(id), it.is_some())));
        let loadouts = wanted.loadouts.iter().map(|(name, it)| {
            (Item::Loadout(name.clone()), change(base.loadouts.contains_key(name), it.is_some()))
        });
        let (changes, losses) = (tools.chain(loadouts).collect(), self.losses(&wanted, &base).await?);
        Ok(Preview { changes, losses, edit, base: base.revision, wanted: wanted.into() })
    }

    /// Fails as the edit would, as far as that can be known without its sources.
    pub async fn check_edit(&self, preview: &Preview) -> Result<()> {
        let mut draft = self.draft().await?;
        let file = match &preview.edit {
            Edit::Add(definition) => return self.check_definition(definition),
            Edit::SetLoadout(_, loadout) => return draft.check_loadout(loadout).await,
            Edit::Rollback(_) => return Ok(()),
            Edit::Apply(file) => file,
        };
        self.check_definitions(file).await?;
        for (index, definition) in file.tools.iter().enumerate() {
            let plan = self
                .plan_without_source(
                    &draft.base,
                    &Request::new(definition.clone(), Default::default(), Wish::Keep),
                )
                .await;
            plan.map_err(at_tool(index))?.add_to(&mut draft).await?;
        }
        for (name, loadout) in &file.loadouts {
            draft
                .check_loadout(loadout)
                .await
                .map_err(|error| error.under(name.as_str()).under("loadouts"))?;
        }
        Ok(())
    }

    /// Makes the edit, unless it would by now take away more than `preview` says. `given` has the secrets of a tool
    /// that is added.
    pub async fn commit(&self, preview: &Preview, given: Credentials) -> Result<Outcome> {
        let agreed = Some(preview);
        match preview.edit.clone() {
            Edit::Add(definition) => {
                self.put(Request::new(*definition, given.secrets, Wish::Connect), agreed).await
            }
            Edit::Apply(file) => self.apply_file(file, Mode::Merge, agreed).await,
            Edit::SetLoadout(name, loadout) => self.set_loadout_if(&name, *loadout, |_| true, agreed).await,
            Edit::Rollback(to) => self.rollback_as(to, agreed).await,
        }
    }

    /// A draft on the newest revision, if the edit takes no more from that than was `agreed`.
    pub(super) async fn draft_as(&self, agreed: Option<&Preview>) -> Result<Draft<'_>> {
        let draft = self.draft().await?;
        if let Some(agreed) = agreed.filter(|agreed| agreed.base != draft.base.revision) {
            let losses = self.losses(&self.wanted(&agreed.edit, &draft.base).await?, &draft.base).await?;
            if let Some(loss) = losses.iter().find(|loss| !agreed.losses.contains(loss)) {
                return Err(Error::new(
                    ErrorCode::Conflict,
                    format!("the catalog was edited meanwhile, and now {loss}"),
                )
                .with_hint("look at the edit again, and repeat it"));
            }
        }
        Ok(draft)
    }

    async fn wanted(&self, edit: &Edit, base: &Manifest) -> Result<Wanted> {
        let (state, mut wanted) = (&self.0.state, Wanted::default());
        let mut definitions = Vec::new();
        match edit {
            Edit::Add(definition) => definitions.push(&**definition),
            Edit::Apply(file) => {
                definitions.extend(&file.tools);
                wanted
                    .loadouts
                    .extend(file.loadouts.iter().map(|(name, it)| (name.clone(), Some(it.clone().into()))));
            }
            Edit::SetLoadout(name, loadout) => {
                drop(wanted.loadouts.insert(name.clone(), Some(loadout.clone().into())))
            }
            Edit::Rollback(to) => {
                let target = self.manifest_at(Some(*to)).await?;
                for id in base.tools.keys().chain(target.tools.keys()) {
                    if base.tools.get(id) != target.tools.get(id) {
                        let tool = state.tool(&target, id).await?;
                        if tool != state.tool(base, id).await? {
                            wanted.tools.insert(id.clone(), tool);
                        }
                    }
                }
                let names = base.loadouts.keys().chain(target.loadouts.keys());
                wanted.loadouts.extend(names.map(|name| (name.clone(), target.loadouts.get(name).cloned())));
            }
        }
        for definition in definitions {
            let before = state.tool(base, &definition.id).await?;
            if before.as_ref().is_none_or(|before| **before.definition() != *definition) {
                let capture = before.and_then(|before| before.capture().cloned());
                let tool =
                    Tool::new(definition.clone(), capture).or_else(|_| Tool::new(definition.clone(), None));
                // A definition that is wrong takes nothing away: the edit fails, and says where the fault is.
                wanted.tools.extend(tool.map(|tool| (definition.id.clone(), Some(tool.into()))));
            }
        }
        wanted.loadouts.retain(|name, loadout| base.loadouts.get(name) != loadout.as_ref());
        Ok(wanted)
    }

    async fn losses(&self, wanted: &Wanted, base: &Manifest) -> Result<Vec<Loss>> {
        let (state, mut losses) = (&self.0.state, Vec::new());
        for (id, after) in &wanted.tools {
            if let Some((before, after)) = state.tool(base, id).await?.zip(after.as_ref()) {
                let lost = before.definition().source.lost_in(&after.definition().source);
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
            let after: Catalog = before.commit(wanted.tools.iter().map(|(id, tool)| {
                tool.clone().map_or_else(|| Change::RemoveTool(id.clone()), Change::PutTool)
            }));
            let actions = before.tools().flat_map(|tool| tool.actions());
            let actions =
                actions.filter_map(|it| Some((it, after.tool(it.id().tool())?.action(it.id().name())?)));
            let lost = old.lost_in(new, actions);
            losses.extend(lost.into_iter().map(|it| Loss::Protection(Item::Loadout(name.clone()), it)));
        }
        losses.extend(self.tokens_of(&removed).await?.into_iter().map(|(token, of)| Loss::Token(token, of)));
        Ok(losses)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(id) => write!(f, "tool `{id}`"),
            Self::Loadout(name) => write!(f, "loadout `{name}`"),
        }
    }
}

impl fmt::Display for ItemChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["added", "changed", "removed"][*self as usize])
    }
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
