//! Listing, searching and calling actions.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use kitbag_core::{Action, Exposure, Input, JsonText, LoadoutName, ObjectWriter, Visible};
use kitbag_engine::{CallRequest, ResultPart, ResultQuery};
use serde::Deserialize;

use super::{
    Answer, Json, Problem,
    extract::{Body, Holder},
    object,
    query::Query,
};
use crate::{
    http::headers::{KEY, single, unquoted},
    tokens,
};

pub(super) fn entry(action: &Action, exposure: Option<Exposure>) -> ObjectWriter {
    (object().with("id", action.id()).with("name", action.exposed_name()))
        .with("description", action.description())
        .with("exposure", &exposure)
        .with("effect", &action.effect())
}

pub(super) fn shown(visible: &Visible) -> ObjectWriter {
    entry(&visible.action, Some(visible.exposure))
}

pub(super) async fn get(holder: Holder, mut query: Query) -> Answer {
    let (id, words, tool): (Option<String>, Option<String>, Option<String>) =
        (query.optional("id")?, query.optional("q")?, query.optional("tool")?);
    let loadout = query.optional("loadout")?;
    let paging = query.paging::<usize>()?;
    let view = holder.view(loadout).await?.current().await?;
    if let Some(id) = id {
        let visible = view.find(&id)?;
        let schemas = shown(visible)
            .with("inputSchema", &kitbag_core::with_listed_names(visible.action.input_schema()));
        return Ok(schemas.with("outputSchema", &visible.action.definition().output_schema).into());
    }
    let mut found: Vec<&Visible> = match words.filter(|words| !words.trim().is_empty()) {
        Some(words) => {
            let through_page = paging.cursor.unwrap_or(0).saturating_add(paging.limit + 1);
            let most = if tool.is_some() { usize::MAX } else { through_page };
            view.search(&words, most.min(view.actions().len())).await
        }
        None => view.actions().collect(),
    };
    found.retain(|visible| tool.as_ref().is_none_or(|id| visible.tool.id().as_str() == id));
    let (page, next) = paging.of((1..).zip(found), |&(position, _)| position);
    let actions: Vec<_> = page.into_iter().map(|(_, visible)| shown(visible).finish()).collect();
    Ok(object().with("actions", &actions).with_some("nextCursor", next).into())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    id: String,
    input: Option<JsonText>,
    loadout: Option<LoadoutName>,
}

/// A client that hangs up cancels its call, unless that has a key.
pub(super) async fn call(holder: Holder, headers: HeaderMap, Body(call): Body<Call>) -> Answer {
    let input = call.input.map(|text| Input::parse(&text, holder.toolbox.limits())).transpose()?;
    let mut request =
        CallRequest::new(call.id, input.unwrap_or_default()).with_caller(Arc::clone(&holder.caller));
    let key = single(&headers, KEY).map_err(|_| {
        Problem::usage(
            StatusCode::BAD_REQUEST,
            "the `Idempotency-Key` cannot be read",
            "give it once, in ASCII",
        )
    })?;
    if let Some(key) = key {
        request = request.with_key(unquoted(key).parse()?);
    }
    let live = holder.view(call.loadout).await?;
    let result =
        holder.principal.unless_revoked(live.call(request)).await.ok_or_else(tokens::not_accepted)??;
    Ok(Json(result.as_json().clone()))
}

pub(super) async fn result(holder: Holder, mut query: Query) -> Answer {
    let mut wanted = ResultQuery::new(query.required::<String>("handle")?);
    wanted.offset = query.optional("offset")?.unwrap_or_default();
    (wanted.search, wanted.pointer) = (query.optional("search")?, query.optional("pointer")?);
    wanted.part = match query.optional::<String>("part")?.as_deref() {
        None | Some("text") => ResultPart::Text,
        Some("result") => ResultPart::Result,
        Some(_) => {
            return Err(Problem::usage(
                StatusCode::BAD_REQUEST,
                "there is no such `part`",
                "use `text` or `result`",
            ));
        }
    };
    let loadout = query.optional("loadout")?;
    query.finish()?;
    let page = holder.view(loadout).await?.read_result(&wanted, &*holder.caller).await?;
    Ok(Json(page.as_json().clone()))
}
