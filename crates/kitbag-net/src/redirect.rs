//! Follows redirects, so that no credential leaves its origin and nothing that may have run is sent again.

use std::time::Instant;

use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use kitbag_core::{Error, ErrorCode, Result};
use percent_encoding::percent_decode;
use url::Url;

use crate::{
    Net, Request, Response, body,
    failure::{USE_THE_TARGET, origin},
};

const MAX_REDIRECTS: usize = 10;
/// The headers that follow a redirect to another origin. Any other header could be a key that the user did not mark as
/// secret.
const PORTABLE: [HeaderName; 8] = [
    header::ACCEPT,
    header::ACCEPT_ENCODING,
    header::ACCEPT_LANGUAGE,
    header::CONTENT_ENCODING,
    header::CONTENT_TYPE,
    header::IF_MATCH,
    header::IF_NONE_MATCH,
    header::RANGE,
];
/// A secret shorter than this can appear in a text by chance, so it matches only as a whole word.
const SHORT_SECRET_BYTES: usize = 8;

/// The redirect by which a server answered a request that may have changed something.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Referral {
    /// 303, which says that the server accepted the request, or 302, which does not say whether it did.
    pub status: StatusCode,
    /// The redirect's headers.
    pub headers: HeaderMap,
    /// Why the redirect's target could not be fetched. The response is then the redirect itself.
    pub failure: Option<Error>,
}

/// What a redirect asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    /// The same request, at another URL.
    Repeat,
    /// A GET for the result.
    Fetch,
}

impl Net {
    /// Sends a request, asks for a compressed answer, and follows up to ten redirects under the address policy.
    ///
    /// Each hop is made by [`Request::moved_to`]. A request that may change something is sent again only after a 307 or
    /// 308. After a 302 or 303 its result is fetched with a GET, and the response has a [`Referral`]. If that GET
    /// fails, the failure goes in the `Referral` and is not returned as an error, since the error's code could wrongly
    /// say that nothing has run.
    pub async fn follow(&self, request: Request) -> Result<Response> {
        self.follow_if(request, |_| Ok(())).await
    }

    /// Like [`follow`](Self::follow), but `admit` can refuse the URL of each hop.
    pub async fn follow_if(
        &self,
        mut request: Request,
        admit: impl Fn(&Url) -> Result<()> + Sync,
    ) -> Result<Response> {
        body::ask_for_compression(&mut request);
        let deadline = request.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut chain = Chain { net: self, admit: &admit, deadline, left: MAX_REDIRECTS };
        let (request, response) = chain.walk(request).await?;
        let Some(target) = response.redirect() else { return Ok(response) };
        let referral =
            Referral { status: response.status(), headers: response.headers().clone(), failure: None };
        let fetched = async {
            let request = chain.next(request, Step::Fetch, target)?;
            Box::pin(chain.walk(request)).await?.1.require_success().await
        };
        Ok(match fetched.await {
            Ok(result) => result.with_referral(referral),
            Err(error) => response.with_referral(Referral { failure: Some(error), ..referral }),
        })
    }
}

/// The state of one chain of redirects.
struct Chain<'a> {
    net: &'a Net,
    admit: &'a (dyn Fn(&Url) -> Result<()> + Sync),
    deadline: Option<Instant>,
    left: usize,
}

impl Chain<'_> {
    /// Follows redirects until a final response, or until a redirect after which a request that changes something may
    /// have run.
    async fn walk(&mut self, mut request: Request) -> Result<(Request, Response)> {
        loop {
            let response = self.net.send(request.clone()).await?;
            request.is_from_the_internet |= response.is_from_the_internet;
            let Some(target) = response.redirect() else {
                // This challenge comes from another origin, so a new token for the tool would never be sent there.
                if request.has_left_origin && response.unauthorized().is_some() {
                    let message = format!(
                        "the request was redirected to {}, which wants credentials (HTTP {}), and none go to another origin",
                        shown(&request.url, &request.secrets),
                        response.status().as_u16(),
                    );
                    return Err(Error::new(ErrorCode::RedirectRefused, message).with_hint(USE_THE_TARGET));
                }
                return Ok((request, response));
            };
            let step = step(&request, response.status(), &target)?;
            if step == Step::Fetch && !request.is_repeatable() {
                return Ok((request, response));
            }
            request = self.next(request, step, target)?;
        }
    }

    fn next(&mut self, mut request: Request, step: Step, target: Url) -> Result<Request> {
        self.left = self.left.checked_sub(1).ok_or_else(|| {
            refused(&request, &target, &format!("it comes after {MAX_REDIRECTS} others"))
                .with_hint("check the URL and its credentials: the redirects may form a loop")
        })?;
        if step == Step::Fetch {
            request.become_get();
        }
        request.timeout = self.deadline.map(|end| end.saturating_duration_since(Instant::now()));
        let request = request.moved_to(target)?;
        (self.admit)(&request.url)?;
        Ok(request)
    }
}

fn step(request: &Request, status: StatusCode, target: &Url) -> Result<Step> {
    let (from, to) = (request.url.path(), target.path());
    // The same path on another origin, or with a trailing slash added or removed.
    let is_same_resource = (request.url.origin() != target.origin() || from != to)
        && from.trim_end_matches('/') == to.trim_end_matches('/');
    match status {
        StatusCode::SEE_OTHER => Ok(Step::Fetch),
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => Ok(Step::Repeat),
        _ if request.is_repeatable() => Ok(Step::Repeat),
        StatusCode::FOUND if !is_same_resource => Ok(Step::Fetch),
        // The resource has moved. A GET of it would pass for the result of a change that was never made.
        _ => {
            let why = format!("HTTP {} does not say whether the {} ran", status.as_u16(), request.method);
            Err(refused(request, target, &why).with_hint(format!("check its effect; {USE_THE_TARGET}")))
        }
    }
}

impl Request {
    /// Points this request at a URL that its server has named.
    ///
    /// On the same origin the request keeps its headers and its secret query parameters. On another origin it keeps
    /// only headers such as `Accept`, and loses each query parameter that holds a secret. A later redirect back does
    /// not restore them. The move is refused if a secret would still be sent, or if it goes from HTTPS to HTTP.
    pub fn moved_to(mut self, mut target: Url) -> Result<Self> {
        if target.scheme() != "https" && target.scheme() != self.url.scheme() {
            return Err(refused(&self, &target, "it is not HTTPS"));
        }
        let _ = (target.set_username(""), target.set_password(None));
        target.set_fragment(None);
        let mut query: Vec<_> = pairs(&target).collect();
        if target.origin() == self.url.origin() {
            let is_lost = |name: &str| {
                self.kept_query.iter().any(|kept| kept == name)
                    && pairs(&target).all(|it| name_of(it) != name)
            };
            query.extend(pairs(&self.url).filter(|pair| is_lost(&name_of(pair))));
        } else {
            query.retain(|pair| !holds_secret(pair.as_bytes(), &self.secrets));
            let rest = [target.host_str().unwrap_or_default(), target.path()].map(str::as_bytes);
            if rest.into_iter().chain(self.body.as_deref()).any(|part| holds_secret(part, &self.secrets)) {
                return Err(refused(&self, &target, "it would take a secret to another origin"));
            }
            let is_portable = |(name, value): &(&HeaderName, &HeaderValue)| {
                !value.is_sensitive() && (PORTABLE.contains(name) || self.portable_headers.contains(name))
            };
            let kept = self.headers.iter().filter(is_portable);
            self.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
            self.kept_query.clear();
            self.has_left_origin = true;
        }
        // Rewrite the query only if it changed, since a signed link has to stay the same byte for byte.
        if !query.iter().copied().eq(pairs(&target)) {
            let query = query.join("&");
            target.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        }
        self.url = target;
        Ok(self)
    }

    /// Turns the request into a GET, unless it is a HEAD. Drops the body, and the content, precondition and idempotency
    /// headers.
    fn become_get(&mut self) {
        if self.method != Method::HEAD {
            self.method = Method::GET;
        }
        self.body = None;
        let is_dropped = |name: &&HeaderName| {
            ["content-", "if-", "idempotency-"].iter().any(|start| name.as_str().starts_with(start))
        };
        for name in self.headers.keys().filter(is_dropped).cloned().collect::<Vec<_>>() {
            self.headers.remove(name);
        }
    }
}

/// The pairs of a query, as they are written.
fn pairs(url: &Url) -> impl Iterator<Item = &str> {
    url.query().into_iter().flat_map(|query| query.split('&'))
}

fn name_of(pair: &str) -> String {
    url::form_urlencoded::parse(pair.as_bytes()).next().map(|(name, _)| name.into_owned()).unwrap_or_default()
}

/// Whether `text` holds any of `secrets`. It decodes several times, since a URL inside another URL is percent-encoded
/// again. It ignores case, since host names are lower-cased.
fn holds_secret(text: &[u8], secrets: &[String]) -> bool {
    let mut text = text.to_ascii_lowercase();
    for _ in 0..4 {
        if secrets.iter().any(|secret| holds(&text, secret.to_ascii_lowercase().as_bytes())) {
            return true;
        }
        text = percent_decode(&text).map(|byte| byte.to_ascii_lowercase()).collect();
    }
    false
}

fn holds(text: &[u8], secret: &[u8]) -> bool {
    let is_edge = |byte: Option<&u8>| !byte.is_some_and(u8::is_ascii_alphanumeric);
    memchr::memmem::find_iter(text, secret).any(|at| {
        secret.len() >= SHORT_SECRET_BYTES
            || (is_edge(text[..at].last()) && is_edge(text.get(at + secret.len())))
    })
}

/// A URL without its query, and with `…` for what repeats a secret.
fn shown(url: &Url, secrets: &[String]) -> String {
    let safe = |part: &str| if holds_secret(part.as_bytes(), secrets) { "…" } else { part }.to_owned();
    let path: Vec<_> = url.path().split('/').map(safe).collect();
    safe(&format!("{}{}", safe(&origin(url)), path.join("/")))
}

fn refused(request: &Request, target: &Url, why: &str) -> Error {
    let (from, to) = (origin(&request.url), shown(target, &request.secrets));
    Error::new(ErrorCode::RedirectRefused, format!("{from} redirects to {to}, which was not followed: {why}"))
        .with_hint(USE_THE_TARGET)
}
