//! The official MCP conformance suite, run against the built binary. `docs/conformance.md` has the results.

mod needs_node;
