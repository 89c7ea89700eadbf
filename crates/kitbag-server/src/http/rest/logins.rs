//! Logging a tool in by OAuth.

use kitbag_core::{Error, ErrorCode, GrantType};
use kitbag_engine::{LoginStep, ToolSummary};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    answer::{Answer, Json},
    extract::{Admin, Body},
    summary::tool_id,
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct LoginStart {
    id: String,
    /// Where the browser comes back to. Client credentials need none.
    #[serde(default)]
    redirect_uri: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum NextStep {
    /// The page that the person has to open.
    AuthorizationUrl(String),
    /// The login needed no browser.
    Done(bool),
}

pub(super) async fn begin(admin: Admin, Body(body): Body<LoginStart>) -> Answer<NextStep> {
    let id = tool_id(&body.id)?;
    let tool = admin.toolbox.tool(&id).await?.tool;
    let oauth = tool.definition().source.endpoint().and_then(|endpoint| endpoint.oauth.as_ref());
    if oauth.is_none_or(|oauth| oauth.grant == GrantType::AuthorizationCode) && body.redirect_uri.is_empty() {
        let error = Error::new(ErrorCode::Usage, "a login with a browser needs `redirectUri`");
        return Err(error.with_hint("name the page that will post to /toolbox/oauth/callback").into());
    }
    Ok(Json(match admin.manager().begin_login(&id, &body.redirect_uri, Vec::new()).await? {
        LoginStep::Browser(url) => NextStep::AuthorizationUrl(url.to_string()),
        step => NextStep::Done(matches!(step, LoginStep::Done(_))),
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct LoginEnd {
    pub(super) id: String,
    /// The whole URL that the browser was sent to.
    pub(super) url: String,
}

pub(super) async fn finish(admin: Admin, Body(LoginEnd { id, url }): Body<LoginEnd>) -> Answer<ToolSummary> {
    let (id, manager) = (tool_id(&id)?, admin.manager());
    manager.finish_login(&id, &url.into()).await?;
    Ok(Json(manager.tool(&id).await?))
}
