//! A request, and how an endpoint's secrets get into one.

use std::{cell::RefCell, fmt, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use kitbag_core::{Endpoint, Error, ErrorCode, Result, SecretName, fill_secrets};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::{CookieJar, failure::origin};

const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// `:` stays unescaped in a path, since some services require that in their tokens.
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
    /// How long the request may take, up to the end of the response body.
    pub timeout: Option<Duration>,
    pub(crate) cookies: Option<CookieJar>,
    /// Values that no redirect may send to another origin, in any part of the request.
    pub(crate) secrets: Vec<String>,
    /// The query parameters that a redirect within the origin does not drop.
    pub(crate) kept_query: Vec<String>,
    /// Further headers that follow a redirect to another origin, beside the standard ones.
    pub(crate) portable_headers: Vec<HeaderName>,
    pub(crate) has_left_origin: bool,
    /// A server on the internet has redirected this request, so on another origin it may reach no loopback or private
    /// address.
    pub(crate) is_from_the_internet: bool,
    changes_nothing: bool,
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Request({} {})", self.method, origin(&self.url))
    }
}

impl Request {
    /// A request without headers, a body or a timeout.
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
            timeout: None,
            cookies: None,
            secrets: Vec::new(),
            kept_query: Vec::new(),
            portable_headers: Vec::new(),
            has_left_origin: false,
            is_from_the_internet: false,
            changes_nothing: false,
        }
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
        let in_path = RefCell::new(Vec::new());
        let url = fill_secrets(endpoint.url.as_str(), |name| match secret(name)? {
            "." | ".." => Err(invalid_value(name.as_str(), "a URL's path")),
            value => {
                in_path.borrow_mut().push(value);
                Ok(utf8_percent_encode(value, SEGMENT).to_string())
            }
        })?;
        let mut request =
            in_path.take().into_iter().fold(Self::new(method, parse_url(&url)?), Self::with_secret);
        let is_sent = |name: &&SecretName| !endpoint.auth_optional || secret(name).is_ok();
        for name in endpoint.secret_query.iter().filter(is_sent) {
            let [key, value] = [name.as_str(), secret(name)?].map(|text| utf8_percent_encode(text, QUERY));
            let before = request.url.query().filter(|it| !it.is_empty()).map(|it| format!("{it}&"));
            request.url.set_query(Some(&format!("{}{key}={value}", before.unwrap_or_default())));
            request = request.with_secret(secret(name)?).with_kept_query(name.as_str());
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

    /// Sets a header that is not a secret.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self> {
        let (name, value) = parse_header(name, value)?;
        self.headers.insert(name, value);
        Ok(self)
    }

    /// Sets a header that a redirect may take to another origin.
    pub fn with_portable_header(mut self, name: &str, value: &str) -> Result<Self> {
        let (name, value) = parse_header(name, value)?;
        self.portable_headers.push(name.clone());
        self.headers.insert(name, value);
        Ok(self)
    }

    /// Sets a header that is never printed, and whose value never follows a redirect to another origin.
    pub fn with_secret_header(mut self, name: &str, secret: &str) -> Result<Self> {
        let (name, mut value) = parse_header(name, secret)?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(self.with_secret(secret))
    }

    /// Names a text that no redirect may take to another origin, in a URL or in the body.
    #[must_use]
    pub fn with_secret(mut self, secret: &str) -> Self {
        // In `Bearer TOKEN`, only the token is the secret.
        self.secrets.extend(secret.split_whitespace().next_back().map(str::to_owned));
        self
    }

    /// Keeps the query parameter `name` through a redirect within the origin that leaves it out.
    #[must_use]
    pub fn with_kept_query(mut self, name: &str) -> Self {
        self.kept_query.push(name.to_owned());
        self
    }

    /// Sends the jar's cookies, and keeps there those that the answer sets.
    #[must_use]
    pub fn with_cookies(mut self, jar: &CookieJar) -> Self {
        self.cookies = Some(jar.clone());
        self
    }

    /// Marks a POST that changes nothing, such as a GraphQL query, so that it is sent again after a 301 or 302.
    #[must_use]
    pub fn repeatable(mut self) -> Self {
        self.changes_nothing = true;
        self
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

    pub(crate) fn is_repeatable(&self) -> bool {
        self.changes_nothing || self.method.is_safe()
    }
}

fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
    parsed.ok_or_else(|| invalid_value(name, "a header"))
}

fn invalid_value(name: &str, place: &str) -> Error {
    Error::new(ErrorCode::NotSent, format!("the value of `{}` cannot stand in {place}", name.escape_debug()))
        .with_hint("give it again, on one line and without control characters")
}
