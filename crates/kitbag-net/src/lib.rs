//! Builds the HTTP client for all of Kitbag's traffic.
