//! The driver against a server on loopback, which records what it receives.

#![allow(clippy::unwrap_used)]

mod answers;
mod contract;
mod failures;
mod imports;
mod requests;
mod support;
