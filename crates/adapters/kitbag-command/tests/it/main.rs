//! The command driver, with real processes.

#![allow(clippy::unwrap_used)]

mod arguments;
mod contract;
mod git;
mod lifetime;
mod output;
mod tool;
