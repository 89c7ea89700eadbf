//! Agents' own config files, as definitions, secrets and warnings.

mod client;
mod config;
mod entry;
mod id;
mod lift;
mod own;
mod suspect;
mod variables;

pub use client::Client;
pub use config::{Config, Origin, Server, Surroundings, read_config};
pub use id::ids_for;
pub use own::{OWN_NAME, OwnEntry, own_entries};
pub use suspect::{holds_secret, plain_secrets};
