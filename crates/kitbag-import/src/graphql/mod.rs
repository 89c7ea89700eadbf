//! GraphQL schemas and operations.
