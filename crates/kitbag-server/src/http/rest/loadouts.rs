//! Reading and editing loadouts.

use std::sync::Arc;

use kitbag_core::{Catalog, Loadout, LoadoutName, ObjectWriter, View};
use kitbag_engine::{Edit, Management};
use serde::Deserialize;

use super::{
    Answer, actions,
    extract::{Admin, Body, ByName},
    object,
    query::Query,
};

pub(super) async fn get(admin: Admin, mut query: Query) -> Answer {
    let name: Option<LoadoutName> = query.optional("name")?;
    let paging = query.paging::<LoadoutName>()?;
    let catalog = admin.toolbox.catalog(None).await?;
    let Some(name) = name else {
        let (page, next) = paging.of(catalog.loadouts(), |(name, _)| LoadoutName::clone(name));
        let loadouts: Vec<_> =
            page.into_iter().map(|(name, it)| entry(&catalog, name, it).finish()).collect();
        return Ok(object().with("loadouts", &loadouts).with_some("nextCursor", next).into());
    };
    let loadout = admin.toolbox.loadout(&name).await?;
    let actions = catalog.tools().flat_map(|tool| tool.actions()).map(|action| {
        actions::entry(action, loadout.exposure_of(action))
            .with("tokens", &action.estimated_tokens())
            .finish()
    });
    Ok(entry(&catalog, &name, &loadout).with("actions", &actions.collect::<Vec<_>>()).into())
}

fn entry(catalog: &Catalog, name: &LoadoutName, loadout: &Arc<Loadout>) -> ObjectWriter {
    let tokens = View::resolve(catalog, Arc::clone(loadout)).estimated_tokens();
    object().with("name", name).with("loadout", &**loadout).with("tokens", &tokens)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Replacement {
    name: LoadoutName,
    loadout: Box<Loadout>,
    expected: Option<Box<Loadout>>,
    #[serde(default)]
    yes: bool,
}

pub(super) async fn put(
    admin: Admin,
    Body(Replacement { name, loadout, expected, yes }): Body<Replacement>,
) -> Answer {
    // Whoever says what the loadout has to be now knows what the new one lacks.
    admin.require_yes(Edit::SetLoadout(name.clone(), loadout.clone()), yes || expected.is_some()).await?;
    let operation = match expected {
        Some(expected) => Management::SwapLoadout { name, expected, loadout },
        None => Management::SetLoadout(name, loadout),
    };
    admin.revise(operation).await
}

pub(super) async fn remove(admin: Admin, Body(ByName { name }): Body<ByName<LoadoutName>>) -> Answer {
    admin.revise(Management::RemoveLoadout(name)).await
}
