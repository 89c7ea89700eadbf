//! A project's `kitbag.toml`.
