//! Peers and fixtures for Kitbag's own tests.
