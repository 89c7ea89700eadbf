//! The requests that a team server makes itself: it fetches OAuth clients' metadata documents, and posts notices of
//! approvals.

use std::{sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, HttpUrl, ObjectWriter, OwnerId, Result};
use kitbag_net::{Method, Net, Request, Url, parse_url};
use kitbag_ports::{
    ApprovalRequest, CallEnd, CallObserver, CallStart, Logger, LoggerExt, Observation, async_trait, fields,
};
use kitbag_server::ClientDocuments;

const DEADLINE: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 64 << 10;
/// The pauses before each retry of a webhook that failed.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(20)];

/// Fetches clients' metadata documents. Strangers choose the URLs, so give it a [public](Net::public_only) `Net`.
#[derive(Clone, Debug)]
pub struct DocumentFetcher(pub Net);

#[async_trait]
impl ClientDocuments for DocumentFetcher {
    async fn fetch(&self, url: &str) -> Result<Vec<u8>> {
        let request =
            Request::get(parse_url(url)?).with_timeout(DEADLINE).with_header("accept", "application/json")?;
        self.0
            .send(request)
            .await?
            .refuse_redirect()?
            .require_success()
            .await?
            .bytes(MAX_DOCUMENT_BYTES)
            .await
    }
}

/// Tells a chat that an approval waits, by posting `{"text": …}` to an incoming webhook. No call's input is in it.
#[derive(Clone)]
pub struct ApprovalWebhook {
    url: Url,
    console: Option<String>,
    net: Net,
    logger: Arc<dyn Logger>,
}

impl ApprovalWebhook {
    /// Posts to `url`, with a link to the console at the origin `console` if that is known.
    pub fn new(url: &str, console: Option<String>, net: Net, logger: Arc<dyn Logger>) -> Result<Self> {
        // The URL is a secret, so no error repeats it.
        let url = url
            .trim()
            .parse()
            .ok()
            .filter(HttpUrl::is_confidential)
            .and_then(|url| parse_url(url.as_str()).ok());
        let url = url.ok_or_else(|| {
            Error::new(ErrorCode::Usage, "the webhook's URL is neither HTTPS nor on loopback")
                .with_hint("give the whole `https://` URL")
        })?;
        Ok(Self { url, console, net, logger })
    }

    async fn post(&self, body: &str) -> Result<()> {
        let request =
            Request::new(Method::POST, self.url.clone()).with_timeout(DEADLINE).with_secret(self.url.path());
        let response = self.net.send(request.with_body("application/json", body.to_owned())).await?;
        response.refuse_redirect()?.require_success().await.map(drop)
    }

    async fn deliver(self, body: String) {
        let mut pauses = RETRY_PAUSES.into_iter();
        while let Err(error) = self.post(&body).await {
            let is_transient =
                error.code() == ErrorCode::NotSent || matches!(error.http_status(), Some(429 | 500..));
            match pauses.next().filter(|_| is_transient) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => {
                    return self
                        .logger
                        .warn("the webhook was not told of an approval", fields![error = error.to_string()]);
                }
            }
        }
    }
}

/// Formats a name that a tool or a client has chosen as inline code, so that no chat reads it as a link or a mention.
fn quoted(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || ".:@-_+~".contains(c) { c } else { '_' };
    format!("`{}`", name.chars().take(100).map(plain).collect::<String>())
}

impl CallObserver for ApprovalWebhook {
    fn begin(&self, _: &CallStart<'_>) -> Box<dyn Observation> {
        struct Unwatched;
        impl Observation for Unwatched {
            fn end(self: Box<Self>, _: &CallEnd) {}
        }
        Box::new(Unwatched)
    }

    fn approval_waits(&self, owner: &OwnerId, id: &str, request: &ApprovalRequest) {
        let what = match &request.calls()[..] {
            [only] => quoted(&only.action),
            calls => format!("{} calls of a script", calls.len()),
        };
        let who = quoted(request.who.split('/').next().unwrap_or_default());
        let mut text = format!("{who} waits for approval {id} of {what} ({})", request.effect);
        if let Some(loadout) = &request.loadout {
            text += &format!(" under {}", quoted(loadout.as_str()));
        }
        if *owner != OwnerId::local() {
            text += &format!(" in {}", quoted(owner.as_str()));
        }
        let approvers: Vec<_> =
            request.approvers.iter().flatten().map(|it| quoted(&it.to_string())).collect();
        if !approvers.is_empty() {
            text += &format!(", from {}", approvers.join(" or "));
        }
        if let Some(origin) = &self.console {
            text += &format!(": {origin}/#/approvals?owner={owner}");
        }
        let body = ObjectWriter::default().with("text", &text).finish().to_string();
        tokio::spawn(self.clone().deliver(body));
    }
}
