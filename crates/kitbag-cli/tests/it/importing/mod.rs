//! importing.
