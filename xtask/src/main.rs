//! Housekeeping for the workspace.

fn main() {}
