//! One module for each command, or for a few that belong together.

pub(crate) mod add;
pub(crate) mod apply;
pub(crate) mod call;
mod call_input;
mod callback;
pub(crate) mod connection;
pub(crate) mod list;
pub(crate) mod loadout;
pub(crate) mod login;
mod outcome;
pub(crate) mod refresh;
pub(crate) mod revisions;
pub(crate) mod search;
pub(crate) mod serve;
pub(crate) mod show;
pub(crate) mod status;
pub(crate) mod vault;
