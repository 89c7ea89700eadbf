//! Shared steps of the commands that edit the catalog: preview the edit, and ask for confirmation.

use std::sync::Arc;

use kitbag::{Edit, Item, Loss, Manager, Preview, Result, Toolbox};
use serde_json::json;

use super::call::Terminal;
use crate::{consent::Consent, context::Context, failure::Failure, output};

/// At most this many losses are printed, and the rest are counted. `--dry-run` lists them all.
const LOSSES_SHOWN: usize = 20;

/// The manager of `toolbox`, for the person at the terminal.
pub(super) fn manager(toolbox: &Toolbox) -> Manager {
    toolbox.manage(Arc::new(Terminal))
}

/// Previews `edit`, and asks for confirmation if it would remove a protection. With `--dry-run`, prints the preview and returns
/// `None`. `locate` adds the position in the user's input to an error.
pub(super) async fn agree(
    edit: Edit,
    consent: Consent,
    locate: impl Fn(kitbag::Error) -> kitbag::Error,
    context: &Context,
) -> Result<Option<Preview>, Failure> {
    let toolbox = context.editable_toolbox().await?;
    let preview = manager(toolbox).preview(edit).await.map_err(&locate)?;
    if consent.dry_run || !preview.losses.is_empty() {
        toolbox.check_edit(&preview).await.map_err(&locate)?;
    }
    if consent.dry_run {
        return print(&preview, context).map(|()| None);
    }
    if !preview.losses.is_empty() {
        preview.losses.iter().take(LOSSES_SHOWN).for_each(output::warning);
        if let Some(more @ 1..) = preview.losses.len().checked_sub(LOSSES_SHOWN) {
            output::warning(format_args!("and {more} more, which `--dry-run` lists"));
        }
        consent.obtain("Go ahead?", "nothing was changed, since this takes away what is named above").await?;
    }
    Ok(Some(if consent.yes { preview.accepting_further_losses() } else { preview }))
}

fn print(preview: &Preview, context: &Context) -> Result<(), Failure> {
    let losses = preview.losses.iter().map(Loss::to_string);
    if context.json {
        let changes = preview.changes.iter().map(|(item, change)| match item {
            Item::Tool(id) => json!({ "tool": id, "change": change.to_string() }),
            Item::Loadout(name) => json!({ "loadout": name, "change": change.to_string() }),
        });
        let (changes, losses): (Vec<_>, Vec<_>) = (changes.collect(), losses.collect());
        return output::json(&json!({ "changed": false, "changes": changes, "losses": losses }));
    }
    let changes = preview.changes.iter().map(|(item, change)| format!("{item} would be {change}"));
    output::data(&changes.chain(losses).collect::<Vec<_>>().join("\n"))?;
    output::note(match (preview.changes.is_empty(), preview.losses.is_empty()) {
        (true, _) => "Nothing would change.",
        (false, true) => "Nothing was changed.",
        (false, false) => "Nothing was changed. Without `--dry-run`, this needs a yes.",
    });
    Ok(())
}
