//! Editing in place: each command changes what it names, and nothing else.

mod loadouts;
mod renaming;
mod setting;

use serde_json::Value;

use crate::support::{Ran, User, words};

/// Runs a command whose arguments have no spaces.
fn run(user: &User, line: &str) -> Ran {
    user.run(&words(line))
}

#[track_caller]
fn exported(user: &User) -> Value {
    serde_json::from_str(&user.ok(&["export", "--format", "json"])).unwrap()
}
