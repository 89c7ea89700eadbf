//! A request's query, and the paging of lists.

use std::{borrow::Cow, fmt::Display, str::FromStr};

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Problem, SEE_THE_DOCUMENT,
    extract::unreadable,
    route::{Described, Operation},
};

const DEFAULT_LIMIT: usize = 200;
const MAX_LIMIT: usize = 1000;

/// The parameters of a route. `T` has to deny unknown fields, since a mistyped filter would pass for no filter.
pub(super) struct Query<T>(pub(super) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs)).map(Self).map_err(
            |error| {
                let name = error.path().to_string();
                let is_known = name != "." && name.len() < 100;
                let part = if is_known {
                    format!("the query's `{}`", name.escape_debug())
                } else {
                    "the query".to_owned()
                };
                Problem::new(StatusCode::BAD_REQUEST, unreadable(&part, &error.inner().to_string()))
            },
        )
    }
}

impl<T: JsonSchema> Described for Query<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes_parameters::<T>("query");
    }
}

/// The most items of a page.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "usize")]
pub(super) struct Limit(usize);

impl Default for Limit {
    fn default() -> Self {
        Self(DEFAULT_LIMIT)
    }
}

impl TryFrom<usize> for Limit {
    type Error = String;

    fn try_from(limit: usize) -> Result<Self, String> {
        (1..=MAX_LIMIT)
            .contains(&limit)
            .then_some(Self(limit))
            .ok_or_else(|| format!("it is not between 1 and {MAX_LIMIT}"))
    }
}

impl JsonSchema for Limit {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Limit".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = "The most items of a page.";
        json_schema!({ "type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT, "description": description })
    }
}

/// The `nextCursor` of the page before.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Cursor(String);

/// Which page of a list is wanted. The cursor is the key of the last item of the page before.
pub(super) struct Paging<C> {
    pub(super) limit: usize,
    pub(super) cursor: Option<C>,
}

impl<C: FromStr<Err: Display>> Paging<C> {
    pub(super) fn new(Limit(limit): Limit, cursor: Option<Cursor>) -> Result<Self, Problem> {
        let cursor = cursor.map(|Cursor(text)| text.parse()).transpose().map_err(|error| {
            Problem::usage(
                StatusCode::BAD_REQUEST,
                format!("`cursor` cannot be read: {error}"),
                SEE_THE_DOCUMENT,
            )
        })?;
        Ok(Self { limit, cursor })
    }
}

impl<C: Display> Paging<C> {
    /// The page at the start of `items`, and the next cursor if there are more.
    pub(super) fn cut<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        key: impl Fn(&T) -> C,
    ) -> (Vec<T>, Option<String>) {
        let mut items = items.into_iter();
        let page: Vec<_> = items.by_ref().take(self.limit).collect();
        let next = items.next().and(page.last()).map(|last| key(last).to_string());
        (page, next)
    }

    /// The page of a whole list, which is in the order of its keys.
    pub(super) fn of<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        key: impl Fn(&T) -> C,
    ) -> (Vec<T>, Option<String>)
    where
        C: Ord,
    {
        let is_past = |item: &T| self.cursor.as_ref().is_some_and(|cursor| key(item) <= *cursor);
        self.cut(items.into_iter().skip_while(is_past), &key)
    }
}
