//! The traits that Kitbag's adapters implement.
