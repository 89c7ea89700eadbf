//! Kitbag's driver for HTTP APIs and GraphQL endpoints.
//!
//! [`ApiDriver`] runs `api` and `graphql` tools, and imports their actions from an OpenAPI document or a
//! GraphQL schema. [`build_request`] shows what a call would send, without sending it.
//!
//! ```
//! use kitbag_core::{Input, ToolDefinition};
//! use kitbag_ports::Credentials;
//!
//! let notes: ToolDefinition = serde_json::from_str(r#"{
//!     "id": "notes",
//!     "source": { "type": "api", "baseUrl": "https://notes.example/v1" },
//!     "actions": [{ "name": "get", "target": { "method": "GET", "path": "/notes/{id}" } }]
//! }"#)?;
//! let input = Input::try_from(serde_json::json!({ "id": "a/b", "full": true }))?;
//! let request = kitbag_api::build_request(&notes, &notes.actions[0], &input, &Credentials::default())?;
//! assert_eq!(request.url.as_str(), "https://notes.example/v1/notes/a%2Fb?full=true");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod answer;
mod discover;
mod documents;
mod driver;
mod excerpt;
mod exchange;
mod graphql_answer;
mod pinned_redirects;
mod request;
mod shown_headers;

pub use discover::inspect;
pub use driver::ApiDriver;
pub use request::build_request;
