//! A response, whose body is read only up to a size limit.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use kitbag_core::{Challenge, Error, ErrorCode, Remedy, Result};
use url::Url;

use crate::{
    Referral,
    body::Body,
    failure::{MAY_HAVE_RUN, USE_THE_TARGET, origin},
};

/// The longest body that an error quotes.
const QUOTED_BYTES: usize = 2000;

/// An answer whose body has not been read. Printing it shows only its status.
pub struct Response {
    status: StatusCode,
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Body,
    has_left_origin: bool,
    /// The response came from a public address, and not through a proxy.
    pub(crate) is_from_the_internet: bool,
    referral: Option<Box<Referral>>,
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Response({})", self.status())
    }
}

impl Response {
    pub(crate) fn new(
        mut response: reqwest::Response,
        method: Method,
        url: Url,
        has_left_origin: bool,
    ) -> Self {
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        Self {
            status,
            method,
            url,
            body: Body::new(response, &headers),
            headers,
            has_left_origin,
            is_from_the_internet: false,
            referral: None,
        }
    }

    pub(crate) fn with_referral(self, referral: Referral) -> Self {
        Self { referral: Some(Box::new(referral)), ..self }
    }

    /// The redirect that answered the original request, if its result had to be fetched with a separate GET.
    pub fn referral(&self) -> Option<&Referral> {
        self.referral.as_deref()
    }

    /// Whether a redirect has led to another origin, so that no credential went along.
    pub fn has_left_origin(&self) -> bool {
        self.has_left_origin
    }

    /// The status.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// The method that was answered. A redirect can have turned it into GET.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// The URL that answered. It can hold secrets.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The first header of this name, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().get(name)?.to_str().ok()
    }

    /// The `Content-Type`, in lower case and without parameters. It is empty if there is none.
    pub fn media_type(&self) -> String {
        let value = self.header("content-type").and_then(|value| value.split(';').next());
        value.unwrap_or_default().trim().to_ascii_lowercase()
    }

    /// The wait that the `Retry-After` header asks for, as a number of seconds or as a date. A past date gives zero.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        // HTTP allows only whole seconds, but some servers send a fraction.
        if let Ok(seconds) = value.parse() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
        let date = httpdate::parse_http_date(value).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    }

    /// The `Bearer` challenge among the `WWW-Authenticate` headers.
    pub fn challenge(&self) -> Option<Challenge> {
        let values = self.headers().get_all(header::WWW_AUTHENTICATE).iter();
        let values: Vec<_> = values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        Challenge::parse(&values.join(", "))
    }

    /// The `Unauthorized` error, with its challenge, for a 401 or a 403 that asks for more scope.
    pub fn unauthorized(&self) -> Option<Error> {
        let problem = match self.status() {
            StatusCode::UNAUTHORIZED => "wants credentials, or other ones (HTTP 401)",
            StatusCode::FORBIDDEN if self.challenge()?.wants_more_scope() => {
                "wants a login with more scopes (HTTP 403)"
            }
            _ => return None,
        };
        let error = Error::new(ErrorCode::Unauthorized, format!("{} {problem}", origin(self.url())))
            .with_remedy(Remedy::Authenticate);
        Some(error.with_challenge(self.challenge()))
    }

    /// Where a redirect leads.
    pub fn redirect(&self) -> Option<Url> {
        let is_redirect = matches!(self.status.as_u16(), 301..=303 | 307 | 308);
        let location = self.headers.get(header::LOCATION).filter(|_| is_redirect)?;
        self.url.join(&String::from_utf8_lossy(location.as_bytes())).ok()
    }

    /// Turns a redirect into `RedirectRefused`. The error names the target without its query, and without any part of
    /// its path that could repeat a secret of the request.
    pub fn refuse_redirect(self) -> Result<Self> {
        let Some(target) = self.redirect() else { return Ok(self) };
        if let Some(failure) = self.referral().and_then(|referral| referral.failure.as_ref()) {
            let (from, status) = (origin(&self.url), self.status);
            let message = format!(
                "{from} answered with HTTP {status}, and what it points to was not fetched: {failure}"
            );
            return Err(Error::new(ErrorCode::RedirectRefused, message).with_hint(MAY_HAVE_RUN));
        }
        // We cannot tell which parts of the request's URL are secrets, so hide all but the short ones, such as `v1` or
        // `mcp`.
        let sent =
            self.url().path().split('/').chain(self.url().query().unwrap_or_default().split(['&', '=']));
        let path = (sent.filter(|part| part.len() >= 8))
            .fold(target.path().to_owned(), |path, part| path.replace(part, "…"));
        let (from, to) = (origin(self.url()), origin(&target));
        let message = format!("{from} redirects to {to}{path}, and the redirect was not followed");
        Err(Error::new(ErrorCode::RedirectRefused, message).with_hint(USE_THE_TARGET))
    }

    /// Turns a status other than 2xx into `Unauthorized`, `RedirectRefused` or `HttpStatus`.
    ///
    /// A short body that is not HTML is quoted. It is the server's text, so redact the error.
    pub async fn require_success(self) -> Result<Self> {
        if self.status().is_success() {
            return Ok(self);
        }
        if let Some(error) = self.unauthorized() {
            return Err(error);
        }
        let response = self.refuse_redirect()?;
        let status = response.status();
        let mut message = format!("{} answered with HTTP {status}", origin(response.url()));
        // A body is quoted whole or not at all, since redaction cannot find a secret that was cut in half.
        if response.media_type() != "text/html"
            && let Ok(body) = response.bytes(QUOTED_BYTES).await
            && !body.trim_ascii().is_empty()
        {
            message = format!("{message}: {}", String::from_utf8_lossy(body.trim_ascii()));
        }
        Err(Error::new(ErrorCode::HttpStatus, message)
            .with_http_status(status.as_u16())
            .with_hint("check the URL, or try again later"))
    }

    /// The next piece of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.body.chunk(&self.url).await
    }

    /// The whole body, decompressed. A body of more than `limit` bytes is `TooLarge`, and is not read to its end.
    pub async fn bytes(mut self, limit: usize) -> Result<Vec<u8>> {
        if self.body.length().is_none_or(|length| length <= limit as u64)
            && let (body, false) = self.read(limit).await?
        {
            return Ok(body);
        }
        let message = format!("the answer of {} is larger than {limit} bytes", origin(self.url()));
        Err(Error::new(ErrorCode::TooLarge, message).with_hint("ask for less, such as one page of it"))
    }

    /// The first `limit` bytes of the body, and whether there was more.
    pub async fn cut(mut self, limit: usize) -> Result<(Vec<u8>, bool)> {
        self.read(limit).await
    }

    async fn read(&mut self, limit: usize) -> Result<(Vec<u8>, bool)> {
        let stated = self.body.length().and_then(|length| usize::try_from(length).ok());
        let mut body = Vec::with_capacity(stated.unwrap_or(0).min(limit));
        while let Some(chunk) = self.chunk().await? {
            let room = limit - body.len();
            body.extend_from_slice(&chunk[..room.min(chunk.len())]);
            if chunk.len() > room {
                return Ok((body, true));
            }
        }
        Ok((body, false))
    }
}
