//! Calls as OpenTelemetry spans, sent to a collector over OTLP.

mod client;
mod settings;
mod span;

use std::{sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_net::{NetConfig, Url};
use kitbag_ports::{CallObserver, CallStart, Logger, Observation};
use opentelemetry::{InstrumentationScope, Key, KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{SdkTracer, SdkTracerProvider},
};

use self::{
    client::{Delivery, ExportClient},
    settings::Settings,
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Makes a span of each call, and sends them in batches from a thread of its own. Spans that find its queue
/// full are dropped, so no call waits for the collector.
///
/// The SDK reads the standard variables for headers, sampling, batching and the resource.
#[derive(Debug)]
pub struct OtlpTraces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
    delivery: Arc<Delivery>,
    close_timeout: Duration,
}

impl OtlpTraces {
    /// The exporter that the `OTEL_*` variables ask for, or `None` if they name no endpoint or turn it off.
    pub fn from_env(logger: Arc<dyn Logger>) -> Result<Option<Self>> {
        let settings = Settings::read(|name| std::env::var(name).ok())?;
        settings.map(|settings| Self::start(settings, NetConfig::from_env()?, logger)).transpose()
    }

    /// An exporter that posts to `url`, which usually ends in `/v1/traces`, and takes at most `timeout` for
    /// each batch and for closing.
    pub fn new(url: Url, timeout: Duration, net: NetConfig, logger: Arc<dyn Logger>) -> Result<Self> {
        Self::start(Settings { url, timeout, close_timeout: timeout }, net, logger)
    }

    fn start(settings: Settings, net: NetConfig, logger: Arc<dyn Logger>) -> Result<Self> {
        let delivery = Arc::new(Delivery::new(logger));
        let exporter = (SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary))
            .with_http_client(ExportClient::new(net, settings.timeout, delivery.clone())?)
            .with_endpoint(settings.url.as_str())
            .with_timeout(settings.timeout)
            .build()
            // The cause is dropped, since it would repeat the URL, which can hold a secret.
            .map_err(|_| {
                Error::new(ErrorCode::Usage, "the OTLP exporter cannot be set up")
                    .with_hint("check the `OTEL_EXPORTER_OTLP_*` variables")
            })?;
        let provider =
            SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build();
        let tracer =
            provider.tracer_with_scope(InstrumentationScope::builder("kitbag").with_version(VERSION).build());
        Ok(Self { provider, tracer, delivery, close_timeout: settings.close_timeout })
    }

    /// Sends the spans that are left, and ends the exporter. It blocks for at most 2 s, or for the timeout
    /// if one was set. An error says why the last spans were lost.
    pub fn close(&self) -> Result<()> {
        self.delivery.stop_retrying();
        let closed = self.provider.shutdown_with_timeout(self.close_timeout);
        self.delivery.last()?;
        closed.map_err(|_| {
            let waited = self.close_timeout.as_millis();
            Error::new(ErrorCode::Timeout, format!("the collector did not answer within {waited} ms"))
                .with_hint("check the collector, or raise `OTEL_EXPORTER_OTLP_TIMEOUT`")
        })
    }
}

impl CallObserver for OtlpTraces {
    fn begin(&self, call: &CallStart<'_>) -> Box<dyn Observation> {
        Box::new(span::CallSpan::start(&self.tracer, call))
    }
}

/// The resource attributes from the environment, with Kitbag's name and version as defaults.
fn resource() -> Resource {
    let given = Resource::builder().build();
    let is_set =
        |key| given.get(&Key::new(key)).is_some_and(|it| !it.as_str().starts_with("unknown_service"));
    let defaults = [("service.name", "kitbag"), ("service.version", VERSION)].into_iter();
    let defaults = defaults.filter(|(key, _)| !is_set(*key)).map(|(key, value)| KeyValue::new(key, value));
    Resource::builder().with_attributes(defaults).build()
}
