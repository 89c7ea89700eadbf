//! The official MCP conformance suite, run against the built binary. `docs/testing.md` has the results.

mod needs_node;
