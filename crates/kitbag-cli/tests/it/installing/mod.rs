//! installing.
