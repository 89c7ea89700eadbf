//! managing.
