//! Kitbag's logger on tracing.
