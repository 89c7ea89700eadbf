//! Posts the exporter's batches through `kitbag-net`, and notes whether they arrive.

use std::{
    fmt,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_net::{Net, NetConfig, StatusCode, parse_url};
use kitbag_ports::{Logger, LoggerExt, async_trait, fields};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use tokio::runtime::Runtime;

const MAX_ANSWER_BYTES: usize = 64 << 10;

/// Whether the latest batch was delivered.
pub(super) struct Delivery {
    logger: Arc<dyn Logger>,
    failure: Mutex<Option<Error>>,
    is_closing: AtomicBool,
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Delivery").field(&self.last()).finish()
    }
}

impl Delivery {
    pub(super) fn new(logger: Arc<dyn Logger>) -> Self {
        Self { logger, failure: Mutex::default(), is_closing: AtomicBool::new(false) }
    }

    /// After this, a collector that is down does not hold up an exit.
    pub(super) fn stop_retrying(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    pub(super) fn last(&self) -> Result<()> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone().map_or(Ok(()), Err)
    }

    /// Logs the start and the end of an outage, and not each batch of it.
    fn note(&self, failure: Option<Error>) {
        let mut last = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        let before = std::mem::replace(&mut *last, failure.clone());
        drop(last);
        match (before, failure) {
            _ if self.is_closing.load(Ordering::Relaxed) => {}
            (None, Some(error)) => {
                self.logger.warn("traces cannot be sent", fields![error = error.to_string()])
            }
            (Some(_), None) => self.logger.info("traces are sent again", fields![]),
            _ => {}
        }
    }
}

/// The exporter's HTTP client. The SDK's thread has no async runtime, so the client has its own, and its own
/// connections.
#[derive(Debug)]
pub(super) struct ExportClient {
    /// `None` only while the client is being dropped.
    runtime: Option<Runtime>,
    net: Net,
    timeout: Duration,
    delivery: Arc<Delivery>,
}

impl ExportClient {
    pub(super) fn new(net: NetConfig, timeout: Duration, delivery: Arc<Delivery>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime
            .map_err(|error| Error::new(ErrorCode::Io, format!("the exporter cannot start: {error}")))?;
        Ok(Self { runtime: Some(runtime), net: Net::new(net), timeout, delivery })
    }

    async fn post(&self, batch: Request<Bytes>) -> Result<Response<Bytes>> {
        let (head, body) = batch.into_parts();
        let mut request = kitbag_net::Request::new(head.method, parse_url(&head.uri.to_string())?);
        (request.headers, request.body) = (head.headers, Some(body));
        let answer = self.net.send(request.with_timeout(self.timeout)).await?;
        let mut response = Response::new(Bytes::new());
        (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
        *response.body_mut() = answer.cut(MAX_ANSWER_BYTES).await?.0.into();
        Ok(response)
    }
}

#[async_trait]
impl HttpClient for ExportClient {
    async fn send_bytes(&self, batch: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let outcome = self.runtime.as_ref().ok_or("the exporter has ended")?.block_on(self.post(batch));
        let failure = match outcome.as_ref().map(Response::status) {
            Ok(status) if status.is_success() => None,
            Ok(status) => {
                Some(Error::new(ErrorCode::HttpStatus, format!("the collector answered with HTTP {status}")))
            }
            Err(error) => Some(error.clone()),
        };
        let is_final = failure.is_some() && self.delivery.is_closing.load(Ordering::Relaxed);
        let hint = "check the collector, `OTEL_EXPORTER_OTLP_ENDPOINT` and `OTEL_EXPORTER_OTLP_HEADERS`";
        self.delivery.note(failure.map(|error| error.with_hint(hint)));
        if is_final {
            // The exporter tries again after an error, and never after this status.
            return Ok(Response::builder().status(StatusCode::BAD_REQUEST).body(Bytes::new())?);
        }
        Ok(outcome?)
    }
}

impl Drop for ExportClient {
    /// Dropping a runtime in the usual way blocks, and panics inside another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
