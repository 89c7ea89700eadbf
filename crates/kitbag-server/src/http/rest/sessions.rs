//! The sessions of the built-in agent.

use kitbag_agent::{Account, Sessions};
use kitbag_core::{JsonText, ObjectWriter, SessionId};
use kitbag_ports::{
    Record,
    sessions::{Page, Run, Session},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Problem,
    answer::{Answer, Done, Json, ListOrOne},
    extract::{Admin, Body, ById},
    query::{Cursor, Limit, Paging, Query},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedSessions {
    /// Show this session.
    id: Option<SessionId>,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SessionPage {
    sessions: Vec<Session>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SessionDetails {
    session: Session,
    #[schemars(with = "Vec<JsonText>")]
    runs: Vec<Run>,
    /// What it has spent.
    #[schemars(with = "JsonText")]
    account: Account,
}

pub(super) async fn get(
    admin: Admin,
    Query(wanted): Query<WantedSessions>,
) -> Answer<ListOrOne<SessionPage, SessionDetails>> {
    let (paging, sessions) = (Paging::new(wanted.limit, wanted.cursor)?, Sessions::of(&admin.toolbox));
    let Some(id) = wanted.id else {
        let found = sessions.list(paging.cursor.as_ref(), paging.limit + 1).await?;
        let (sessions, next_cursor) = paging.cut(found, |session| session.id.clone());
        return Ok(Json(ListOrOne::List(SessionPage { sessions, next_cursor })));
    };
    let session = sessions.get(&id).await?;
    let (runs, account) = (sessions.runs(&id, Page::default()).await?, sessions.meter(&id).account().await?);
    Ok(Json(ListOrOne::One(SessionDetails { session, runs, account }.into())))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedHistory {
    /// The session.
    id: SessionId,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

/// A stored item, with the `position` from which a client can follow its list.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("type" = "object", "properties" = { "position": { "type": "integer" } }, "required" = ["position"]))]
struct Positioned(JsonText);

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct MessagePage {
    messages: Vec<Positioned>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct EventPage {
    events: Vec<Positioned>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn messages(admin: Admin, Query(wanted): Query<WantedHistory>) -> Answer<MessagePage> {
    let (sessions, id, paging) = known(&admin, wanted).await?;
    let (messages, next_cursor) = positioned(&paging, sessions.messages(&id, page(&paging)).await?)?;
    Ok(Json(MessagePage { messages, next_cursor }))
}

pub(super) async fn events(admin: Admin, Query(wanted): Query<WantedHistory>) -> Answer<EventPage> {
    let (sessions, id, paging) = known(&admin, wanted).await?;
    let (events, next_cursor) = positioned(&paging, sessions.events(&id, page(&paging)).await?)?;
    Ok(Json(EventPage { events, next_cursor }))
}

async fn known(admin: &Admin, wanted: WantedHistory) -> Result<(Sessions, SessionId, Paging<u64>), Problem> {
    let (sessions, paging) = (Sessions::of(&admin.toolbox), Paging::new(wanted.limit, wanted.cursor)?);
    sessions.get(&wanted.id).await?;
    Ok((sessions, wanted.id, paging))
}

fn page(paging: &Paging<u64>) -> Page {
    Page::new(paging.cursor.unwrap_or(0), Some(paging.limit + 1))
}

fn positioned(
    paging: &Paging<u64>,
    found: Vec<(u64, impl Record)>,
) -> kitbag_core::Result<(Vec<Positioned>, Option<String>)> {
    let (page, next) = paging.cut(found, |&(position, _)| position);
    let items = page.iter().map(|(position, item)| {
        Ok(Positioned(
            ObjectWriter::default().with("position", position).with_members(&item.encode()?, &[]).finish(),
        ))
    });
    Ok((items.collect::<kitbag_core::Result<_>>()?, next))
}

pub(super) async fn cancel(admin: Admin, Body(ById { id }): Body<ById<SessionId>>) -> Answer<Session> {
    let sessions = Sessions::of(&admin.toolbox);
    Ok(Json(admin.manager().record(&format!("cancel_session:{id}"), sessions.cancel(&id)).await?))
}

pub(super) async fn delete(admin: Admin, Body(ById { id }): Body<ById<SessionId>>) -> Answer<Done> {
    let sessions = Sessions::of(&admin.toolbox);
    admin.manager().record(&format!("delete_session:{id}"), sessions.remove(&id)).await?;
    Ok(Json(Done {}))
}
