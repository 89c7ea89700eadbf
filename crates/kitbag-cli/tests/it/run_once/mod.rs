//! run_once.
