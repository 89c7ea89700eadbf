//! What an edit would do, found out before anything is started, contacted or stored.

use std::{collections::BTreeMap, fmt, sync::Arc};

use kitbag_core::{
    Error, ErrorCode, Loadout, LoadoutEdit, LoadoutName, Remedy, Rename, Result, Revision, Tool,
    ToolDefinition, ToolEdit, ToolId, ToolboxFile,
};
use kitbag_ports::{Credentials, Manifest};

use super::{
    Outcome,
    apply::{Mode, at_tool},
    draft::Draft,
    losses::{Loss, PlannedChanges},
    plan::{Connecting, Request},
    rename::{Renamed, renames_towards},
};
use crate::{Toolbox, state};

/// An edit of definitions or loadouts, which can take away a protection that it does not mention.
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
    /// Changes some keys of a tool. Its source is contacted only if it is reached in a new way.
    Set(Box<ToolEdit>),
    /// Gives a tool another id, with its secrets, its state and its entries in loadouts.
    Rename(Rename),
    /// Changes some entries of a loadout.
    EditLoadout(Box<LoadoutEdit>),
}

impl Edit {
    /// Whether the edit explicitly asks for `loss`, so that nobody has to agree to it again.
    fn names(&self, loss: &Loss) -> bool {
        match (self, loss) {
            (Self::Set(edit), Loss::Protection(Item::Tool(_), protection)) => edit.names(protection),
            (Self::EditLoadout(edit), Loss::Protection(Item::Loadout(_), protection)) => {
                edit.names(protection)
            }
            _ => false,
        }
    }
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

/// What an [`Edit`] would do to the catalog as it is now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The tools and loadouts that would not stay as they are.
    pub changes: Vec<(Item, ItemChange)>,
    /// The protections and tokens that the edit would take away without explicitly asking to.
    pub losses: Vec<Loss>,
    pub(crate) edit: Edit,
    base: Revision,
    wanted: Arc<PlannedChanges>,
    accepts_more: bool,
}

impl Preview {
    /// Also agrees to losses that show only once a source is contacted, such as an action under `confirm` that has been
    /// renamed. Without this, the edit fails and lists them.
    #[must_use]
    pub fn accepting_further_losses(self) -> Self {
        Self { accepts_more: true, ..self }
    }

    /// The definitions that it would store.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = &ToolDefinition> {
        self.wanted.tools.values().flatten().map(|tool| &**tool.definition())
    }

    /// The loadouts that it would store, or with `None` delete.
    pub(crate) fn loadouts(&self) -> &BTreeMap<LoadoutName, Option<Arc<Loadout>>> {
        &self.wanted.loadouts
    }

    /// This preview with another `edit`, which has to store the same definitions.
    pub(crate) fn with_edit(&self, edit: Edit) -> Self {
        Self { edit, ..self.clone() }
    }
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
        let changes = tools.chain(loadouts).collect();
        let losses = self.losses(&edit, &wanted, &base).await?;
        Ok(Preview { changes, losses, edit, base: base.revision, wanted: wanted.into(), accepts_more: false })
    }

    /// Fails as the edit would, as far as that can be known without its sources.
    pub async fn check_edit(&self, preview: &Preview) -> Result<()> {
        let mut draft = self.draft().await?;
        let file = match &preview.edit {
            Edit::Add(definition) => return self.check_definition(definition),
            Edit::SetLoadout(_, loadout) => return draft.check_loadout(loadout).await,
            Edit::EditLoadout(edit) => return draft.edit_loadout(edit).await,
            // The preview has checked these.
            Edit::Rollback(_) | Edit::Set(_) | Edit::Rename(_) => return Ok(()),
            Edit::Apply(file) => file,
        };
        self.check_definitions(file).await?;
        for (index, definition) in file.tools.iter().enumerate() {
            let plan = self
                .plan_without_source(
                    &draft.base,
                    &Request::new(definition.clone(), Default::default(), Connecting::IfPossible),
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

    /// Makes the edit, unless it would now take away more than `preview` lists. `given` has the secrets of a tool that
    /// is added.
    pub async fn commit(&self, preview: &Preview, given: Credentials) -> Result<Outcome> {
        let agreed = Some(preview);
        match preview.edit.clone() {
            Edit::Add(definition) => {
                self.put(Request::new(*definition, given.secrets, Connecting::Required), agreed).await
            }
            Edit::Apply(file) => self.apply_file(file, Mode::Merge, agreed).await,
            Edit::SetLoadout(name, loadout) => self.set_loadout_if(&name, *loadout, None, agreed).await,
            Edit::Rollback(to) => self.rollback_as(to, agreed).await,
            Edit::Set(edit) => self.set_keys(&edit, agreed).await,
            Edit::Rename(rename) => self.rename(&rename, agreed).await,
            Edit::EditLoadout(edit) => self.edit_loadout(&edit, agreed).await,
        }
    }

    /// A draft on the newest revision. It fails if the catalog has changed so that the edit would take away more than
    /// was `agreed`.
    pub(super) async fn draft_as<'a>(&'a self, agreed: Option<&'a Preview>) -> Result<Draft<'a>> {
        let mut draft = self.draft().await?;
        draft.agreed = agreed;
        if let Some(agreed) = agreed.filter(|agreed| agreed.base != draft.base.revision) {
            let losses = self
                .losses(&agreed.edit, &self.wanted(&agreed.edit, &draft.base).await?, &draft.base)
                .await?;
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

    async fn wanted(&self, edit: &Edit, base: &Manifest) -> Result<PlannedChanges> {
        let (state, mut wanted) = (&self.0.state, PlannedChanges::default());
        let edited;
        let mut definitions = Vec::new();
        match edit {
            Edit::Set(edit) => {
                edited = self.edited_definition(edit, base).await?;
                let before = state.known_tool(base, &edit.id).await?;
                if before.definition().source.offers_the_same_as(&edited.source) {
                    // The capture stays, so a definition that names an action which the capture lacks can be refused now.
                    Tool::new(edited.clone(), before.capture().cloned())?;
                }
                if edit.keep_secrets || before.awaits_capture() {
                    // The edit may connect the tool even if its definition stays as it is.
                    wanted.tools.insert(edit.id.clone(), Some(before));
                }
                definitions.push(&edited);
            }
            Edit::Rename(rename) => {
                let Renamed { tool, loadouts, .. } = self.renamed(rename, base).await?;
                wanted.tools.extend([(rename.from.clone(), None), (rename.to.clone(), Some(tool))]);
                wanted.loadouts.extend(loadouts.into_iter().map(|(name, it)| (name, Some(it))));
            }
            Edit::EditLoadout(edit) => {
                let (loadout, _) = edit.apply_to(state::loadout(base, &edit.name)?)?;
                wanted.loadouts.insert(edit.name.clone(), Some(loadout.into()));
            }
            Edit::Add(definition) => definitions.push(&**definition),
            Edit::Apply(file) => {
                definitions.extend(&file.tools);
                wanted
                    .loadouts
                    .extend(file.loadouts.iter().map(|(name, it)| (name.clone(), Some(it.clone().into()))));
            }
            Edit::SetLoadout(name, loadout) => {
                wanted.loadouts.insert(name.clone(), Some(loadout.clone().into()));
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
                wanted.renames = renames_towards(base, &target);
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

    async fn losses(&self, edit: &Edit, wanted: &PlannedChanges, base: &Manifest) -> Result<Vec<Loss>> {
        if let Edit::Rename(_) = edit {
            // A rename carries every protection over, or it fails.
            return Ok(Vec::new());
        }
        let mut losses = self.losses_by(wanted, base).await?;
        losses.retain(|loss| !edit.names(loss));
        Ok(losses)
    }

    /// Refuses the changes that an edit is about to commit, if their new captures take away more than was `agreed`.
    pub(super) async fn check_captures(
        &self,
        agreed: &Preview,
        stored: &PlannedChanges,
        base: &Manifest,
    ) -> Result<()> {
        if agreed.accepts_more {
            return Ok(());
        }
        let mut losses = self.losses(&agreed.edit, stored, base).await?;
        losses.retain(|loss| !agreed.losses.contains(loss));
        if losses.is_empty() {
            return Ok(());
        }
        let losses: Vec<_> = losses.iter().map(Loss::to_string).collect();
        let message =
            format!("nothing was changed, since with what the source offers now, {}", losses.join("; "));
        Err(Error::new(ErrorCode::NotApproved, message).with_remedy(Remedy::AgreeToLosses))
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
        f.pad(match self {
            Self::Added => "added",
            Self::Changed => "changed",
            Self::Removed => "removed",
        })
    }
}
