//! The keys of `_meta` that belong to one connection.

/// In a modern request: the revision of MCP.
pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
/// In a modern request: the client's name and version.
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
/// In a modern request: what the client can answer.
pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
/// In a modern request: the least severe log line that the client wants.
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
/// In a modern result: the server's name and version.
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// In a modern notification: the id of the `subscriptions/listen` request that it belongs to.
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
/// In a request of either era: what its progress notifications will carry.
pub const PROGRESS_TOKEN: &str = "progressToken";

/// The keys of a request that a relay sets itself, and never passes on.
pub const PER_CONNECTION: &[&str] =
    &[PROTOCOL_VERSION, CLIENT_INFO, CLIENT_CAPABILITIES, LOG_LEVEL, PROGRESS_TOKEN];
