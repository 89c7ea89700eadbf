//! OAuth 2.1 logins for Kitbag's tools, as the MCP authorization specification describes them.
//!
//! [`OAuthAuthorizer`] finds a tool's issuer, registers a client, runs the authorization code grant with
//! PKCE or the client credentials grant, and refreshes tokens. It stores nothing and opens no browser.
//! [`OpenIdProvider`] signs the people of a team in with their own provider.
//!
//! ```
//! use kitbag_core::{Endpoint, OAuth};
//! use kitbag_oauth::OAuthAuthorizer;
//! use kitbag_ports::{Authorizer, LoginRequest, LoginStart};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> kitbag_core::Result<()> {
//! // An API without discovery names its endpoints, so beginning a login sends nothing.
//! let mut settings = OAuth::default();
//! settings.client_id = Some("my-app".to_owned());
//! settings.authorization_url = Some("https://example.com/authorize".parse()?);
//! settings.token_url = Some("https://example.com/token".parse()?);
//! let mut request = LoginRequest::new(Endpoint::new("https://api.example.com".parse()?));
//! request.endpoint.oauth = Some(settings);
//! request.redirect_uri = Some("http://127.0.0.1:8765/callback".to_owned());
//!
//! let start = OAuthAuthorizer::new(kitbag_net::Net::default()).begin(request).await?;
//! assert!(matches!(start, LoginStart::Browser { url, .. } if url.contains("code_challenge_method=S256")));
//! # Ok(())
//! # }
//! ```

mod assertion;
mod authorizer;
mod browser;
mod client;
mod discovery;
mod http;
mod issuer;
mod openid;
mod record;
mod refusal;
mod scopes;
mod token;

pub use authorizer::OAuthAuthorizer;
pub use openid::{OpenIdProvider, OpenIdSettings};
