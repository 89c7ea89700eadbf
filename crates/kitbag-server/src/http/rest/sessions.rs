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
    query::{Paged, Paging},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedSessions {
    /// Show this session.
    id: Option<SessionId>,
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
    Paged(wanted, paging): Paged<WantedSessions, SessionId>,
) -> Answer<ListOrOne<SessionPage, SessionDetails>> {
    let sessions = Sessions::of(&admin.toolbox);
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

pub(super) async fn messages(
    admin: Admin,
    Paged(wanted, paging): Paged<WantedHistory, u64>,
) -> Answer<MessagePage> {
    let (sessions, id) = (sessions_with(&admin, &wanted.id).await?, wanted.id);
    let (messages, next_cursor) = positioned(&paging, sessions.messages(&id, page(&paging)).await?)?;
    Ok(Json(MessagePage { messages, next_cursor }))
}

pub(super) async fn events(
    admin: Admin,
    Paged(wanted, paging): Paged<WantedHistory, u64>,
) -> Answer<EventPage> {
    let (sessions, id) = (sessions_with(&admin, &wanted.id).await?, wanted.id);
    let (events, next_cursor) = positioned(&paging, sessions.events(&id, page(&paging)).await?)?;
    Ok(Json(EventPage { events, next_cursor }))
}

/// The owner's sessions. Fails if `id` is not among them, since an unknown session would otherwise seem to be empty.
async fn sessions_with(admin: &Admin, id: &SessionId) -> Result<Sessions, Problem> {
    let sessions = Sessions::of(&admin.toolbox);
    sessions.get(id).await?;
    Ok(sessions)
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
