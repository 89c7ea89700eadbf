//! Kitbag's MCP server, independent of the transport.
//!
//! rmcp runs the lifecycle, through [`Lifecycle`]. Requests that carry a tool's own JSON are a
//! [`RawRequest`] instead: rmcp's types would drop unknown fields, reorder keys and round numbers.

mod apps;
mod call;
mod caller;
mod clients;
mod entry;
mod lifecycle;
mod link;
mod listen;
mod listing;
mod offerings;
mod once;
mod parking;
mod request;
mod result;
mod session;
mod tasks;
mod terms;

pub(crate) use caller::{MAX_NOTIFICATION_BACKLOG, Outlet};
pub(crate) use kitbag_wire::Version;
pub(crate) use lifecycle::Lifecycle;
pub(crate) use listen::announce_changes;
pub(crate) use listing::Listings;
pub(crate) use once::Cancellation;
pub(crate) use request::{
    RawMethod, RawRequest, cancelled_id, check_values, panicked, refusal, typed_request,
};
pub(crate) use result::for_client;
pub(crate) use session::Session;
pub(crate) use terms::unsupported;
