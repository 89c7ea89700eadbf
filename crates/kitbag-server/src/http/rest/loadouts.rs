//! Reading and editing loadouts.

use std::sync::Arc;

use kitbag_core::{Catalog, Loadout, LoadoutEdit, LoadoutName, View};
use kitbag_engine::{Edit, ViewRequest};
use kitbag_ports::Credentials;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    actions::ActionEntry,
    answer::{Answer, Edited, Json, ListOrOne},
    extract::{Admin, Body, ByName, Yes},
    query::Paged,
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedLoadouts {
    /// Show this loadout.
    name: Option<LoadoutName>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct LoadoutPage {
    loadouts: Vec<LoadoutEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct LoadoutEntry {
    name: LoadoutName,
    loadout: Arc<Loadout>,
    /// About how many tokens its listing costs a model.
    tokens: usize,
}

impl LoadoutEntry {
    fn of(catalog: &Catalog, name: &LoadoutName, loadout: &Arc<Loadout>) -> Self {
        let tokens = View::resolve(catalog, Arc::clone(loadout)).estimated_tokens();
        Self { name: name.clone(), loadout: Arc::clone(loadout), tokens }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct LoadoutDetails {
    #[serde(flatten)]
    entry: LoadoutEntry,
    /// Every action of the catalog, as this loadout shows it.
    actions: Vec<ActionCost>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ActionCost {
    #[serde(flatten)]
    action: ActionEntry,
    /// About how many tokens it costs a model if it is listed.
    tokens: usize,
}

pub(super) async fn get(
    admin: Admin,
    Paged(wanted, paging): Paged<WantedLoadouts, LoadoutName>,
) -> Answer<ListOrOne<LoadoutPage, LoadoutDetails>> {
    let catalog = admin.toolbox.catalog(None).await?;
    let Some(name) = wanted.name else {
        let (page, next_cursor) = paging.of(catalog.loadouts(), |(name, _)| LoadoutName::clone(name));
        let loadouts = page.into_iter().map(|(name, it)| LoadoutEntry::of(&catalog, name, it)).collect();
        return Ok(Json(ListOrOne::List(LoadoutPage { loadouts, next_cursor })));
    };
    let loadout = admin.toolbox.loadout(&name).await?;
    let actions = catalog.tools().flat_map(|tool| tool.actions()).map(|action| ActionCost {
        action: ActionEntry::of(action, loadout.exposure_of(action)),
        tokens: action.estimated_tokens(),
    });
    let details =
        LoadoutDetails { entry: LoadoutEntry::of(&catalog, &name, &loadout), actions: actions.collect() };
    Ok(Json(ListOrOne::One(details.into())))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LoadoutDraft {
    loadout: Box<Loadout>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct LoadoutPreview {
    /// About how many tokens its listing would cost a model.
    tokens: usize,
    /// Its entries that match nothing in the catalog.
    dead: Vec<String>,
}

pub(super) async fn preview(
    admin: Admin,
    Body(LoadoutDraft { loadout }): Body<LoadoutDraft>,
) -> Answer<LoadoutPreview> {
    let dead =
        admin.toolbox.catalog(None).await?.dead_entries(&loadout).iter().map(ToString::to_string).collect();
    Ok(Json(LoadoutPreview {
        tokens: admin.toolbox.prepare(ViewRequest::given(*loadout)).await?.estimated_tokens(),
        dead,
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct LoadoutReplacement {
    name: LoadoutName,
    loadout: Box<Loadout>,
    /// Answer 409 unless this is what is stored.
    expected: Option<Box<Loadout>>,
    #[serde(default)]
    yes: Yes,
}

pub(super) async fn put(admin: Admin, Body(body): Body<LoadoutReplacement>) -> Answer<Edited> {
    let LoadoutReplacement { name, loadout, expected, yes } = body;
    let outcome = match expected {
        Some(expected) => admin.manager().swap_loadout(&name, *expected, *loadout).await,
        None => admin.edit(Edit::SetLoadout(name, loadout), Credentials::default(), yes).await,
    };
    Ok(outcome?.into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EntryChanges {
    edit: Box<LoadoutEdit>,
    #[serde(default)]
    yes: Yes,
}

pub(super) async fn edit(
    admin: Admin,
    Body(EntryChanges { edit, yes }): Body<EntryChanges>,
) -> Answer<Edited> {
    Ok(admin.edit(Edit::EditLoadout(edit), Credentials::default(), yes).await?.into())
}

pub(super) async fn remove(admin: Admin, Body(ByName { name }): Body<ByName<LoadoutName>>) -> Answer<Edited> {
    Ok(admin.manager().remove_loadout(&name).await?.into())
}
