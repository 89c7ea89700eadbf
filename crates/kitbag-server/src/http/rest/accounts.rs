//! A person's own accounts for tools, and the clients that they have authorized.

use std::sync::Arc;

use axum::extract::State;
use kitbag_core::{Error, ErrorCode, JsonText, LoadoutName, PersonId, Result, ToolId};
use kitbag_engine::Account;
use kitbag_ports::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    App,
    answer::{Answer, Done, Json},
    credentials::{self, Given},
    extract::{Body, ById, InPerson},
    logins::LoginEnd,
    summary::tool_id,
    tokens::cut_off_revoked,
};
use crate::http::oauth::{
    RETURN_PATH,
    sign_ins::{self, Address, Audience, SignIn},
};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Accounts {
    accounts: Vec<Account>,
    /// The agents that act for the person.
    sign_ins: Vec<Agent>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Agent {
    id: String,
    /// What the client calls itself.
    client: String,
    /// Without one, it has every tool.
    loadout: Option<LoadoutName>,
    #[schemars(with = "kitbag_core::TimeSchema")]
    created: Timestamp,
}

pub(super) async fn list(InPerson { holder, person, own }: InPerson) -> Answer<Accounts> {
    let mut all = sign_ins::all_of(&holder.toolbox, &person.id).await?;
    all.retain(|it| {
        it.stored.client.audience == Audience::Mcp && !it.has_expired() && it.stored.created >= person.since
    });
    all.sort_by_key(|it| it.stored.created);
    let shown = |SignIn { address, stored, .. }: SignIn| Agent {
        id: address.id,
        client: stored.client.name,
        loadout: stored.role.loadout().cloned(),
        created: stored.created,
    };
    Ok(Json(Accounts { accounts: own.accounts().await?, sign_ins: all.into_iter().map(shown).collect() }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AccountSecrets {
    /// The tool.
    id: String,
    /// Whom the link was made for that has led here. It is refused for anybody else.
    person: Option<PersonId>,
    #[schemars(with = "Given")]
    credentials: JsonText,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AccountLogin {
    /// The tool.
    id: String,
    /// Whom the link was made for that has led here. It is refused for anybody else.
    person: Option<PersonId>,
}

impl InPerson {
    fn tool_of_link(&self, id: &str, meant_for: Option<PersonId>) -> Result<ToolId> {
        if meant_for.is_some_and(|meant| meant != self.person.id) {
            let message = format!("this link was made for somebody other than {}", self.person.name);
            return Err(Error::new(ErrorCode::Forbidden, message)
                .with_hint("use the link that your own agent gives you"));
        }
        tool_id(id)
    }
}

pub(super) async fn connect(me: InPerson, Body(given): Body<AccountSecrets>) -> Answer<Done> {
    me.own
        .connect_account(
            &me.tool_of_link(&given.id, given.person)?,
            credentials::parse(Some(given.credentials))?,
        )
        .await?;
    Ok(Json(Done {}))
}

pub(super) async fn disconnect(me: InPerson, Body(ById { id }): Body<ById<String>>) -> Answer<Done> {
    me.own.disconnect_account(&tool_id(&id)?).await?;
    Ok(Json(Done {}))
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct LoginPage {
    /// The page that the person has to open. It leads back to `/callback`.
    authorization_url: String,
}

pub(super) async fn begin_login(
    me: InPerson,
    State(app): State<Arc<App>>,
    Body(login): Body<AccountLogin>,
) -> Answer<LoginPage> {
    let (tool, redirect_uri) =
        (me.tool_of_link(&login.id, login.person)?, format!("{}{RETURN_PATH}", app.origin));
    Ok(Json(LoginPage { authorization_url: me.own.begin_account_login(&tool, &redirect_uri).await? }))
}

pub(super) async fn finish_login(me: InPerson, Body(LoginEnd { id, url }): Body<LoginEnd>) -> Answer<Done> {
    me.own.finish_account_login(&tool_id(&id)?, &url.into()).await?;
    Ok(Json(Done {}))
}

pub(super) async fn end_sign_in(
    me: InPerson,
    State(app): State<Arc<App>>,
    Body(ById { id }): Body<ById<String>>,
) -> Answer<Done> {
    let toolbox = &me.holder.toolbox;
    if let Some(address) = Address::new(toolbox.owner().clone(), me.person.id.clone(), &id) {
        toolbox
            .manage(Arc::clone(&me.holder.caller))
            .record(&format!("sign_out:{id}"), address.end(&**toolbox.store()))
            .await?;
    }
    cut_off_revoked(&app, &me.holder).await
}
