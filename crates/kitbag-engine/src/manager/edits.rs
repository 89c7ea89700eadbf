//! The changes that replace definitions, and so can take away a protection that they do not mention.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, Loadout, LoadoutName, ObjectWriter, Remedy, Result, ToolboxFile};
use kitbag_ports::Credentials;

use super::{Manager, Operation};
use crate::{Edit, Loss, Outcome, Preview, manage_policy::is_within};

/// What to do if a change would take a protection away. An agent's choice is ignored: its user is shown the losses, and
/// decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnLoss {
    /// Nothing is changed, and the error names each loss.
    Refuse,
    /// The change is made.
    Proceed,
}

impl Manager {
    /// Works out what `edit` would do. It starts no tool, contacts no source and changes nothing.
    pub async fn preview(&self, edit: Edit) -> Result<Preview> {
        self.report("preview", self.checked_preview(edit)).await
    }

    /// Makes an edit whose preview a person has agreed to, unless it would now take away more. `given` has the secrets
    /// of a tool that is added.
    pub async fn commit(&self, preview: &Preview, given: Credentials) -> Result<Outcome> {
        let operation = self.operation(&name_of(&preview.edit));
        let committing = async {
            // The preview may have been made under another policy.
            self.check_rule(preview)?;
            self.make(&operation, preview, given, OnLoss::Proceed).await
        };
        self.run(&operation, committing).await
    }

    /// Makes an edit in one step, for a caller that cannot be asked anything further. So a tool that needs secrets
    /// and is given none is stored as disconnected.
    pub async fn edit(&self, edit: Edit, given: Credentials, on_loss: OnLoss) -> Result<Outcome> {
        let operation = self.operation(&name_of(&edit));
        let editing = async {
            let mut preview = self.checked_preview(edit).await?;
            if self.is_trusted() && on_loss == OnLoss::Proceed {
                preview = preview.accepting_further_losses();
            }
            match &preview.edit {
                Edit::Add(tool)
                    if given.secrets.is_empty() && tool.own_slots().iter().any(|slot| !slot.optional) =>
                {
                    self.allow(&operation, &preview, on_loss).await?;
                    let storing = Edit::Apply(ToolboxFile::default().with_tool((**tool).clone()));
                    self.toolbox.commit(&preview.with_edit(storing), given).await
                }
                _ => self.make(&operation, &preview, given, on_loss).await,
            }
        };
        self.run(&operation, editing).await
    }

    /// Replaces a loadout, but only if the stored one equals `expected`. A caller who knows the old loadout knows what
    /// the new one takes away, so losses are not refused.
    pub async fn swap_loadout(
        &self,
        name: &LoadoutName,
        expected: Loadout,
        loadout: Loadout,
    ) -> Result<Outcome> {
        let edit = Edit::SetLoadout(name.clone(), loadout.clone().into());
        let operation = self.operation(&name_of(&edit));
        let swapping = async {
            let preview = self.checked_preview(edit).await?;
            self.replace_loadout(&operation, &preview, name, Some(expected.into()), &loadout).await
        };
        self.run(&operation, swapping).await
    }

    async fn checked_preview(&self, mut edit: Edit) -> Result<Preview> {
        let policy = self.policy()?;
        match &mut edit {
            Edit::Add(definition) => policy.restrict(definition),
            Edit::Apply(file) => file.tools.iter_mut().for_each(|definition| policy.restrict(definition)),
            _ => {}
        }
        let preview = self.toolbox.preview(edit).await?;
        self.check_rule(&preview)?;
        Ok(preview)
    }

    fn check_rule(&self, preview: &Preview) -> Result<()> {
        let policy = self.policy()?;
        // A definition that is stated again unchanged is no part of the preview, but its source is used all the same.
        let stated = match &preview.edit {
            Edit::Add(definition) => std::slice::from_ref(&**definition),
            Edit::Apply(file) => &file.tools,
            _ => &[],
        };
        stated.iter().chain(preview.definitions()).try_for_each(|definition| policy.check_stored(definition))
    }

    async fn make(
        &self,
        operation: &Operation<'_>,
        preview: &Preview,
        given: Credentials,
        on_loss: OnLoss,
    ) -> Result<Outcome> {
        if let (Edit::SetLoadout(name, loadout), false) = (&preview.edit, self.is_trusted()) {
            let before = self.toolbox.loadouts().await?.remove(name);
            return self.replace_loadout(operation, preview, name, before, loadout).await;
        }
        self.allow(operation, preview, on_loss).await?;
        self.toolbox.commit(preview, given).await
    }

    /// Replaces a loadout if it is still `before`. An agent needs no approval for a loadout that only narrows `before`.
    async fn replace_loadout(
        &self,
        operation: &Operation<'_>,
        preview: &Preview,
        name: &LoadoutName,
        before: Option<Arc<Loadout>>,
        loadout: &Loadout,
    ) -> Result<Outcome> {
        if !before.as_ref().is_some_and(|before| is_within(loadout, before)) {
            self.allow(operation, preview, OnLoss::Proceed).await?;
        }
        self.toolbox.swap_loadout(name, before, loadout.clone()).await
    }

    /// Gets the agreement that the edit needs, if it needs any.
    async fn allow(&self, operation: &Operation<'_>, preview: &Preview, on_loss: OnLoss) -> Result<()> {
        if self.is_trusted() && (preview.losses.is_empty() || on_loss == OnLoss::Proceed) {
            return Ok(());
        }
        // Nobody should be asked about an edit that cannot be made.
        self.toolbox.check_edit(preview).await?;
        let shown = match &preview.edit {
            Edit::Add(definition) => ObjectWriter::default().with("definition", definition),
            Edit::SetLoadout(name, loadout) => {
                ObjectWriter::default().with("name", name).with("loadout", loadout)
            }
            // The definition would not show that secrets go to a new destination.
            Edit::Set(edit) => ObjectWriter::default()
                .with("edit", edit)
                .with("tools", &preview.definitions().collect::<Vec<_>>()),
            _ => {
                let changes: Vec<_> =
                    preview.changes.iter().map(|(item, change)| format!("{item} is {change}")).collect();
                (ObjectWriter::default().with("changes", &changes))
                    .with("tools", &preview.definitions().collect::<Vec<_>>())
                    .with("loadouts", &preview.loadouts())
            }
        };
        self.agree(operation, shown, &preview.losses, on_loss).await
    }

    /// Gets the agreement to a change with these `losses`. A person gives it by `on_loss`. An agent needs its user's
    /// approval of `shown`.
    pub(super) async fn agree(
        &self,
        operation: &Operation<'_>,
        shown: ObjectWriter,
        losses: &[Loss],
        on_loss: OnLoss,
    ) -> Result<()> {
        let losses = Some(losses.iter().map(Loss::to_string).collect::<Vec<_>>()).filter(|it| !it.is_empty());
        match losses {
            Some(losses) if self.is_trusted() && on_loss == OnLoss::Refuse => Err(Error::new(
                ErrorCode::NotApproved,
                format!("nothing was changed, since {}", losses.join("; ")),
            )
            .with_remedy(Remedy::AgreeToLosses)),
            losses => operation.approve(shown.with_some("losses", losses).finish(), "").await,
        }
    }
}

/// What the audit log calls an edit.
fn name_of(edit: &Edit) -> String {
    match edit {
        Edit::Add(definition) => format!("add:{}", definition.id),
        Edit::Apply(_) => "apply".to_owned(),
        Edit::SetLoadout(name, _) => format!("set_loadout:{name}"),
        Edit::Rollback(revision) => format!("rollback:{revision}"),
        Edit::Set(edit) => format!("set:{}", edit.id),
        Edit::Rename(rename) => format!("rename:{}", rename.from),
        Edit::EditLoadout(edit) => format!("edit_loadout:{}", edit.name),
    }
}
