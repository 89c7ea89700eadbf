//! Finds and edits agents' configs, and projects' toolbox files.

pub mod clients;
pub mod project;
