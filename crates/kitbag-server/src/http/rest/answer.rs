//! The bodies that handlers answer with.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use kitbag_core::{Error, ErrorCode, Revision};
use kitbag_engine::Outcome;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Problem,
    route::{Described, Operation},
};
use crate::http::reply::{JSON, UNCACHED_JSON};

pub(super) type Answer<T> = Result<Json<T>, Problem>;

/// A JSON body that must not be cached.
pub(super) struct Json<T>(pub(super) T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        match serde_json::to_string(&self.0) {
            Ok(text) => (UNCACHED_JSON, text).into_response(),
            Err(error) => {
                Problem::from(Error::new(ErrorCode::Io, format!("the answer cannot be encoded: {error}")))
                    .into_response()
            }
        }
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives::<T>(StatusCode::OK, JSON);
    }
}

/// A JSON body with the status 201.
pub(super) struct Created<T>(pub(super) T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Described for Created<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives::<T>(StatusCode::CREATED, JSON);
    }
}

/// The answer of a route that gives a list, or one thing if the query names it.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline, description = "A page of the list, or the one item that the query names.")]
pub(super) enum ListOrOne<List, One> {
    List(List),
    One(Box<One>),
}

/// What an edit did.
#[derive(Serialize, JsonSchema)]
pub(super) struct Edited {
    /// The newest revision after it.
    revision: Revision,
    /// What was repaired, left out or looks wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<String>,
}

impl From<Outcome> for Json<Edited> {
    fn from(Outcome { revision, warnings, .. }: Outcome) -> Self {
        Self(Edited { revision, warnings: warnings.iter().map(ToString::to_string).collect() })
    }
}

/// It was done, and there is nothing to tell.
#[derive(Serialize, JsonSchema)]
pub(super) struct Done {}
