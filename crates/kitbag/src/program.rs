//! Finds a tool's program.

use std::path::PathBuf;

use kitbag_core::{Process, Result};
use kitbag_process::Program;

/// The file that `process` would start, or why it cannot. `search_path` is searched after the current `PATH`.
pub fn locate_program(process: &Process, search_path: Option<&str>) -> Result<PathBuf> {
    Program::new(process).with_search_path(search_path).locate()
}
