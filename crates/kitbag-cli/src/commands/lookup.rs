//! What `script` and `session` share: listing the newest items, and finding an item by a prefix of its id.

use std::{fmt::Display, str::FromStr};

use kitbag::Error;

use crate::failure::usage;

/// Stands for the newest item, in place of an id.
pub(super) const LAST: &str = "last";

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// Show only the newest N
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    pub(super) limit: usize,
}

/// An id that sorts just after all ids with this prefix, so that listing backwards from it finds them first.
pub(super) fn after_prefix<Id: FromStr>(prefix: &str) -> Option<Id> {
    if prefix.is_empty() {
        return None;
    }
    // `z` sorts after every character of an id.
    format!("{prefix}z").parse().ok()
}

/// The error for a prefix of several ids. `command` is the one whose `list` shows the `items`.
pub(super) fn ambiguous(prefix: &str, items: &str, [one, other]: [impl Display; 2], command: &str) -> Error {
    usage(
        format!("`{prefix}` is the start of several {items}, such as {one} and {other}"),
        format!("give more of the id; see `kitbag {command} list`"),
    )
}
