//! The model providers, through their public API.

#![allow(clippy::unwrap_used)]

#[cfg(feature = "local")]
mod hub;
#[cfg(feature = "local")]
mod local;
mod remote;
