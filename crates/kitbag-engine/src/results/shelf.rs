//! Stores results under their handles: for an hour, up to a total size, and readable only by their own loadout.

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, JsonText, OfferingKind, Result, ToolId, ToolResult};
use kitbag_ports::{Record as _, Shelf, Timestamp, Write};
use serde::{Deserialize, Serialize};

use crate::{
    PreparedView,
    records::{self, Records},
    secrets::{random_hex, tool_of},
};

const RESULTS: Shelf = Shelf("results");
/// Each result's [`Label`], which can be read without loading the result.
const LABELS: Shelf = Shelf("resultlabels");
const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_RESULTS: usize = 1_000;
/// Takes the place of an action's id for a script's result, which can come from any number of tools.
pub(crate) const SCRIPT_VALUE: &str = "toolbox.run";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Label {
    scope: String,
    pub(super) subject: Subject,
    bytes: usize,
    expires_at: Timestamp,
}

/// What gave a result.
#[derive(Serialize, Deserialize)]
pub(super) struct Subject {
    /// An action's id, or with `offering`, a tool's.
    pub(super) id: String,
    offering: Option<OfferingKind>,
}

impl Subject {
    pub(super) fn action(id: &str) -> Self {
        Self { id: id.to_owned(), offering: None }
    }

    pub(super) fn offering(tool: &ToolId, kind: OfferingKind) -> Self {
        Self { id: tool.to_string(), offering: Some(kind) }
    }

    fn is_in(&self, view: &PreparedView) -> bool {
        match self.offering {
            None => self.id == SCRIPT_VALUE || view.find(&self.id).is_ok(),
            Some(kind @ OfferingKind::Prompt) => {
                view.offerings().of_kind(kind).any(|offered| offered.tool.id().as_str() == self.id)
            }
            Some(_) => self.id.parse().is_ok_and(|tool| view.resource_tool(&tool).is_some()),
        }
    }
}

pub(super) async fn put(view: &PreparedView, subject: Subject, result: &ToolResult) -> Result<String> {
    let records = &view.0.toolbox.0.records;
    let most = view.0.toolbox.limits().stored_result_bytes;
    let (toolbox, tool) = (&view.0.toolbox, tool_of(&subject.id));
    if subject.id != SCRIPT_VALUE && toolbox.has_removed(&tool.parse()?).await {
        return Err(Error::new(ErrorCode::Disconnected, "the tool has been removed"));
    }
    let bytes = result.as_json().as_str().len();
    let mut room = most
        .checked_sub(bytes)
        .ok_or_else(|| Error::new(ErrorCode::TooLarge, "the result is larger than all that is kept"))?;
    let mut labels = records.under::<Label>(LABELS, "").await?;
    labels.sort_by_key(|(_, label)| std::cmp::Reverse(label.expires_at));
    let mut writes = Vec::new();
    for (rank, (handle, label)) in labels.into_iter().enumerate() {
        match room
            .checked_sub(label.bytes)
            .filter(|_| rank + 1 < MAX_RESULTS && label.expires_at > Timestamp::now())
        {
            Some(left) => room = left,
            None => writes.extend(deletion(&handle)),
        }
    }
    let handle = format!("r{}", random_hex()?);
    let sealed = toolbox.0.secrets.seal(tool, result.as_json()).await?;
    let label = Label { scope: view.scope(), subject, bytes, expires_at: records::from_now(LIFETIME) };
    writes.push(Write::Set { shelf: LABELS, key: handle.clone(), value: Some(label.encode()?) });
    writes.push(Write::Set { shelf: RESULTS, key: handle.clone(), value: Some(sealed) });
    records.write(writes).await.map(|()| handle)
}

/// The label of `handle`. A handle works only for its own loadout, and only while that still grants what gave the result.
pub(super) async fn label(view: &PreparedView, handle: &str) -> Result<Label> {
    let is_handle = handle.len() <= 64 && handle.chars().all(|c| c.is_ascii_alphanumeric());
    let stored = if is_handle { view.0.toolbox.0.records.get(LABELS, handle).await? } else { None };
    let label = stored.as_ref().map(Label::decode).transpose()?;
    let is_own = |label: &Label| label.scope == view.scope() && label.subject.is_in(view);
    label.filter(|label| is_own(label) && label.expires_at > Timestamp::now()).ok_or_else(unknown)
}

pub(super) async fn get(view: &PreparedView, handle: &str, label: &Label) -> Result<JsonText> {
    let toolbox = &view.0.toolbox.0;
    let stored = toolbox.records.get(RESULTS, handle).await?.ok_or_else(unknown)?;
    toolbox.secrets.unseal(tool_of(&label.subject.id), &stored).await?.ok_or_else(unknown)
}

/// The writes that delete each result for which `is_gone(tool, loadout)` holds.
pub(crate) async fn deletions(records: &Records, is_gone: impl Fn(&str, &str) -> bool) -> Result<Vec<Write>> {
    let labels = records.under::<Label>(LABELS, "").await?;
    let loadout_of = |label: &Label| label.scope.split('@').next().unwrap_or_default().to_owned();
    let gone = labels.iter().filter(|(_, label)| is_gone(tool_of(&label.subject.id), &loadout_of(label)));
    Ok(gone.flat_map(|(handle, _)| deletion(handle)).collect())
}

fn deletion(handle: &str) -> [Write; 2] {
    [RESULTS, LABELS].map(|shelf| Write::Set { shelf, key: handle.to_owned(), value: None })
}

fn unknown() -> Error {
    Error::new(ErrorCode::UnknownHandle, "there is no result under this handle; it may have expired")
        .with_hint("copy the handle exactly; a result is kept for an hour")
}
