//! Grants of access, and the people who have signed in.

use std::sync::Arc;

use axum::extract::State;
use kitbag_core::{Error, ErrorCode, Grantee, LoadoutName, Role};
use kitbag_engine::{AccessGrant, Person};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    App, Problem,
    answer::{Answer, Created, Done, Json},
    extract::{Admin, Body},
    query::{Paged, Unfiltered},
    tokens::{cut_off_revoked, role_of},
};

#[derive(Serialize, JsonSchema)]
pub(super) struct Grants {
    grants: Vec<AccessGrant>,
}

pub(super) async fn grants(admin: Admin) -> Answer<Grants> {
    Ok(Json(Grants { grants: admin.manager().grants().await? }))
}

/// It takes either `loadout` or `"admin": true`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NamedGrant {
    /// `group:NAME` or `user:ADDRESS`.
    to: Grantee,
    loadout: Option<LoadoutName>,
    #[serde(default)]
    admin: bool,
}

impl NamedGrant {
    fn parse(self) -> Result<AccessGrant, Problem> {
        Ok(AccessGrant::new(self.to, &role_of(self.admin, self.loadout)?))
    }
}

pub(super) async fn add_grant(
    admin: Admin,
    Body(named): Body<NamedGrant>,
) -> Result<Created<AccessGrant>, Problem> {
    let grant = named.parse()?;
    if grant.role() == Role::Admin && admin.expires().is_some() {
        let error = Error::new(
            ErrorCode::Forbidden,
            "a token that expires cannot make an admin, who would outlast it",
        );
        return Err(error.with_hint("ask an admin who has signed in, or the operator").into());
    }
    admin.manager().add_grant(&grant).await?;
    Ok(Created(grant))
}

pub(super) async fn remove_grant(
    admin: Admin,
    State(app): State<Arc<App>>,
    Body(named): Body<NamedGrant>,
) -> Answer<Done> {
    admin.manager().remove_grant(&named.parse()?).await?;
    cut_off_revoked(&app, &admin).await
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct PersonPage {
    people: Vec<Person>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn list(admin: Admin, Paged(_, paging): Paged<Unfiltered, usize>) -> Answer<PersonPage> {
    let (people, next_cursor) = paging.by_position(admin.manager().people().await?);
    Ok(Json(PersonPage { people, next_cursor }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Removal {
    /// The person's name or id.
    name: String,
    /// With `true`, their sign-ins end and their accounts are deleted.
    removed: bool,
}

pub(super) async fn set_removed(
    admin: Admin,
    State(app): State<Arc<App>>,
    Body(Removal { name, removed }): Body<Removal>,
) -> Answer<Done> {
    match removed {
        true => admin.manager().remove_person(&name).await?,
        false => admin.manager().restore_person(&name).await?,
    }
    cut_off_revoked(&app, &admin).await
}
