//! Identifies OAuth clients, and checks their redirect URIs. All clients are public, and use PKCE.

use axum::{extract::Request, http::StatusCode, response::Response};
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::{Issuer, RETURN_PATH, Refusal, Sealed, invalid};
use crate::http::guard::is_loopback;

/// The client id of the server's own console.
pub(super) const CONSOLE: &str = "console";
const MAX_NAME_CHARS: usize = 80;
/// A registration becomes the client's id, which has to fit in a URL.
const MAX_REGISTERED_BYTES: usize = 2048;
/// An authorization request is stored in a cookie, so its URIs have to be short.
const MAX_URI_BYTES: usize = 512;
/// Schemes that a browser handles itself, and that therefore cannot belong to an application.
const BROWSERS_SCHEMES: [&str; 10] =
    ["about", "blob", "data", "file", "filesystem", "ftp", "javascript", "vbscript", "ws", "wss"];

/// Fetches client ID metadata documents.
#[async_trait]
pub trait ClientDocuments: Send + Sync + 'static {
    /// Fetches the body at an `https` URL. Anybody can choose the URL, so an implementation has to limit the size and the time,
    /// and follow no redirect.
    async fn fetch(&self, url: &str) -> Result<Vec<u8>>;
}

/// What a client says of itself.
#[derive(Deserialize)]
struct Metadata {
    client_id: Option<String>,
    client_name: Option<String>,
    #[serde(default)]
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Registration {
    pub(super) name: String,
    redirect_uris: Vec<String>,
}

impl Metadata {
    fn into_registration(self) -> Registration {
        // Keep only letters, digits and ASCII punctuation, so that a name cannot reorder the text around it with bidi controls.
        let is_plain = |c: &char| c.is_alphanumeric() || *c == ' ' || c.is_ascii_punctuation();
        let name: String = self
            .client_name
            .iter()
            .flat_map(|name| name.chars())
            .filter(is_plain)
            .take(MAX_NAME_CHARS)
            .collect();
        let name = if name.trim().is_empty() { "A client without a name" } else { name.trim() }.to_owned();
        Registration { name, redirect_uris: self.redirect_uris }
    }
}

impl Registration {
    /// The redirect URI that a request names, if the client has registered it. A client with only one may leave it out.
    pub(super) fn redirect(&self, asked: Option<&str>) -> Result<String> {
        let only = if let [only] = &self.redirect_uris[..] { Some(only.as_str()) } else { None };
        let is_own = |asked: &&str| {
            // A native client listens on whichever port is free (RFC 8252).
            let on_any_port = without_loopback_port(asked);
            let fits = |own: &String| {
                own == asked || (on_any_port.is_some() && without_loopback_port(own) == on_any_port)
            };
            is_safe_redirect(asked) && self.redirect_uris.iter().any(fits)
        };
        asked.or(only).filter(is_own).map(str::to_owned).ok_or_else(|| {
            invalid(
                "the client asks to be sent back to an address that it has not registered",
                "remove the server from the client, and add it again",
            )
        })
    }
}

pub(super) fn is_on_loopback(url: &Url) -> bool {
    url.scheme() == "http" && url.host_str().is_some_and(is_loopback)
}

fn without_loopback_port(text: &str) -> Option<Url> {
    let mut url = text.parse().ok().filter(is_on_loopback)?;
    url.set_port(None).ok().map(|()| url)
}

/// Whether a redirect URI uses HTTPS, loopback, or an application's own scheme.
fn is_safe_redirect(text: &str) -> bool {
    text.len() <= MAX_URI_BYTES
        && text.parse().is_ok_and(|url: Url| {
            let is_confidential = url.scheme() != "http" || is_on_loopback(&url);
            is_confidential
                && !BROWSERS_SCHEMES.contains(&url.scheme())
                && url.fragment().is_none()
                && !has_userinfo(&url)
        })
}

fn has_userinfo(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Finds the client with this id. If it has a metadata document, also returns that document's host.
pub(super) async fn find(issuer: &Issuer, id: &str) -> Result<(Registration, Option<String>)> {
    if id == CONSOLE {
        return Ok((
            Registration { name: "The console".to_owned(), redirect_uris: vec![issuer.url(RETURN_PATH)] },
            None,
        ));
    }
    if id.starts_with("https://") {
        return read_document(issuer, id).await;
    }
    match issuer.unseal(id).await? {
        Some(Sealed::Client(registration)) => Ok((registration, None)),
        _ => Err(invalid(
            "the client is not registered here",
            "remove the server from the client, and add it again",
        )),
    }
}

async fn read_document(issuer: &Issuer, id: &str) -> Result<(Registration, Option<String>)> {
    let unfit = |why: &str| {
        invalid(
            format!("the client's metadata document {why}"),
            "tell the client's makers, or try again later",
        )
    };
    // Parsing drops `.` and `..`, so a URL that had those differs from its text.
    let is_fit =
        |url: &Url| url.as_str() == id && url.path() != "/" && url.fragment().is_none() && !has_userinfo(url);
    let url = id
        .parse()
        .ok()
        .filter(|url| id.len() <= MAX_URI_BYTES && is_fit(url))
        .ok_or_else(|| unfit("has no fit URL"))?;
    let (members, terms) = issuer.parts()?;
    let documents = terms.documents.as_ref().ok_or_else(|| unfit("is not read by this server"))?;
    let _turn = terms
        .fetches
        .try_acquire()
        .map_err(|_| Error::new(ErrorCode::Busy, "too many clients' documents are being fetched"))?;
    // The cause is only logged, since it would tell a stranger which hosts the server can reach.
    let bytes = documents.fetch(id).await.map_err(|error| {
        members.log_refusal("a client's metadata document cannot be fetched", &error);
        unfit("cannot be fetched")
    })?;
    let metadata: Metadata = serde_json::from_slice(&bytes).map_err(|_| unfit("is not valid"))?;
    if metadata.client_id.as_deref() != Some(id) {
        return Err(unfit("is of another client"));
    }
    let is_public = metadata.token_endpoint_auth_method.as_deref().is_none_or(|method| method == "none");
    if !is_public && !metadata.token_endpoint_auth_methods_supported.iter().any(|method| method == "none") {
        return Err(unfit("needs a way to authenticate other than `none`"));
    }
    Ok((metadata.into_registration(), url.host_str().map(str::to_owned)))
}

/// Dynamic registration (RFC 7591). The id is the registration itself, sealed, so strangers cannot fill the store.
pub(super) async fn register(issuer: Issuer, request: Request) -> Response {
    let registering = async {
        let metadata: Metadata = serde_json::from_slice(&issuer.body(request).await?).map_err(|_| {
            Refusal(
                "invalid_client_metadata",
                invalid("the body is not a client's metadata", "send a JSON object"),
            )
        })?;
        let registration = metadata.into_registration();
        let uris = &registration.redirect_uris;
        if uris.is_empty()
            || !uris.iter().all(|uri| is_safe_redirect(uri))
            || uris.concat().len() > MAX_REGISTERED_BYTES
        {
            let hint = format!(
                "give up to {MAX_REGISTERED_BYTES} bytes of them, each with HTTPS, on loopback, or with an application's own scheme"
            );
            return Err(Refusal(
                "invalid_redirect_uri",
                invalid("the `redirect_uris` are missing or unsafe", hint),
            ));
        }
        let mut answer = json!({
            "client_name": registration.name,
            "redirect_uris": uris,
            "token_endpoint_auth_method": "none",
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
        });
        answer["client_id"] = issuer.seal(Sealed::Client(registration)).await?.into();
        Ok(answer)
    };
    issuer.answer(StatusCode::CREATED, registering.await)
}
