//! Follows redirects, so that no credential leaves its origin and nothing that may have run is sent again.

use std::time::Instant;

use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use kitbag_core::{Error, ErrorCode, Result};
use percent_encoding::percent_decode;
use url::Url;

use crate::{Net, Request, Response, body, failure::origin};

const MOST_REDIRECTS: usize = 10;
/// The headers that go along to another origin. Any other can be a key that the user did not mark as one.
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
/// A secret with fewer bytes turns up by chance, so it counts only as a whole word.
const TELLING_BYTES: usize = 8;
const USE_THE_TARGET: &str = "if you trust that address, use it as the URL";

/// The redirect by which a server answered a request that may have changed something.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Referral {
    /// 303, by which the server says that it has taken the request, or 302, which leaves that open.
    pub status: StatusCode,
    /// The redirect's headers.
    pub headers: HeaderMap,
    /// Why the result that it names could not be fetched. The response is then the redirect itself.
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
    /// Each hop is made by [`Request::moved_to`]. A request that may change something is sent again only after a
    /// 307 or 308. After a 302 or 303 its result is fetched with a GET, and the response has a [`Referral`]. No
    /// failure of that GET is an error, since an error's code could say that nothing has run.
    pub async fn follow(&self, request: Request) -> Result<Response> {
        self.follow_if(request, |_| Ok(())).await
    }

    /// The same, and `admit` can refuse the URL of each hop.
    pub async fn follow_if(
        &self,
        mut request: Request,
        admit: impl Fn(&Url) -> Result<()> + Sync,
    ) -> Result<Response> {
        body::ask_for_compression(&mut request);
        let deadline = request.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut chain = Chain { net: self, admit: &admit, deadline, left: MOST_REDIRECTS };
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

struct Chain<'a> {
    net: &'a Net,
    admit: &'a (dyn Fn(&Url) -> Result<()> + Sync),
    deadline: Option<Instant>,
    left: usize,
}

impl Chain<'_> {
    /// Goes on to an answer, or to the redirect after which the request may have run.
    async fn walk(&mut self, mut request: Request) -> Result<(Request, Response)> {
        loop {
            let response = self.net.send(request.clone()).await?;
            request.is_from_the_internet |= response.is_from_the_internet;
            let Some(target) = response.redirect() else {
                // Its challenge is not the tool's, and a new token would not reach it.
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
            refused(&request, &target, &format!("it comes after {MOST_REDIRECTS} others"))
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
    let [from, to] = [&request.url, target].map(|url| (url.origin(), url.path()));
    let is_respelt = from != to && from.1.trim_end_matches('/') == to.1.trim_end_matches('/');
    match status {
        StatusCode::SEE_OTHER => Ok(Step::Fetch),
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => Ok(Step::Repeat),
        _ if request.is_repeatable() => Ok(Step::Repeat),
        StatusCode::FOUND if !is_respelt => Ok(Step::Fetch),
        // The resource has moved. A GET of it would pass for the result of a change that was never made.
        _ => {
            let why = format!("HTTP {} does not say whether the {} ran", status.as_u16(), request.method);
            Err(refused(request, target, &why).with_hint(format!("check its effect; {USE_THE_TARGET}")))
        }
    }
}

impl Request {
    /// This request for a URL that its server has named.
    ///
    /// On the same origin it keeps its headers and its secret query. On another it keeps only headers such as
    /// `Accept`, loses each query parameter that repeats a secret, and gets nothing back if it returns. It is
    /// refused if a secret would still go along, and from HTTPS to HTTP.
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
        // A signed link has to stay as it is, byte for byte.
        if !query.iter().copied().eq(pairs(&target)) {
            let query = query.join("&");
            target.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        }
        self.url = target;
        Ok(self)
    }

    /// Drops the body, and the headers that were about it or about the change.
    fn become_get(&mut self) {
        if self.method != Method::HEAD {
            self.method = Method::GET;
        }
        self.body = None;
        let is_about_it = |name: &&HeaderName| {
            ["content-", "if-", "idempotency-"].iter().any(|start| name.as_str().starts_with(start))
        };
        for name in self.headers.keys().filter(is_about_it).cloned().collect::<Vec<_>>() {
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

/// A URL can be a parameter of another, so a secret can be percent-encoded more than once. A host's name loses
/// its case.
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
        secret.len() >= TELLING_BYTES || (is_edge(text[..at].last()) && is_edge(text.get(at + secret.len())))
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
