//! Editing tools.

use std::sync::Arc;

use axum::extract::State;
use kitbag_core::{
    ApiSource, Endpoint, Error, ErrorCode, JsonText, Location, OAuth, Rename, Revision, Tool, ToolDefinition,
    ToolEdit, ToolId,
};
use kitbag_engine::{Edit, ToolSummary};
use kitbag_ports::Credentials;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    App, Problem,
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewId {
    from: ToolId,
    to: ToolId,
    #[serde(default)]
    yes: Yes,
}

/// Agents' permission rules refer to a tool by name, so a rename has to check and copy them.
pub(super) async fn rename(
    admin: Admin,
    State(app): State<Arc<App>>,
    Body(NewId { from, to, yes }): Body<NewId>,
) -> Answer<Edited> {
    let (rename, configs) = (Rename::new(from, to), admin.agent_configs(&app));
    if let Some(configs) = configs.filter(|_| !yes.0) {
        let before = admin.toolbox.tool(&rename.from).await?.tool;
        let lifted = configs.rules_lifted_by_rename(Tool::clone(&before), rename.tool(&before)?).await?;
        if !lifted.is_empty() {
            let message = format!("nothing was changed, since {}", lifted.join("; "));
            return Err(Yes::ask_for(Error::new(ErrorCode::NotApproved, message)).into());
        }
    }
    let Json(mut edited) = admin.edit(Edit::Rename(rename), Credentials::default(), yes).await?.into();
    if let Some(configs) = configs {
        edited.warnings.extend(configs.repeat_rules().await?);
    }
    Ok(Json(edited))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ApiDocument {
    /// The id that the tool is to have.
    id: ToolId,
    /// The document's URL or path.
    openapi: String,
    /// Call the API here, and not at the document's server.
    base_url: Option<String>,
    /// Log in by OAuth as this client, in place of a token.
    client_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Suggested {
    definition: ToolDefinition,
}

pub(super) async fn suggest(
    admin: Admin,
    State(app): State<Arc<App>>,
    Body(document): Body<ApiDocument>,
) -> Answer<Suggested> {
    let ApiDocument { id, openapi, base_url, client_id } = document;
    let documents = app.team().and_then(|team| team.api_documents.as_ref()).ok_or_else(|| {
        Error::new(ErrorCode::Unsupported, "this server suggests no sources")
            .with_hint("give the tool's whole definition")
    })?;
    // Check the policy on reading the server's files before the document is read. It ignores the API's URL, so any will do.
    let (location, mut stand_in): (Location, _) =
        (openapi.parse()?, ApiSource::new(Endpoint::new("https://api.invalid".parse()?)));
    stand_in.openapi = Some(location.clone());
    admin.manager().check_may_set_up(&ToolDefinition::new(id.clone(), stand_in))?;
    let login = client_id.map(|id| {
        let mut login = OAuth::default();
        login.client_id = Some(id);
        login
    });
    let source = documents.source(location, base_url.as_deref().map(str::parse).transpose()?, login).await?;
    Ok(Json(Suggested { definition: ToolDefinition::new(id, source) }))
}

pub(super) async fn remove(admin: Admin, Body(ById { id }): Body<ById<String>>) -> Answer<Edited> {
    Ok(admin.manager().remove(&tool_id(&id)?).await?.into())
}

pub(super) async fn restart(admin: Admin, Body(ById { id }): Body<ById<String>>) -> Answer<Edited> {
    Ok(admin.manager().restart(&tool_id(&id)?).await?.into())
}
