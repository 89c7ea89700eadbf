//! The driver over HTTP.

mod contract;
mod faults;
mod protocol;
pub(crate) mod real;
mod scripted;
pub(crate) mod sse;
