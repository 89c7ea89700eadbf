//! Agents' own config files: finding them, importing their servers, and adding Kitbag to them.

mod installation;
mod places;

pub use installation::{InstallState, Installation};
pub use kitbag_import::clients::{Client, OwnEntry};
pub use places::Places;
