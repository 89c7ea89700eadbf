//! Listing, adding and removing schedules.

use kitbag_core::{JsonText, LoadoutName, ScheduleName};
use kitbag_engine::{Schedule, Timetable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Problem,
    answer::{Answer, Created, Done, Json},
    extract::{Admin, Body, ByName},
};

#[derive(Serialize, JsonSchema)]
pub(super) struct Schedules {
    schedules: Vec<Schedule>,
}

pub(super) async fn list(admin: Admin) -> Answer<Schedules> {
    Ok(Json(Schedules { schedules: admin.toolbox.schedules().await? }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct NewSchedule {
    name: ScheduleName,
    /// Five fields, such as `0 9 * * MON-FRI`, or six with seconds first.
    cron: String,
    /// Such as `Europe/Berlin`. The default is UTC.
    zone: Option<String>,
    /// The action's id.
    action: String,
    #[schemars(extend("type" = ["object", "null"]))]
    input: Option<JsonText>,
    loadout: Option<LoadoutName>,
}

pub(super) async fn add(admin: Admin, Body(new): Body<NewSchedule>) -> Result<Created<Schedule>, Problem> {
    let when = Timetable::new(&new.cron, new.zone.as_deref().or(Some("UTC")))?;
    let input = admin.parse_input(new.input)?.unwrap_or_default();
    let operation = format!("add_schedule:{}", new.name);
    let adding = admin.toolbox.add_schedule(new.name, when, &new.action, input, new.loadout);
    Ok(Created(admin.manager().record(&operation, adding).await?))
}

pub(super) async fn remove(admin: Admin, Body(ByName { name }): Body<ByName<ScheduleName>>) -> Answer<Done> {
    admin.manager().record(&format!("remove_schedule:{name}"), admin.toolbox.remove_schedule(&name)).await?;
    Ok(Json(Done {}))
}
