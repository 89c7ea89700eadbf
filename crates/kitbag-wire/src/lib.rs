//! JSON-RPC framing that keeps MCP messages as their source sent them.
