//! The shape in which search results are shown, to agents and to scripts.

use crate::{ActionId, Effect, JsonText, ObjectWriter, Visible};
use serde::Serialize;

use crate::portable_schema;

/// Search results, which serialize as `{"results":[{"id","name","description","inputSchema"}]}`.
#[derive(Clone, Debug, Serialize)]
pub struct SearchResults<'a> {
    results: Vec<Hit<'a>>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Hit<'a> {
    id: &'a ActionId,
    name: &'a str,
    description: &'a str,
    input_schema: JsonText,
    #[serde(skip)]
    effect: Effect,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_only: Option<bool>,
}

impl<'a> SearchResults<'a> {
    /// How many results a search gives unless it asks for another number.
    pub const DEFAULT_LIMIT: usize = 5;

    /// The results for these hits, in their order.
    pub fn new(hits: impl IntoIterator<Item = &'a Visible>) -> Self {
        let results = hits.into_iter().map(|Visible { action, .. }| Hit {
            id: action.id(),
            name: action.exposed_name(),
            description: action.description(),
            input_schema: portable_schema(action.input_schema()),
            effect: action.effect(),
            read_only: None,
        });
        Self { results: results.collect() }
    }

    /// Adds `"readOnly": true` to those that only read.
    #[must_use]
    pub fn marking_reads(mut self) -> Self {
        self.results.iter_mut().for_each(|hit| hit.read_only = (hit.effect == Effect::Read).then_some(true));
        self
    }

    /// The results as JSON text.
    pub fn to_json(&self) -> JsonText {
        ObjectWriter::default().with("results", &self.results).finish()
    }
}
