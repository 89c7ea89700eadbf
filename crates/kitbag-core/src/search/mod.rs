//! Search: which actions fit a query, and how they are shown to a model in few bytes.

mod describe;
mod fields;
mod index;
mod meaning;
mod operation;
mod outline;
mod query;
mod ranking;
mod results;
mod terms;

pub(crate) use self::index::Index;
pub use self::{meaning::Passages, query::SearchQuery, results::SearchResults};
