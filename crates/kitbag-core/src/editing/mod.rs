//! Edits that change a part of a tool or a loadout, and leave the rest as it is.

mod keys;
mod loadout;
mod rename;
mod tool;

pub use loadout::{LoadoutEdit, LoadoutLimit};
pub use rename::Rename;
pub use tool::ToolEdit;
