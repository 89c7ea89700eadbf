//! Agents' own config files, as definitions, secrets and warnings.

mod client;
mod own;

pub use client::Client;
pub use own::{OWN_NAME, OwnEntry, own_entries};
