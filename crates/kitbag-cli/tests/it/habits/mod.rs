//! habits.
