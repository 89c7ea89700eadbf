//! Listing, searching and calling actions.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use kitbag_core::{
    Action, ActionId, Effect, Exposure, JsonText, LoadoutName, RunOnceKey, SearchQuery, ToolResult, Visible,
};
use kitbag_engine::{CallRequest, ResultPart, ResultQuery};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Problem,
    answer::{Answer, Json, ListOrOne},
    extract::{Body, Holder, needs_admin},
    query::{Paged, Query},
    route::{Described, Operation},
};
use crate::http::headers::{KEY, single, unquoted};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Action")]
pub(super) struct ActionEntry {
    id: ActionId,
    /// Its name in an MCP listing.
    name: String,
    description: String,
    /// How the loadout shows it, or `null` if that does not grant it.
    exposure: Option<Exposure>,
    effect: Effect,
}

impl ActionEntry {
    pub(super) fn of(action: &Action, exposure: Option<Exposure>) -> Self {
        let (name, description) = (action.exposed_name().to_owned(), action.description().to_owned());
        Self { id: action.id().clone(), name, description, exposure, effect: action.effect() }
    }

    pub(super) fn shown(visible: &Visible) -> Self {
        Self::of(&visible.action, Some(visible.exposure))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedActions {
    /// Show this action.
    id: Option<String>,
    /// Search for this.
    q: Option<String>,
    /// Only this tool's.
    tool: Option<String>,
    /// Use this loadout's view. For admins.
    loadout: Option<LoadoutName>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ActionPage {
    actions: Vec<ActionEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ActionDetails {
    #[serde(flatten)]
    action: ActionEntry,
    input_schema: JsonText,
    output_schema: Option<JsonText>,
}

pub(super) async fn get(
    holder: Holder,
    Paged(wanted, paging): Paged<WantedActions, usize>,
) -> Answer<ListOrOne<ActionPage, ActionDetails>> {
    let WantedActions { id, q: words, tool, loadout } = wanted;
    let view = holder.view(loadout).await?.current().await?;
    if let Some(id) = id {
        let visible = view.find(&id)?;
        let details = ActionDetails {
            action: ActionEntry::shown(visible),
            input_schema: kitbag_core::with_listed_names(visible.action.input_schema()),
            output_schema: visible.action.definition().output_schema.clone(),
        };
        return Ok(Json(ListOrOne::One(details.into())));
    }
    let mut found: Vec<&Visible> = match words.filter(|words| !words.trim().is_empty()) {
        Some(words) => {
            let through_page =
                paging.cursor.unwrap_or(0).saturating_add(paging.limit + 1).min(view.actions().len());
            match tool.as_deref().map(|id| view.find_tool(id)).transpose() {
                Ok(only) => view.search(SearchQuery::new(&words).in_tool(only), through_page).await,
                Err(_) => Vec::new(),
            }
        }
        None => view.actions().collect(),
    };
    found.retain(|visible| tool.as_ref().is_none_or(|id| visible.tool.id().as_str() == id));
    let (page, next_cursor) = paging.by_position(found);
    let actions = page.into_iter().map(ActionEntry::shown).collect();
    Ok(Json(ListOrOne::List(ActionPage { actions, next_cursor })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Call {
    id: String,
    #[schemars(extend("type" = ["object", "null"]))]
    input: Option<JsonText>,
    /// Call under this loadout. For admins.
    loadout: Option<LoadoutName>,
}

#[derive(JsonSchema)]
pub(super) struct CallHeaders {
    /// Run the call at most once for this key.
    #[schemars(rename = "Idempotency-Key")]
    pub(super) key: Option<RunOnceKey>,
}

impl<S: Sync> FromRequestParts<S> for CallHeaders {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let key = single(&parts.headers, KEY).map_err(|_| {
            Problem::usage(
                StatusCode::BAD_REQUEST,
                "the `Idempotency-Key` cannot be read",
                "give it once, in ASCII",
            )
        })?;
        Ok(Self { key: key.map(|key| unquoted(key).parse()).transpose()? })
    }
}

impl Described for CallHeaders {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes_parameters::<Self>("header");
    }
}

/// An MCP tool result, as the tool wrote it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Result", extend("type" = "object", "properties" = {
    "content": { "type": "array", "items": { "type": "object" } },
    "structuredContent": {},
    "isError": { "type": "boolean" },
}))]
pub(super) struct CallResult(JsonText);

impl From<ToolResult> for Json<CallResult> {
    fn from(result: ToolResult) -> Self {
        Self(CallResult(result.as_json().clone()))
    }
}

/// A client that hangs up cancels its call, unless that has a key.
pub(super) async fn call(holder: Holder, headers: CallHeaders, Body(call): Body<Call>) -> Answer<CallResult> {
    let reservation = Arc::new(holder.begin_call()?);
    let input = holder.parse_input(call.input)?;
    let mut request = CallRequest::new(call.id, input.unwrap_or_default())
        .with_caller(Arc::clone(&holder.caller))
        .holding(reservation);
    if let Some(key) = headers.key {
        request = request.with_key(key);
    }
    let live = holder.view(call.loadout).await?;
    Ok(holder.unless_revoked(live.call(request)).await?.into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedPart {
    /// The handle in its preview.
    handle: String,
    /// The byte to start at.
    #[serde(default)]
    offset: usize,
    /// Text to find.
    search: Option<String>,
    /// A JSON pointer into it.
    pointer: Option<String>,
    /// Its text, or all of it.
    #[serde(default)]
    part: ResultPart,
    /// Give all of it at once, and without a fence. For admins and people.
    #[serde(default)]
    whole: bool,
    /// Use this loadout's view. For admins.
    loadout: Option<LoadoutName>,
}

pub(super) async fn result(holder: Holder, Query(wanted): Query<WantedPart>) -> Answer<CallResult> {
    if wanted.whole && !holder.is_admin() && holder.person.is_none() {
        return Err(needs_admin("reading past the loadout's budget").into());
    }
    let mut query = ResultQuery::new(wanted.handle);
    query.whole = wanted.whole;
    (query.offset, query.search, query.pointer, query.part) =
        (wanted.offset, wanted.search, wanted.pointer, wanted.part);
    Ok(holder.view(wanted.loadout).await?.read_result(&query, &*holder.caller).await?.into())
}
