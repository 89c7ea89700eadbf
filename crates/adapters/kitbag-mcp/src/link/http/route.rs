//! How one session's requests find the instance of the server that holds it.

use std::sync::OnceLock;

use kitbag_core::Result;
use kitbag_net::{CookieJar, Method, Request, Response, Url};

/// The URL that answered the handshake, and any cookies that a load balancer set.
#[derive(Default)]
pub(super) struct Route {
    moved_to: OnceLock<Url>,
    cookies: CookieJar,
}

impl Route {
    /// Adds the cookies to a request for the tool's own URL, and points it at the URL that answered the handshake.
    pub(super) fn direct(&self, request: Request) -> Result<Request> {
        let request = request.with_cookies(&self.cookies);
        match self.moved_to.get() {
            Some(url) => request.moved_to(url.clone()),
            None => Ok(request),
        }
    }

    /// If the handshake was redirected away from `asked`, sends later requests straight to the URL that answered it.
    pub(super) fn settle(&self, asked: &Url, response: &Response) {
        // Another origin must not choose where on the tool's own origin the credentials go.
        let has_come_back = response.has_left_origin() && response.url().origin() == asked.origin();
        // A 303 leads to one reply, and not to an endpoint.
        let has_moved = response.url() != asked && response.method() == Method::POST;
        if response.status().is_success() && has_moved && !has_come_back {
            let _ = self.moved_to.set(response.url().clone());
        }
    }
}
