//! The sessions of the built-in agent.

use kitbag_agent::Sessions;
use kitbag_core::{JsonText, SessionId};
use kitbag_ports::{Record, sessions::Page};

use super::{
    Answer, Json, Problem,
    extract::{Admin, Body, ById},
    object,
    query::{Paging, Query},
};

pub(super) async fn get(admin: Admin, mut query: Query) -> Answer {
    let id: Option<SessionId> = query.optional("id")?;
    let (paging, sessions) = (query.paging::<SessionId>()?, Sessions::of(&admin.toolbox));
    let Some(id) = id else {
        let found = sessions.list(paging.cursor.as_ref(), paging.limit + 1).await?;
        let (page, next) = paging.cut(found, |session| session.id.clone());
        return Ok(object().with("sessions", &page).with_some("nextCursor", next).into());
    };
    let session = sessions.get(&id).await?;
    let (runs, account) = (sessions.runs(&id, Page::default()).await?, sessions.meter(&id).account().await?);
    Ok(object().with("session", &session).with("runs", &runs).with("account", &account).into())
}

pub(super) async fn messages(admin: Admin, query: Query) -> Answer {
    let (sessions, id, paging) = known(&admin, query).await?;
    listed("messages", &paging, sessions.messages(&id, page(&paging)).await?)
}

pub(super) async fn events(admin: Admin, query: Query) -> Answer {
    let (sessions, id, paging) = known(&admin, query).await?;
    listed("events", &paging, sessions.events(&id, page(&paging)).await?)
}

async fn known(admin: &Admin, mut query: Query) -> Result<(Sessions, SessionId, Paging<u64>), Problem> {
    let (sessions, id) = (Sessions::of(&admin.toolbox), query.required("id")?);
    let paging = query.paging()?;
    sessions.get(&id).await?;
    Ok((sessions, id, paging))
}

fn page(paging: &Paging<u64>) -> Page {
    Page::new(paging.cursor.unwrap_or(0), Some(paging.limit + 1))
}

/// Each item gets its `position`, from which a client can follow the list.
fn listed(name: &str, paging: &Paging<u64>, found: Vec<(u64, impl Record)>) -> Answer {
    let (page, next) = paging.cut(found, |&(position, _)| position);
    let items = page.iter().map(|(position, item)| {
        Ok(object().with("position", position).with_members(&item.encode()?, &[]).finish())
    });
    let items: Vec<JsonText> = items.collect::<kitbag_core::Result<_>>()?;
    Ok(object().with(name, &items).with_some("nextCursor", next).into())
}

pub(super) async fn cancel(admin: Admin, Body(ById { id }): Body<ById<SessionId>>) -> Answer {
    let (sessions, label) = (Sessions::of(&admin.toolbox), format!("toolbox.cancel_session:{id}"));
    Json::of(&admin.audited(&label, sessions.cancel(&id)).await?)
}

pub(super) async fn delete(admin: Admin, Body(ById { id }): Body<ById<SessionId>>) -> Answer {
    let (sessions, label) = (Sessions::of(&admin.toolbox), format!("toolbox.delete_session:{id}"));
    admin.audited(&label, sessions.remove(&id)).await?;
    Ok(object().into())
}
