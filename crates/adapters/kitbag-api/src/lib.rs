//! Kitbag's driver for HTTP APIs and GraphQL endpoints.
