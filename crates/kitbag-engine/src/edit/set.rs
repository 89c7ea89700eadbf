//! Changing some keys of a tool, as it is defined when the edit commits.

use kitbag_core::{Connection, Result, RetiredKind, ToolDefinition, ToolEdit};
use kitbag_ports::Manifest;

use super::{
    Outcome, Preview,
    plan::{Connecting, Request},
};
use crate::{
    Toolbox,
    secrets::{Values, has_expired},
};

impl Toolbox {
    /// The definition of the tool in `base` once `edit` is applied to it.
    pub(super) async fn edited_definition(&self, edit: &ToolEdit, base: &Manifest) -> Result<ToolDefinition> {
        self.refuse_system_tool(&edit.id)?;
        let definition = edit.apply_to(self.0.state.known_tool(base, &edit.id).await?.definition())?;
        self.check_definition(&definition).map(|()| definition)
    }

    pub(super) async fn set_keys(&self, edit: &ToolEdit, agreed: Option<&Preview>) -> Result<Outcome> {
        // If another edit commits first, the source is contacted again only if that edit changed this tool.
        let mut earlier: Option<(Request, Connection)> = None;
        loop {
            let mut draft = self.draft_as(agreed).await?;
            let definition = self.edited_definition(edit, &draft.base).await?;
            let connection = draft.connection(&edit.id);
            let request = match earlier.filter(|it| it.0.definition == definition && it.1 == connection) {
                Some((request, _)) => request,
                None if edit.keep_secrets => {
                    let kept = self.secrets_to_keep(&definition, &connection).await?;
                    Request::new(definition, kept, Connecting::IfPossible)
                }
                None => Request::new(definition, Values::new(), Connecting::IfPossible),
            };
            let mut plan = self.plan(&draft.base, &request).await?;
            if connection.login.is_none()
                && connection.secrets.iter().all(|it| request.given.contains_key(it))
            {
                plan.set_aside = None;
            }
            plan.add_to(&mut draft).await?;
            if let Some(outcome) = draft.commit(format!("set {}", edit.id)).await? {
                return Ok(outcome);
            }
            earlier = Some((request, connection));
        }
    }

    /// The secret values that `keep_secrets` carries over to `definition`. They come from those in use or, if there are
    /// none, from those retired last, so that an edit which retired them can be repeated with `keep_secrets`.
    async fn secrets_to_keep(&self, definition: &ToolDefinition, connection: &Connection) -> Result<Values> {
        let in_use = connection.credential.as_ref().zip(connection.destination.as_ref());
        let mut retired = connection.retired.iter().filter(|it| !has_expired(it));
        let last_retired = retired.rfind(|it| matches!(it.kind, RetiredKind::Values(_)));
        let Some((reference, destination)) =
            in_use.or(last_retired.map(|it| (&it.reference, &it.destination)))
        else {
            return Ok(Values::new());
        };
        // A value that was once given for the new destination is the right one there, and must not be overwritten.
        let held = self.held_secrets(definition).await?;
        let slots = definition.secret_slots();
        let mut values = self.0.secrets.values_for(&definition.id, reference, destination).await?;
        values.retain(|name, _| !held.contains(name) && slots.iter().any(|slot| slot.name == *name));
        Ok(values)
    }
}
