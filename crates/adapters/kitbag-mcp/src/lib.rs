//! Kitbag's driver for MCP servers.
