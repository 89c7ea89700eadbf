//! What comes of importing an API's description.

use kitbag_core::{Capture, Warning};

/// Tells a model how to give an argument that is sent as a file.
pub(crate) const FILE_NOTE: &str = "A file. Give text as it is, or a `data:` URL, which can name it: \
    data:text/csv;name=a.csv,TEXT or data:image/png;name=a.png;base64,BYTES.";

/// The actions that were made, and what was repaired or left out on the way.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Imported {
    /// One action for each operation that was kept.
    pub capture: Capture,
    /// Faults of the description that did not stop the import.
    pub warnings: Vec<Warning>,
    /// The operations that became no action.
    pub skipped: Vec<Skipped>,
}

/// An operation that became no action.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Its method and path, or in GraphQL its type and name, such as `subscription noteAdded`.
    pub operation: String,
    /// Why the operation was skipped.
    pub reason: String,
}
