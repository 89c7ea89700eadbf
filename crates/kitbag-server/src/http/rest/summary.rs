//! Reading tools. An admin sees the catalog, and any other token only what its view shows.

use kitbag_core::{
    ConnectionStatus, Error, ErrorCode, JsonText, LoadoutName, ObjectWriter, Result, SecretKind, SourceKind,
    Tool, ToolId, View, Visible,
};
use kitbag_engine::{ToolHealth, Toolbox};

use super::{
    Answer, actions,
    extract::Holder,
    object,
    query::{Paging, Query},
};

pub(super) async fn overview(holder: Holder, mut query: Query) -> Answer {
    let loadout: Option<LoadoutName> = query.optional("loadout")?;
    let (paging, is_narrowed) = (query.paging()?, loadout.is_some());
    let view = holder.view(loadout).await?.current().await?;
    let own = holder.token.role.loadout();
    let loadouts: Vec<_> = match own {
        Some(name) => vec![name.clone()],
        None => holder.toolbox.loadouts().await?.into_keys().collect(),
    };
    let token =
        object().with("name", &holder.token.name).with("admin", &holder.is_admin()).with("loadout", &own);
    let head = (object().with("owner", holder.toolbox.owner()).with("token", &token.finish()))
        .with("revision", &view.revision())
        .with("loadouts", &loadouts);
    Ok(with_tools(head, &holder, &view, is_narrowed, &paging).await?.into())
}

pub(super) async fn tools(holder: Holder, mut query: Query) -> Answer {
    let id: Option<String> = query.optional("id")?;
    let (paging, view) = (query.paging()?, holder.live.current().await?);
    let Some(id) = id else { return Ok(with_tools(object(), &holder, &view, false, &paging).await?.into()) };
    let id = tool_id(&id)?;
    if !holder.is_admin() {
        let shown = view
            .actions_by_tool()
            .find(|actions| *actions[0].tool.id() == id)
            .ok_or_else(|| unknown(id.as_str()))?;
        let actions: Vec<_> = shown.iter().map(|visible| actions::shown(visible).finish()).collect();
        return Ok(as_shown(shown).with("actions", &actions).into());
    }
    let tool = holder.toolbox.tool(&id).await?.tool;
    let actions =
        tool.actions().map(|action| actions::entry(action, view.loadout().exposure_of(action)).finish());
    let actions: Vec<_> = actions.collect();
    Ok(of(&holder.toolbox, &id)
        .await?
        .with("definition", &**tool.definition())
        .with("actions", &actions)
        .into())
}

/// An id that no tool can have is as unknown as one that none has.
pub(super) fn tool_id(text: &str) -> Result<ToolId> {
    text.parse().map_err(|_| unknown(text))
}

fn unknown(id: &str) -> Error {
    let id = id[..id.floor_char_boundary(100)].escape_debug();
    Error::new(ErrorCode::UnknownTool, format!("there is no tool `{id}`"))
        .with_hint("list them with GET /toolbox/tools")
}

async fn with_tools(
    answer: ObjectWriter,
    holder: &Holder,
    view: &View,
    is_narrowed: bool,
    paging: &Paging<ToolId>,
) -> Result<ObjectWriter> {
    let mut tools: Vec<JsonText> = Vec::new();
    let next = if holder.is_admin() {
        let mut all = holder.toolbox.health().await?;
        if is_narrowed {
            let is_granted =
                |tool: &Tool| tool.actions().any(|action| view.loadout().exposure_of(action).is_some());
            all.retain(|health| is_granted(&health.tool));
        }
        let (page, next) = paging.of(all, |health| health.tool.id().clone());
        for health in page {
            match whole(&holder.toolbox, &health).await {
                Err(error) if error.code() == ErrorCode::UnknownTool => {}
                summary => tools.push(summary?.finish()),
            }
        }
        next
    } else {
        let (page, next) = paging.of(view.actions_by_tool(), |actions| actions[0].tool.id().clone());
        tools.extend(page.into_iter().map(|actions| as_shown(actions).finish()));
        next
    };
    Ok(answer.with("tools", &tools).with_some("nextCursor", next))
}

/// One tool, as an admin sees it.
pub(super) async fn of(toolbox: &Toolbox, id: &ToolId) -> Result<ObjectWriter> {
    let health = toolbox.health().await?.into_iter().find(|health| health.tool.id() == id);
    whole(toolbox, &health.ok_or_else(|| unknown(id.as_str()))?).await
}

async fn whole(toolbox: &Toolbox, health: &ToolHealth) -> Result<ObjectWriter> {
    let report = toolbox.tool(health.tool.id()).await?;
    let missing = report.missing.iter().map(|slot| {
        let kind = match slot.kind {
            SecretKind::Header => "header",
            SecretKind::Query => "query",
            SecretKind::ClientSecret => "oauth",
            _ => "env",
        };
        object().with("kind", kind).with("name", &slot.name).finish()
    });
    let state = (object().with("state", &health.state).with("restarts", &health.restarts))
        .with("lastError", &health.last_error)
        .with("drifted", &(health.changes > 0));
    Ok(common(&report.tool, report.status, report.tool.actions().len())
        .with("reason", &report.reason)
        .with("missingSecrets", &missing.collect::<Vec<_>>())
        .with("health", &state.finish()))
}

/// `actions` are one slice of [`View::actions_by_tool`], which is never empty.
fn as_shown(actions: &[Visible]) -> ObjectWriter {
    common(&actions[0].tool, ConnectionStatus::Connected, actions.len())
}

fn common(tool: &Tool, status: ConnectionStatus, action_count: usize) -> ObjectWriter {
    let source = &tool.definition().source;
    (object().with("id", tool.id()).with("description", tool.description()))
        .with("type", source.type_name())
        .with("status", &status)
        .with("actionCount", &action_count)
        .with("system", &(source.kind == SourceKind::System))
}
