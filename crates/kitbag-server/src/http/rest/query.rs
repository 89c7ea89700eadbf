//! A request's query, and the paging of lists.

use std::{fmt::Display, str::FromStr};

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};

use super::{Problem, SEE_THE_DOCUMENT};

const DEFAULT_LIMIT: usize = 200;
const MAX_LIMIT: usize = 1000;

pub(super) struct Query(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = serde_urlencoded::from_str(parts.uri.query().unwrap_or_default());
        pairs.map(Self).map_err(|error| wrong(format!("the query cannot be read: {error}")))
    }
}

fn wrong(message: String) -> Problem {
    Problem::usage(StatusCode::BAD_REQUEST, message, SEE_THE_DOCUMENT)
}

impl Query {
    pub(super) fn optional<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>, Problem> {
        let mut given = self.0.extract_if(.., |(key, _)| key == name);
        match (given.next(), given.next()) {
            (None, _) => Ok(None),
            (Some((_, text)), None) => {
                text.parse().map(Some).map_err(|error| wrong(format!("`{name}` cannot be read: {error}")))
            }
            _ => Err(wrong(format!("`{name}` is given twice"))),
        }
    }

    pub(super) fn required<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<T, Problem> {
        self.optional(name)?.ok_or_else(|| wrong(format!("the query lacks `{name}`")))
    }

    /// Refuses what has not been taken, since a mistyped filter would pass for no filter.
    pub(super) fn finish(self) -> Result<(), Problem> {
        let Some((name, _)) = self.0.first() else { return Ok(()) };
        let name = name[..name.floor_char_boundary(100)].escape_debug();
        Err(wrong(format!("the route takes no parameter `{name}`")))
    }

    /// Takes `limit` and `cursor`, and finishes.
    pub(super) fn paging<C: FromStr<Err: Display>>(mut self) -> Result<Paging<C>, Problem> {
        let (limit, cursor) = (self.optional("limit")?.unwrap_or(DEFAULT_LIMIT), self.optional("cursor")?);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(wrong(format!("`limit` is not between 1 and {MAX_LIMIT}")));
        }
        self.finish().map(|()| Paging { limit, cursor })
    }
}

/// Which page of a list is wanted. The cursor is the key of the last item of the page before.
pub(super) struct Paging<C> {
    pub(super) limit: usize,
    pub(super) cursor: Option<C>,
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
