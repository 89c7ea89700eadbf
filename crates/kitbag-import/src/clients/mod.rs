//! Agents' own config files, as definitions, secrets and warnings.

mod client;
mod config;
mod entry;
mod id;
mod inherited;
mod lift;
mod own;
mod rules;
mod suspect;
mod variables;
mod written;

pub use client::Client;
pub use config::{Config, Obstacle, Origin, Server, Surroundings, known_projects, read_config};
pub use id::ids_for;
pub use own::{OWN_NAME, OwnEntry, own_entries};
pub use rules::{Decision, Rule, RuleForm, RuleLimit, Rules, SwitchedOff, read_rules};
pub use suspect::{holds_secret, plain_secrets};
pub use written::secrets_in;
