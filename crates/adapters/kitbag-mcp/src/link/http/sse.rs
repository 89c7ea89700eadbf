//! The HTTP+SSE transport of 2024-11-05: one GET carries all that the server says, and names where to POST.

use std::convert::Infallible;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_net::{Bytes, Method, Response, SseParser, Url};
use kitbag_ports::Credentials;
use kitbag_wire::Frame;

use super::{
    answer::{Rejection, accepted},
    post::Post,
    remote::{EVENTS, JSON, Remote},
};
use crate::exchange::Failure;

const OTHER_TRANSPORT: &str =
    "check the URL; if the server speaks streamable HTTP, set `transport` to `http`";

impl Remote {
    /// Reads the server's event stream. The session lasts only as long as this stream, so when it ends the server is
    /// lost.
    pub(super) async fn listen_sse(&self) {
        let Err(cause) = self.read_sse().await;
        self.inbox.lost(cause);
    }

    async fn read_sse(&self) -> Result<Infallible> {
        let request = self.request(Method::GET, &self.latest_credentials(), None)?;
        let response = self.send(request.with_header("Accept", EVENTS)?).await?;
        if let Some(error) = response.unauthorized() {
            return Err(error);
        }
        let (origin, status) = (self.origin(), response.status());
        if !status.is_success() || response.media_type() != EVENTS {
            let message = format!("{origin} answered with HTTP {status}, and not with a stream of events");
            return Err(Error::new(ErrorCode::Upstream, message).with_hint(OTHER_TRANSPORT));
        }
        let (mut response, mut parser) = (response, SseParser::new(self.limits.message_bytes));
        while let Ok(Some(chunk)) = response.chunk().await {
            for event in parser.feed(&chunk) {
                match (event.name.as_str(), event.data) {
                    ("endpoint", Some(data)) => {
                        drop(self.post_url.send_replace(Some(post_url(&response, &data)?)))
                    }
                    ("message", Some(data)) if !data.is_empty() => self.inbox.receive(Frame::Line(&data)),
                    // The id of an oversized message is unknown, so end the link. Otherwise its call would wait for
                    // ever.
                    ("message", None) => {
                        return Err(self.limits.message_too_large("a message of the server"));
                    }
                    _ => {}
                }
            }
        }
        let hint = match self.post_url.borrow().is_some() {
            true => "call it again, which opens a new session",
            false => OTHER_TRANSPORT,
        };
        Err(Error::new(ErrorCode::Upstream, format!("the stream from {origin} ended")).with_hint(hint))
    }

    /// Posts a request. Its reply comes on the event stream.
    pub(super) async fn offer_sse(&self, post: &Post) -> Result<(), Failure> {
        if !post.has_left.get_or_init(|| true) {
            return Ok(());
        }
        let credentials = post.credentials.clone().unwrap_or_else(|| self.latest_credentials());
        let response = self.post_sse(&post.message, &credentials).await?;
        accepted(response, None).await.map(drop).map_err(Rejection::into)
    }

    pub(super) async fn post_sse(&self, message: &Bytes, credentials: &Credentials) -> Result<Response> {
        let mut named = self.post_url.subscribe();
        let url = named.wait_for(Option::is_some).await.ok().and_then(|url| url.clone());
        let url = url.ok_or_else(|| Error::new(ErrorCode::NotSent, "the server named no endpoint"))?;
        let request = self.request(Method::POST, credentials, None)?.with_body(JSON, message.clone());
        self.send(request.moved_to(url)?).await
    }
}

fn post_url(stream: &Response, data: &[u8]) -> Result<Url> {
    let named = stream.url().join(String::from_utf8_lossy(data).trim()).ok();
    named.filter(|url| url.origin() == stream.url().origin()).ok_or_else(|| {
        Error::new(ErrorCode::RedirectRefused, "the server named an endpoint that is not on its own origin")
            .with_hint("set the tool's `url` to the origin that the server knows itself by")
    })
}
