//! A request, and how an endpoint's secrets get into one.

use std::{fmt, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use kitbag_core::{Endpoint, Error, ErrorCode, Result, SecretName, fill_secrets};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::failure::origin;

const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Some tokens hold a `:` that their service wants to see as it is.
const SEGMENT: &AsciiSet = &QUERY.remove(b':');

/// Parses an `http` or `https` URL. The error does not repeat it.
pub fn parse_url(text: &str) -> Result<Url> {
    let cause = match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
        Ok(_) => "its scheme is not `http` or `https`".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::new(ErrorCode::InvalidDefinition, format!("the URL is not valid: {cause}"))
        .with_hint("write it as `https://host[:port]/path`"))
}

/// One request. Printing it shows only its method and origin.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The method.
    pub method: Method,
    /// The URL, which can hold secrets.
    pub url: Url,
    /// The headers. Those that hold secrets are marked sensitive.
    pub headers: HeaderMap,
    /// The body.
    pub body: Option<Bytes>,
    /// How long it may take, to the end of the answer's body.
    pub timeout: Option<Duration>,
    has_secret_url: bool,
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Request({} {})", self.method, origin(&self.url))
    }
}

impl Request {
    /// A request without headers, a body or a timeout.
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: None, timeout: None, has_secret_url: false }
    }

    /// A GET.
    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    /// A request to `endpoint`, with its headers, and with each secret where the definition puts it.
    ///
    /// `bearer` is the token of a login. It is left out if the endpoint has its own `Authorization`.
    pub fn to_endpoint<'a>(
        method: Method,
        endpoint: &Endpoint,
        secret: impl Fn(&SecretName) -> Result<&'a str>,
        bearer: Option<&str>,
    ) -> Result<Self> {
        let url = fill_secrets(endpoint.url.as_str(), |name| match secret(name)? {
            "." | ".." => Err(unfit(name.as_str(), "a URL's path")),
            value => Ok(utf8_percent_encode(value, SEGMENT).to_string()),
        })?;
        let mut request = Self::new(method, parse_url(&url)?);
        request.has_secret_url = url != endpoint.url.as_str() || !endpoint.secret_query.is_empty();
        let is_sent = |name: &&SecretName| !endpoint.auth_optional || secret(name).is_ok();
        for name in endpoint.secret_query.iter().filter(is_sent) {
            let [key, value] = [name.as_str(), secret(name)?].map(|text| utf8_percent_encode(text, QUERY));
            let before = request.url.query().filter(|it| !it.is_empty()).map(|it| format!("{it}&"));
            request.url.set_query(Some(&format!("{}{key}={value}", before.unwrap_or_default())));
        }
        for (name, value) in &endpoint.headers {
            request = request.with_header(name, value)?;
        }
        for name in endpoint.secret_headers.iter().filter(is_sent) {
            request = request.with_secret_header(name.as_str(), secret(name)?)?;
        }
        match bearer.filter(|_| !endpoint.has_own_authorization()) {
            Some(token) => request.with_secret_header("Authorization", &format!("Bearer {token}")),
            None => Ok(request),
        }
    }

    /// Sets a header that is no secret.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self> {
        let (name, value) = parse_header(name, value)?;
        self.headers.insert(name, value);
        Ok(self)
    }

    /// Sets a header that is never printed, and never follows a redirect.
    pub fn with_secret_header(mut self, name: &str, value: &str) -> Result<Self> {
        let (name, mut value) = parse_header(name, value)?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(self)
    }

    /// Sets the body and its media type, which must be visible ASCII.
    #[must_use]
    pub fn with_body(mut self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        self.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        self.body = Some(body.into());
        self
    }

    /// Sets the timeout.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    pub(crate) fn carries_credential(&self) -> bool {
        self.has_secret_url
            || !self.url.username().is_empty()
            || self.url.password().is_some()
            || self.headers.values().any(HeaderValue::is_sensitive)
            || [header::AUTHORIZATION, header::COOKIE].iter().any(|name| self.headers.contains_key(name))
    }
}

fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
    parsed.ok_or_else(|| unfit(name, "a header"))
}

fn unfit(name: &str, place: &str) -> Error {
    Error::new(ErrorCode::NotSent, format!("the value of `{}` cannot stand in {place}", name.escape_debug()))
        .with_hint("give it again, on one line and without control characters")
}
