//! How one session's requests find the instance of the server that holds it.

use std::sync::OnceLock;

use kitbag_core::Result;
use kitbag_net::{CookieJar, Method, Request, Response, Url};

/// Where the handshake was answered, and the cookies of a balancer on the way there.
#[derive(Default)]
pub(super) struct Route {
    moved_to: OnceLock<Url>,
    cookies: CookieJar,
}

impl Route {
    /// Takes a request for the tool's own URL.
    pub(super) fn direct(&self, request: Request) -> Result<Request> {
        let request = request.with_cookies(&self.cookies);
        match self.moved_to.get() {
            Some(url) => request.moved_to(url.clone()),
            None => Ok(request),
        }
    }

    /// Has later requests go straight to where the handshake, which was sent to `asked`, was answered.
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
