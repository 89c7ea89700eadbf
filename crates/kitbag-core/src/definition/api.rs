//! HTTP APIs and GraphQL endpoints, and the documents that describe them.

use std::{path::Path, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Endpoint, HttpMethod, HttpUrl, is_default, process::join};
use crate::{Error, Pattern, Result, id::text_impls};

/// Where an API's document is, such as an OpenAPI description or a GraphQL schema.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Location {
    /// In a file, by its path.
    File(String),
    /// On the network.
    Url(HttpUrl),
}

impl Location {
    /// The path or the URL.
    pub fn as_str(&self) -> &str {
        match self {
            Self::File(path) => path,
            Self::Url(url) => url.as_str(),
        }
    }

    pub(super) fn anchor(&mut self, base: &Path) {
        if let Self::File(path) = self {
            *path = join(base, Path::new(path)).to_string_lossy().into_owned();
        }
    }
}

text_impls!(Location);

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "" => Err(Error::definition("the document's location is empty", "give a path or a URL")),
            _ if text.contains("://") => text.parse().map(Self::Url),
            _ => Ok(Self::File(text.to_owned())),
        }
    }
}

impl Serialize for Location {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// Which of an OpenAPI document's operations become actions, and how. An empty filter keeps all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Keep the operations that have a tag which fits one of these.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<Pattern>,
    /// Keep the operations whose path fits one of these.
    #[serde(skip_serializing_if = "is_default")]
    pub paths: Vec<Pattern>,
    /// Keep the operations with one of these methods.
    #[serde(skip_serializing_if = "is_default")]
    pub methods: Vec<HttpMethod>,
    /// Import response schemas too, so that an answer which breaks its schema is an error.
    #[serde(skip_serializing_if = "is_default")]
    pub check_output: bool,
    /// Follow references to other documents on the network.
    #[serde(skip_serializing_if = "is_default")]
    pub remote_refs: bool,
}

/// An HTTP API.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApiSource {
    /// The base URL, under which every request stays unless its action has servers of its own.
    pub endpoint: Endpoint,
    /// Further origins that an action's own `servers` may be on. They get the tool's headers and secrets, so they are
    /// a part of its [destination](super::Source::destination).
    pub other_origins: Vec<HttpUrl>,
    /// The OpenAPI or Swagger document that its actions are imported from.
    pub openapi: Option<Location>,
    /// How the document's operations are imported.
    pub import: ImportOptions,
}

impl ApiSource {
    /// An API whose actions are written in its definition.
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, other_origins: Vec::new(), openapi: None, import: ImportOptions::default() }
    }

    pub(super) fn check(&self) -> Result<()> {
        // A path here would look as if it limited where requests go, although only the origin is checked.
        let has_path = |url: &HttpUrl| {
            let rest = url.as_str().split_once("://").unwrap_or_default().1;
            rest.trim_end_matches('/').contains(['/', '?', '#'])
        };
        let Some(index) = self.other_origins.iter().position(has_path) else { return Ok(()) };
        let hint = format!("write only `{}`", self.other_origins[index].origin());
        Err(Error::definition("an origin has no path and no query", hint).under(index).under("otherOrigins"))
    }
}

/// A GraphQL endpoint. Unless its definition has actions with targets, they are imported from its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GraphqlSource {
    /// The endpoint.
    pub endpoint: Endpoint,
    /// Its schema, as SDL or as the result of introspection. Without one, the endpoint is introspected.
    pub schema: Option<Location>,
    /// Operations that become the actions, in place of one for each query and mutation field.
    pub operations: Option<Location>,
}

impl GraphqlSource {
    /// A source that gets its schema by introspecting `endpoint`.
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, schema: None, operations: None }
    }
}
