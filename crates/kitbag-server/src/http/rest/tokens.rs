//! An owner's tokens.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::StatusCode};
use kitbag_core::{ErrorCode, LoadoutName};
use kitbag_ports::{ExposeSecret, Timestamp};
use serde::Deserialize;

use super::{
    Answer, App, Json, Problem,
    extract::{Admin, Body, ByName},
    object,
    query::Query,
};
use crate::{Role, TokenName, Tokens, http::principal::Access};

pub(super) async fn list(admin: Admin, query: Query) -> Answer {
    let paging = query.paging::<TokenName>()?;
    let (page, next) = paging.of(Tokens::of(&admin.toolbox).list().await?, |token| token.name.clone());
    Ok(object().with("tokens", &page).with_some("nextCursor", next).into())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Wanted {
    name: TokenName,
    loadout: Option<LoadoutName>,
    #[serde(default)]
    admin: bool,
    expires_in: Option<u64>,
}

pub(super) async fn create(admin: Admin, Body(wanted): Body<Wanted>) -> Result<(StatusCode, Json), Problem> {
    let role = match (wanted.admin, wanted.loadout) {
        (true, None) => Role::Admin,
        (false, Some(loadout)) => Role::Loadout(loadout),
        _ => {
            let hint = r#"give either `loadout` or `"admin": true`"#;
            return Err(Problem::usage(StatusCode::BAD_REQUEST, "the token's role is not clear", hint));
        }
    };
    // An admin token that expires could otherwise renew itself for ever.
    let left = admin.token.expires.filter(|_| role == Role::Admin);
    let left = left.map(|end| Timestamp::now().duration_until(end).try_into().unwrap_or_default());
    let lifetime = wanted.expires_in.map(Duration::from_secs).into_iter().chain(left).min();
    let (tokens, label) = (Tokens::of(&admin.toolbox), format!("toolbox.create_token:{}", wanted.name));
    let token = admin.audited(&label, tokens.create(&wanted.name, role, lifetime)).await?;
    Ok((StatusCode::CREATED, object().with("token", token.expose_secret()).into()))
}

pub(super) async fn revoke(
    admin: Admin,
    State(app): State<Arc<App>>,
    Body(ByName { name }): Body<ByName<TokenName>>,
) -> Answer {
    let (tokens, label) = (Tokens::of(&admin.toolbox), format!("toolbox.revoke_token:{name}"));
    admin.audited(&label, tokens.revoke(&name)).await.map_err(|error| match error.code() {
        // It is not the request's own token that is unknown.
        ErrorCode::UnknownToken => Problem::new(StatusCode::NOT_FOUND, error),
        _ => error.into(),
    })?;
    if let Access::Tokens(members) = &app.access {
        members.review(admin.toolbox.owner()).await;
    }
    Ok(object().into())
}
