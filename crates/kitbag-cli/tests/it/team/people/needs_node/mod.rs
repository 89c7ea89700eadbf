//! The tests of sign-in that need only Node, for the provider.

mod accounts;
mod approvals;
mod grants;
mod protocol;

use super::*;

/// A team in which `eng` is granted the loadout `reader`.
fn readers(api: &HttpServer, flags: &[&str]) -> Team {
    let team = Team::start(reader_of(api), flags);
    team.grant("group:eng", &["--loadout", "reader"]);
    team
}
