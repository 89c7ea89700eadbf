//! Editing tools, and logging them in.

use axum::http::StatusCode;
use kitbag_core::{ActionDefinition, Error, ErrorCode, JsonText, ToolDefinition};
use kitbag_engine::{Edit, LoginStep, Managed, Management};
use serde::Deserialize;

use super::{
    Answer, Json, Problem, credentials,
    extract::{Admin, Body, ById, asking_for_yes, unexpected},
    object,
    summary::{self, tool_id},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Addition {
    definition: Box<ToolDefinition>,
    credentials: Option<JsonText>,
    #[serde(default)]
    yes: bool,
}

pub(super) async fn add(admin: Admin, Body(body): Body<Addition>) -> Result<(StatusCode, Json), Problem> {
    let id = body.definition.id.clone();
    admin.require_yes(Edit::Add(admin.live.as_registered(body.definition.clone())), body.yes).await?;
    let outcome = admin.edit(Management::Add(body.definition, credentials::parse(body.credentials)?)).await?;
    let warnings: Vec<_> = outcome.warnings.iter().map(ToString::to_string).collect();
    let summary = summary::of(&admin.toolbox, &id).await?;
    Ok((StatusCode::CREATED, summary.with("revision", &outcome.revision).with("warnings", &warnings).into()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Transition {
    id: String,
    status: Wanted,
    credentials: Option<JsonText>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Wanted {
    Connected,
    Paused,
    #[serde(alias = "disabled")]
    Disconnected,
}

pub(super) async fn set_status(admin: Admin, Body(body): Body<Transition>) -> Answer {
    let id = tool_id(&body.id)?;
    let operation = match (body.status, body.credentials) {
        (Wanted::Connected, given) => Management::Connect(id.clone(), credentials::parse(given)?),
        (Wanted::Paused, None) => Management::Disable(id.clone()),
        (Wanted::Disconnected, None) => Management::Disconnect(id.clone()),
        (_, Some(_)) => {
            let error = Error::new(ErrorCode::Usage, "`credentials` go only with the status `connected`");
            return Err(error.with_hint("leave them out").into());
        }
    };
    admin.edit(operation).await?;
    Ok(summary::of(&admin.toolbox, &id).await?.into())
}

pub(super) async fn remove(admin: Admin, Body(ById { id }): Body<ById<String>>) -> Answer {
    admin.revise(Management::Remove(tool_id(&id)?)).await
}

pub(super) async fn restart(admin: Admin, Body(ById { id }): Body<ById<String>>) -> Answer {
    admin.revise(Management::Restart(tool_id(&id)?)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Refresh {
    id: String,
    #[serde(default)]
    accept: bool,
    #[serde(default)]
    yes: bool,
}

pub(super) async fn refresh(admin: Admin, Body(Refresh { id, accept, yes }): Body<Refresh>) -> Answer {
    let operation = match (accept, yes) {
        (false, _) => Management::Compare,
        (true, false) => Management::Accept,
        (true, true) => Management::AcceptWithLosses,
    };
    let Managed::Refreshed(refreshed) =
        admin.manage(operation(tool_id(&id)?)).await.map_err(asking_for_yes)?
    else {
        return Err(unexpected().into());
    };
    let drift = &refreshed.drift;
    let side = |action: &ActionDefinition| {
        (object().with("description", &action.description).with("effect", &action.implied_effect()))
            .with("inputSchema", action.schema())
            .finish()
    };
    let changes = drift.actions.iter().map(|(name, difference)| {
        let kind = match (&difference.before, &difference.after) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        (object().with("name", name).with("kind", kind))
            .with("held", &drift.held.get(name).map(ToString::to_string))
            .with("before", &difference.before.as_deref().map(side))
            .with("after", &difference.after.as_deref().map(side))
            .finish()
    });
    let answer =
        object().with("accepted", &refreshed.outcome.changed).with("changes", &changes.collect::<Vec<_>>());
    let losses: Vec<_> = refreshed.losses.iter().map(ToString::to_string).collect();
    Ok(answer.with("losses", &losses).with("otherChanges", &(drift.len() - drift.actions.len())).into())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Authorization {
    id: String,
    #[serde(default)]
    redirect_uri: String,
}

pub(super) async fn authorize(admin: Admin, Body(body): Body<Authorization>) -> Answer {
    let id = tool_id(&body.id)?;
    let tool = admin.toolbox.tool(&id).await?.tool;
    let oauth = tool.definition().source.endpoint().and_then(|endpoint| endpoint.oauth.as_ref());
    let needs_browser = oauth.is_none_or(|oauth| oauth.grant == kitbag_core::GrantType::AuthorizationCode);
    if needs_browser && body.redirect_uri.is_empty() {
        let error = Error::new(ErrorCode::Usage, "a login with a browser needs `redirectUri`");
        return Err(error.with_hint("name the page that will post to /toolbox/oauth/callback").into());
    }
    match admin.manage(Management::BeginLogin(id, body.redirect_uri)).await? {
        Managed::Login(LoginStep::Browser(url)) => Ok(object().with("authorizationUrl", &url).into()),
        Managed::Login(LoginStep::Done(_)) => Ok(object().with("done", &true).into()),
        _ => Err(unexpected().into()),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Callback {
    id: String,
    url: String,
}

pub(super) async fn callback(admin: Admin, Body(Callback { id, url }): Body<Callback>) -> Answer {
    let id = tool_id(&id)?;
    admin.edit(Management::FinishLogin(id.clone(), url.into())).await?;
    Ok(summary::of(&admin.toolbox, &id).await?.into())
}
