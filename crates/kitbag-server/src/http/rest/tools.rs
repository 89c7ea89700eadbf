//! Editing tools.

use kitbag_core::{Error, ErrorCode, JsonText, Rename, Revision, ToolDefinition, ToolEdit};
use kitbag_engine::{Edit, ToolSummary};
use kitbag_ports::Credentials;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Problem,
    answer::{Answer, Created, Edited, Json},
    credentials::{self, Given},
    extract::{Admin, Body, ById, Yes},
    summary::tool_id,
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct NewTool {
    definition: Box<ToolDefinition>,
    #[schemars(with = "Option<Given>")]
    credentials: Option<JsonText>,
    #[serde(default)]
    yes: Yes,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AddedTool {
    #[serde(flatten)]
    tool: ToolSummary,
    revision: Revision,
    warnings: Vec<String>,
}

pub(super) async fn add(admin: Admin, Body(body): Body<NewTool>) -> Result<Created<AddedTool>, Problem> {
    let id = body.definition.id.clone();
    let schemas =
        body.definition.actions.iter().flat_map(|it| it.input_schema.iter().chain(&it.output_schema));
    for schema in schemas {
        crate::values::count("a schema", schema.as_str().as_bytes(), admin.toolbox.limits())?;
    }
    let outcome =
        admin.edit(Edit::Add(body.definition), credentials::parse(body.credentials)?, body.yes).await?;
    let warnings = outcome.warnings.iter().map(ToString::to_string).collect();
    Ok(Created(AddedTool { tool: admin.manager().tool(&id).await?, revision: outcome.revision, warnings }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct StatusChange {
    id: String,
    status: WantedStatus,
    #[schemars(with = "Option<Given>")]
    credentials: Option<JsonText>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum WantedStatus {
    /// Its source is tried, with the `credentials` and the secrets that it holds.
    Connected,
    /// It is switched off, and keeps its secrets.
    Disabled,
    /// The same as `disabled`.
    Paused,
    /// Its secrets are dropped.
    Disconnected,
}

pub(super) async fn set_status(admin: Admin, Body(body): Body<StatusChange>) -> Answer<ToolSummary> {
    let (id, manager) = (tool_id(&body.id)?, admin.manager());
    match (body.status, body.credentials) {
        (WantedStatus::Connected, given) => manager.connect(&id, credentials::parse(given)?).await?,
        (WantedStatus::Disabled | WantedStatus::Paused, None) => manager.disable(&id).await?,
        (WantedStatus::Disconnected, None) => manager.disconnect(&id).await?,
        (_, Some(_)) => {
            let error = Error::new(ErrorCode::Usage, "`credentials` go only with the status `connected`");
            return Err(error.with_hint("leave them out").into());
        }
    };
    Ok(Json(manager.tool(&id).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KeyChanges {
    edit: Box<ToolEdit>,
    #[serde(default)]
    yes: Yes,
}

pub(super) async fn set(admin: Admin, Body(KeyChanges { edit, yes }): Body<KeyChanges>) -> Answer<Edited> {
    Ok(admin.edit(Edit::Set(edit), Credentials::default(), yes).await?.into())
}

pub(super) async fn rename(admin: Admin, Body(rename): Body<Rename>) -> Answer<Edited> {
    Ok(admin.edit(Edit::Rename(rename), Credentials::default(), Yes::default()).await?.into())
}

pub(super) async fn remove(admin: Admin, Body(ById { id }): Body<ById<String>>) -> Answer<Edited> {
    Ok(admin.manager().remove(&tool_id(&id)?).await?.into())
}

pub(super) async fn restart(admin: Admin, Body(ById { id }): Body<ById<String>>) -> Answer<Edited> {
    Ok(admin.manager().restart(&tool_id(&id)?).await?.into())
}
