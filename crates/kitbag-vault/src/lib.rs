//! Kitbag's secrets, encrypted at rest.
