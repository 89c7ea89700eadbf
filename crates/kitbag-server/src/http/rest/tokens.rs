//! Listing, creating and revoking an owner's access tokens.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::StatusCode};
use kitbag_core::{ErrorCode, LoadoutName};
use kitbag_ports::{ExposeSecret, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    App, Problem,
    answer::{Answer, Created, Done, Json},
    extract::{Admin, Body, ByName, Holder},
    query::{Paged, Unfiltered},
};
use crate::{Role, Token, TokenName, Tokens};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TokenPage {
    tokens: Vec<Token>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn list(admin: Admin, Paged(_, paging): Paged<Unfiltered, TokenName>) -> Answer<TokenPage> {
    let (tokens, next_cursor) =
        paging.of(Tokens::managed_by(admin.manager()).list().await?, |token| token.name.clone());
    Ok(Json(TokenPage { tokens, next_cursor }))
}

/// It takes either `loadout` or `"admin": true`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct NewToken {
    name: TokenName,
    loadout: Option<LoadoutName>,
    #[serde(default)]
    admin: bool,
    /// In seconds.
    expires_in: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TokenText {
    /// It cannot be had again.
    token: String,
}

pub(super) fn role_of(is_admin: bool, loadout: Option<LoadoutName>) -> Result<Role, Problem> {
    let hint = r#"give either `loadout` or `"admin": true`"#;
    match is_admin == loadout.is_none() {
        true => Ok(loadout.into()),
        false => Err(Problem::usage(StatusCode::BAD_REQUEST, "the role is not clear", hint)),
    }
}

pub(super) async fn create(
    admin: Admin,
    Body(wanted): Body<NewToken>,
) -> Result<Created<TokenText>, Problem> {
    let role = role_of(wanted.admin, wanted.loadout)?;
    // An admin token that expires could otherwise renew itself for ever.
    let left = admin.expires().filter(|_| role == Role::Admin);
    let left = left.map(|end| Timestamp::now().duration_until(end).try_into().unwrap_or_default());
    let lifetime = wanted.expires_in.map(Duration::from_secs).into_iter().chain(left).min();
    let token = Tokens::managed_by(admin.manager()).create(&wanted.name, role, lifetime).await?;
    Ok(Created(TokenText { token: token.expose_secret().to_owned() }))
}

pub(super) async fn revoke(
    admin: Admin,
    State(app): State<Arc<App>>,
    Body(ByName { name }): Body<ByName<TokenName>>,
) -> Answer<Done> {
    Tokens::managed_by(admin.manager()).revoke(&name).await.map_err(|error| match error.code() {
        // The named token is unknown, not the request's own, so this is no 401.
        ErrorCode::UnknownToken => Problem::new(StatusCode::NOT_FOUND, error),
        _ => error.into(),
    })?;
    cut_off_revoked(&app, &admin).await
}

/// Ends at once, in this process, the streams and calls of whoever has just lost access.
pub(super) async fn cut_off_revoked(app: &App, holder: &Holder) -> Answer<Done> {
    if let Some(members) = app.members() {
        members.review(holder.toolbox.owner()).await;
    }
    Ok(Json(Done {}))
}
