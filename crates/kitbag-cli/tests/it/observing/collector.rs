//! An OTLP collector on loopback.

use kitbag_testkit::http::{HttpServer, Reply};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
    trace::v1::{ResourceSpans, Span},
};
use prost::Message;

use crate::support::User;

pub(super) struct Collector(pub(super) HttpServer);

impl Collector {
    pub(super) fn start() -> Self {
        Self(HttpServer::start(|_| Reply::body(200, "application/x-protobuf", "")))
    }

    /// A user who sends traces to this collector, with a timeout that is long enough for a busy machine.
    pub(super) fn user(&self) -> User {
        (User::new().with_env("OTEL_EXPORTER_OTLP_ENDPOINT", Some(&self.0.url(""))))
            .with_env("OTEL_EXPORTER_OTLP_TIMEOUT", Some("120000"))
    }

    pub(super) fn batches(&self) -> Vec<ResourceSpans> {
        let decode = |body: &[u8]| ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        self.0.requests().iter().flat_map(|request| decode(&request.body)).collect()
    }

    pub(super) fn spans(&self) -> Vec<Span> {
        self.batches().into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
    }
}

/// An attribute as text, which is empty if there is none.
pub(super) fn attribute(attributes: &[KeyValue], key: &str) -> String {
    match attributes.iter().find(|it| it.key == key).and_then(|it| it.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        Some(Value::BoolValue(value)) => value.to_string(),
        other => other.map(|it| format!("{it:?}")).unwrap_or_default(),
    }
}

pub(super) fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The `traceparent` of a child of `span`.
pub(super) fn traceparent(span: &Span) -> String {
    format!("00-{}-{}-01", hex(&span.trace_id), hex(&span.span_id))
}
