//! What Kitbag answers over MCP. Nothing here knows how messages travel.
//!
//! rmcp runs the lifecycle, through [`Lifecycle`]. Requests that carry a tool's own JSON are a
//! [`RawRequest`] instead: rmcp's types would drop unknown fields, reorder keys and round numbers.

mod builtin;
mod caller;
mod entry;
mod lifecycle;
mod listing;
mod request;
mod result;
mod session;
mod terms;

pub(crate) use caller::Outlet;
pub(crate) use entry::object_root;
pub(crate) use lifecycle::Lifecycle;
pub(crate) use listing::Listings;
pub(crate) use request::{RawMethod, RawRequest, refusal};
pub(crate) use result::for_client;
pub(crate) use session::Session;
pub(crate) use terms::Version;
