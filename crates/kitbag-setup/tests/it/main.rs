//! Configs and projects, in scratch folders.

#![allow(clippy::unwrap_used)]

mod clients;
mod project;
