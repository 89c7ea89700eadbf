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
        parse(parts.uri.query().unwrap_or_default(), &[]).map(Self)
    }
}

/// `other_keys` are parameters that the route takes besides those of `T`. They are suggested for a mistyped key.
fn parse<T: DeserializeOwned>(query: &str, other_keys: &[&str]) -> Result<T, Problem> {
    let pairs = form_urlencoded::parse(query.as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs)).map_err(|error| {
        let name = error.path().to_string();
        let is_known = name != "." && name.len() < 100;
        let part =
            if is_known { format!("the query's `{}`", name.escape_debug()) } else { "the query".to_owned() };
        Problem::new(StatusCode::BAD_REQUEST, unreadable(&part, &error.inner().to_string(), other_keys))
    })
}

impl<T: JsonSchema> Described for Query<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes_parameters::<T>("query");
    }
}

/// The parameters of a route that returns a list: its own in `T`, and `limit` and `cursor`, whose key type is `C`.
///
/// The two sets are parsed separately, since `serde(flatten)` cannot deny unknown fields or read numbers from a query.
pub(super) struct Paged<T, C>(pub(super) T, pub(super) Paging<C>);

/// For a list that has no parameters of its own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Unfiltered {}

#[derive(Deserialize, JsonSchema)]
struct PageParameters {
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

const PAGE_KEYS: [&str; 2] = ["limit", "cursor"];

impl<S: Sync, T: DeserializeOwned, C: FromStr<Err: Display>> FromRequestParts<S> for Paged<T, C> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Self::parse(parts.uri.query().unwrap_or_default())
    }
}

impl<T: DeserializeOwned, C: FromStr<Err: Display>> Paged<T, C> {
    fn parse(query: &str) -> Result<Self, Problem> {
        let is_own =
            |pair: &&str| form_urlencoded::parse(pair.as_bytes()).all(|(key, _)| !PAGE_KEYS.contains(&&*key));
        let own = parse(&query.split('&').filter(is_own).collect::<Vec<_>>().join("&"), &PAGE_KEYS)?;
        let PageParameters { limit: Limit(limit), cursor } = parse(query, &[])?;
        let cursor = cursor.map(|Cursor(text)| text.parse()).transpose().map_err(|error| {
            Problem::usage(
                StatusCode::BAD_REQUEST,
                format!("`cursor` cannot be read: {error}"),
                SEE_THE_DOCUMENT,
            )
        })?;
        Ok(Self(own, Paging { limit, cursor }))
    }
}

impl<T: JsonSchema, C> Described for Paged<T, C> {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes_parameters::<T>("query");
        operation.takes_parameters::<PageParameters>("query");
    }
}

/// The most items of a page.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "usize")]
struct Limit(usize);

impl Default for Limit {
    fn default() -> Self {
        Self(DEFAULT_LIMIT)
    }
}

impl TryFrom<usize> for Limit {
    type Error = String;

    fn try_from(limit: usize) -> Result<Self, String> {
        if (1..=MAX_LIMIT).contains(&limit) {
            Ok(Self(limit))
        } else {
            Err(format!("it is not between 1 and {MAX_LIMIT}"))
        }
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
struct Cursor(String);

/// Which page of a list is wanted. The cursor is the key of the last item of the page before.
pub(super) struct Paging<C> {
    pub(super) limit: usize,
    pub(super) cursor: Option<C>,
}

impl Paging<usize> {
    /// The wanted page of a complete list whose items have no key. The cursor is a position in the list.
    pub(super) fn by_position<T>(&self, items: impl IntoIterator<Item = T>) -> (Vec<T>, Option<String>) {
        let (page, next) = self.of((1..).zip(items), |&(position, _)| position);
        (page.into_iter().map(|(_, item)| item).collect(), next)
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

    /// The wanted page of a complete list that is sorted by `key`.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Filter {
        tool: Option<String>,
    }

    #[test]
    fn paging_is_read_beside_a_routes_own_parameters() {
        let Paged(filter, paging) = Paged::<Filter, usize>::parse("%6Cimit=2&tool=a%26b&cursor=7").unwrap();
        assert_eq!((filter.tool.as_deref(), paging.limit, paging.cursor), (Some("a&b"), 2, Some(7)));
        assert_eq!(Paged::<Unfiltered, usize>::parse("").unwrap().1.limit, DEFAULT_LIMIT);
    }

    #[test]
    fn a_mistyped_paging_parameter_is_refused_with_a_suggestion() {
        let refusals = [
            Paged::<Filter, usize>::parse("limt=2").err(),
            Paged::<Unfiltered, usize>::parse("limt=2").err(),
        ];
        for refusal in refusals.map(|refusal| format!("{refusal:?}")) {
            assert!(
                refusal.contains("unknown key `limt`") && refusal.contains("did you mean `limit`?"),
                "{refusal}"
            );
        }
    }
}
