//! Reading tools. An admin sees the catalog, and any other token only what its view shows.

use std::sync::Arc;

use axum::extract::State;
use kitbag_core::{
    ConnectionStatus, Error, ErrorCode, LoadoutName, OwnerId, Remedy, Result, Revision, ToolDefinition,
    ToolId, View, Visible,
};
use kitbag_engine::{Manager, MissingSecret, ToolOutline, ToolSummary};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    App,
    actions::ActionEntry,
    answer::{Answer, Json, ListOrOne},
    extract::Holder,
    query::{Paged, Paging},
};

/// An admin gets the summary, and any other token the outline.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[serde(untagged)]
#[schemars(rename = "Tool")]
enum ToolEntry {
    Managed(Box<ManagedTool>),
    Outline(ToolOutline),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ManagedTool {
    #[serde(flatten)]
    summary: ToolSummary,
    /// Every secret that it can be given.
    secrets: Vec<MissingSecret>,
    /// Whether it can be logged in to by OAuth.
    login: bool,
    /// Whether each person connects their own account.
    personal: bool,
    /// Only the server's operator can edit, connect, refresh or switch it on.
    operator_only: bool,
}

impl ToolEntry {
    fn as_managed(manager: &Manager, summary: ToolSummary) -> Self {
        let definition = Arc::clone(summary.tool.definition());
        let (source, mut slots) = (&definition.source, definition.own_slots());
        let may_log_in = source
            .endpoint()
            .is_some_and(|it| it.oauth.is_some() || (source.mcp().is_some() && slots.is_empty()));
        slots.retain(|slot| !source.secret_from.contains_key(&slot.name));
        Self::Managed(Box::new(ManagedTool {
            summary,
            secrets: slots.into_iter().map(Into::into).collect(),
            login: may_log_in && !definition.needs_no_own_account(),
            personal: source.is_personal(),
            operator_only: manager.check_may_set_up(&definition).is_err(),
        }))
    }

    /// `actions` are one slice of [`View::actions_by_tool`], which is never empty.
    fn as_shown(actions: &[Visible]) -> Self {
        Self::Outline(ToolOutline::of(&actions[0].tool, ConnectionStatus::Connected, actions.len()))
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolPage {
    tools: Vec<ToolEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedOverview {
    /// Use this loadout's view. For admins.
    loadout: Option<LoadoutName>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Overview {
    owner: OwnerId,
    token: OwnToken,
    revision: Revision,
    /// The loadouts that the token may use.
    loadouts: Vec<LoadoutName>,
    features: Features,
    #[serde(flatten)]
    tools: ToolPage,
}

/// What the server offers to this token.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Features {
    /// Adding tools that run a program or read files on the server.
    local_tools: bool,
    /// The configs of this machine's agents.
    agents: bool,
    /// People can sign in, so grants count.
    sign_in: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct OwnToken {
    /// That of the token, or of the person who has signed in.
    name: String,
    admin: bool,
    loadout: Option<LoadoutName>,
    /// Who has signed in, unless it is a machine's token.
    #[serde(skip_serializing_if = "Option::is_none")]
    person: Option<kitbag_core::PersonId>,
}

pub(super) async fn overview(
    holder: Holder,
    State(app): State<Arc<App>>,
    Paged(wanted, paging): Paged<WantedOverview, ToolId>,
) -> Answer<Overview> {
    let is_narrowed = wanted.loadout.is_some();
    let view = holder.view(wanted.loadout).await?.current().await?;
    let (loadout, person) = (holder.role.loadout().cloned(), holder.person.as_ref());
    let loadouts = match (&loadout, person) {
        (None, _) => holder.toolbox.loadouts().await?.into_keys().collect(),
        (_, Some(person)) => person.roles.iter().filter_map(|role| role.loadout().cloned()).collect(),
        (Some(name), None) => vec![name.clone()],
    };
    let name = holder.who.split_once(':').unwrap_or_default().1.to_owned();
    Ok(Json(Overview {
        owner: holder.toolbox.owner().clone(),
        token: OwnToken { name, admin: holder.is_admin(), loadout, person: person.map(|it| it.id.clone()) },
        revision: view.revision(),
        loadouts,
        features: Features {
            local_tools: holder.is_admin() && app.team().is_some_and(|team| team.allows_local_tools),
            agents: holder.as_admin().is_some_and(|admin| admin.agent_configs(&app).is_some()),
            sign_in: app.signs_people_in(),
        },
        tools: page(&holder, &view, is_narrowed, &paging).await?,
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedTools {
    /// Show this tool.
    id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolDetails {
    #[serde(flatten)]
    tool: ToolEntry,
    /// For admins.
    #[serde(skip_serializing_if = "Option::is_none")]
    definition: Option<Arc<ToolDefinition>>,
    actions: Vec<ActionEntry>,
}

pub(super) async fn tools(
    holder: Holder,
    Paged(wanted, paging): Paged<WantedTools, ToolId>,
) -> Answer<ListOrOne<ToolPage, ToolDetails>> {
    let view = holder.live.current().await?;
    let Some(id) = wanted.id else {
        return Ok(Json(ListOrOne::List(page(&holder, &view, false, &paging).await?)));
    };
    let id = tool_id(&id)?;
    let details = if let Some(admin) = holder.as_admin() {
        let summary = admin.manager().tool(&id).await?;
        let actions =
            summary.tool.actions().map(|it| ActionEntry::of(it, view.loadout().exposure_of(it))).collect();
        let definition = Some(Arc::clone(summary.tool.definition()));
        ToolDetails { tool: ToolEntry::as_managed(&admin.manager(), summary), definition, actions }
    } else {
        let shown = view.actions_by_tool().find(|actions| *actions[0].tool.id() == id);
        let shown = shown.ok_or_else(|| unknown(id.as_str()))?;
        let actions = shown.iter().map(ActionEntry::shown).collect();
        ToolDetails { tool: ToolEntry::as_shown(shown), definition: None, actions }
    };
    Ok(Json(ListOrOne::One(details.into())))
}

/// Parses a tool's id. An invalid id is reported as an unknown tool.
pub(super) fn tool_id(text: &str) -> Result<ToolId> {
    text.parse().map_err(|_| unknown(text))
}

fn unknown(id: &str) -> Error {
    let id = id[..id.floor_char_boundary(100)].escape_debug();
    Error::new(ErrorCode::UnknownTool, format!("there is no tool `{id}`"))
        .with_remedy_in(Remedy::ListTools, |_| "list them with GET /toolbox/tools".to_owned())
}

async fn page(holder: &Holder, view: &View, is_narrowed: bool, paging: &Paging<ToolId>) -> Result<ToolPage> {
    let Some(admin) = holder.as_admin() else {
        let (page, next_cursor) = paging.of(view.actions_by_tool(), |actions| actions[0].tool.id().clone());
        return Ok(ToolPage { tools: page.into_iter().map(ToolEntry::as_shown).collect(), next_cursor });
    };
    let mut all = admin.manager().tools().await?;
    if is_narrowed {
        all.retain(|summary| {
            summary.tool.actions().any(|action| view.loadout().exposure_of(action).is_some())
        });
    }
    let (page, next_cursor) = paging.of(all, |summary| summary.outline.id.clone());
    Ok(ToolPage {
        tools: page.into_iter().map(|summary| ToolEntry::as_managed(&admin.manager(), summary)).collect(),
        next_cursor,
    })
}
