//! The driver against the fixture, the contract suites and the reference servers.

#![allow(clippy::unwrap_used)]

mod calls;
mod contract;
mod discovery;
mod ending;
mod http;
mod real;
mod relay;
mod rig;
mod start;
