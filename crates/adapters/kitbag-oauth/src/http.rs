//! The HTTP requests to an issuer, with their limits on time, size and redirects.

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, HttpUrl, Result};
use kitbag_net::{Method, Net, Request, Response};
use url::Url;

use crate::refusal::one_line;

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Http(Net);

pub(crate) enum Body {
    Form(String),
    Json(String),
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    async fn read(response: Response) -> Result<Self> {
        let (status, origin) = (response.status(), response.url().origin().ascii_serialization());
        let (body, is_cut) = response.cut(MAX_ANSWER_BYTES).await?;
        // A long error page is fine, since only its status matters.
        if is_cut && status.is_success() {
            let message = format!("the answer of {origin} is larger than {MAX_ANSWER_BYTES} bytes");
            return Err(
                Error::new(ErrorCode::TooLarge, message).with_hint("check that the URL is the issuer's")
            );
        }
        Ok(Self { status: status.as_u16(), body })
    }

    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub(crate) fn is_transient_failure(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }
}

impl Http {
    pub(crate) fn new(net: Net) -> Self {
        Self(net)
    }

    /// Fetches metadata. It carries no credential, so it may be redirected.
    pub(crate) async fn get(&self, url: &str) -> Result<Reply> {
        let response = self.0.follow(request(Method::GET, confidential("the URL", url)?)?).await?;
        confidential("the redirect to", response.url().as_str())?;
        Reply::read(response).await
    }

    /// Fetches what `token` gives access to, and follows no redirect.
    pub(crate) async fn get_with_token(&self, url: &str, token: &str) -> Result<Reply> {
        let request = request(Method::GET, confidential("the URL", url)?)?;
        Reply::read(
            self.0.send(request.with_secret_header("authorization", &format!("Bearer {token}"))?).await?,
        )
        .await
    }

    /// Sends `body` once, and follows no redirect.
    pub(crate) async fn post(&self, url: &Url, body: Body, authorization: Option<&str>) -> Result<Reply> {
        let request = request(Method::POST, url.clone())?;
        let mut request = match body {
            Body::Form(body) => request.with_body("application/x-www-form-urlencoded", body),
            Body::Json(body) => request.with_body("application/json", body),
        };
        if let Some(authorization) = authorization {
            request = request.with_secret_header("authorization", authorization)?;
        }
        let response = self.0.send(request).await.map_err(|error| match error.code() {
            // The usual advice, to check what the call did, is of no use to someone who is logging in.
            ErrorCode::Timeout | ErrorCode::Uncertain => error.with_hint("try again"),
            _ => error,
        })?;
        if response.status().is_redirection() {
            // The target is not shown, since it can quote the request.
            let message = format!("{} answered with a redirect, which is not followed", shown(url.as_str()));
            return Err(Error::new(ErrorCode::RedirectRefused, message)
                .with_hint("give the final addresses as `oauth.authorizationUrl` and `oauth.tokenUrl`"));
        }
        Reply::read(response).await
    }
}

fn request(method: Method, url: Url) -> Result<Request> {
    Request::new(method, url).with_timeout(DEADLINE).with_header("accept", "application/json")
}

/// Parses a URL, and refuses it unless it is HTTPS or on loopback. `what` names the URL in the error.
pub(crate) fn confidential(what: &str, text: &str) -> Result<Url> {
    let is_safe = |url: &Url| url.as_str().parse().is_ok_and(|url: HttpUrl| url.is_confidential());
    Url::parse(text).ok().filter(is_safe).ok_or_else(|| {
        Error::new(
            ErrorCode::AddressRefused,
            format!("{what} `{}` is neither HTTPS nor on loopback", shown(text)),
        )
        .with_hint("have it served over HTTPS")
    })
}

/// A URL as an error may show it.
pub(crate) fn shown(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or(url);
    match Url::parse(url) {
        Ok(parsed) if parsed.password().is_some() => one_line(&parsed.origin().ascii_serialization()),
        _ => one_line(url),
    }
}
