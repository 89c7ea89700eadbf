//! Kitbag's one HTTP client: pooling, proxies, private CAs, and a policy on what may be dialled.
//!
//! It repeats no request that may have run, and no redirect takes a credential to another origin. Its errors
//! say whether a request was sent, and name only a URL's origin, since the rest can hold a secret.
//!
//! ```
//! use kitbag_core::ErrorCode;
//! use kitbag_net::{Method, Net, NetConfig, Request};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> kitbag_core::Result<()> {
//! let net = Net::new(NetConfig::default().with_policy("loopback".parse()?));
//! let request = Request::new(Method::POST, kitbag_net::parse_url("http://127.0.0.1:8080/notes")?);
//! let error = net.send(request.with_body("text/plain", "hello")).await.unwrap_err();
//! assert_eq!(error.code(), ErrorCode::AddressRefused);
//! # Ok(())
//! # }
//! ```

mod body;
mod client;
mod config;
mod cookies;
mod failure;
mod net;
mod policy;
mod redirect;
mod request;
mod response;
mod sse;

pub use bytes::Bytes;
pub use config::NetConfig;
pub use cookies::CookieJar;
pub use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
pub use net::Net;
pub use policy::{AddressClass, AddressPolicy};
pub use redirect::Referral;
pub use request::{Request, parse_url};
pub use response::Response;
pub use sse::{SseEvent, SseParser};
pub use url::Url;
