//! The error codes of JSON-RPC, and those that MCP adds.

/// The message is not JSON.
pub const PARSE_ERROR: i64 = -32700;
/// The message is JSON, and not a request.
pub const INVALID_REQUEST: i64 = -32600;
/// The method is not offered.
pub const METHOD_NOT_FOUND: i64 = -32601;
/// The parameters are wrong, or name an unknown tool.
pub const INVALID_PARAMS: i64 = -32602;
/// The receiver failed.
pub const INTERNAL_ERROR: i64 = -32603;
/// There is no such resource.
pub const RESOURCE_NOT_FOUND: i64 = -32002;
/// An HTTP header disagrees with the body.
pub const HEADER_MISMATCH: i64 = -32020;
/// The request needs a capability that the client did not declare.
pub const MISSING_CLIENT_CAPABILITY: i64 = -32021;
/// The server does not speak the request's revision of MCP.
pub const UNSUPPORTED_PROTOCOL_VERSION: i64 = -32022;
