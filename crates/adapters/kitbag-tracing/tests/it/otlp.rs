//! The exporter runs the observer's suite, against a collector on loopback.

use std::{sync::Arc, time::Duration};

use kitbag_contract::ObserverHarness;
use kitbag_net::{NetConfig, parse_url};
use kitbag_ports::{CallObserver, CallOutcome, Silent};
use kitbag_testkit::http::{HttpServer, Reply};
use kitbag_tracing::OtlpTraces;
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest, common::v1::any_value::Value, trace::v1::Span,
};
use prost::Message;

kitbag_contract::call_observer_contract!(Collected::new());
kitbag_contract::span_observer_contract!(Collected::new());

struct Collected {
    collector: HttpServer,
    traces: Arc<OtlpTraces>,
}

impl Collected {
    fn new() -> Self {
        let collector = HttpServer::start(|_| Reply::status(200));
        let url = parse_url(&collector.url("/v1/traces")).unwrap();
        let traces = OtlpTraces::new(url, Duration::from_secs(60), NetConfig::default(), Arc::new(Silent));
        Self { collector, traces: Arc::new(traces.unwrap()) }
    }
}

impl ObserverHarness for Collected {
    fn observer(&self) -> Arc<dyn CallObserver> {
        self.traces.clone()
    }

    fn reported(&self) -> Vec<(String, CallOutcome)> {
        self.traces.close().unwrap();
        let requests = self.collector.requests().into_iter();
        let batches =
            requests.flat_map(|it| ExportTraceServiceRequest::decode(&*it.body).unwrap().resource_spans);
        let spans = batches.flat_map(|it| it.scope_spans).flat_map(|it| it.spans);
        let outcome = |span: &Span| serde_json::from_value(text(span, "kitbag.outcome").into()).unwrap();
        spans.map(|span| (text(&span, "kitbag.owner"), outcome(&span))).collect()
    }
}

fn text(span: &Span, key: &str) -> String {
    match span.attributes.iter().find(|it| it.key == key).and_then(|it| it.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        other => panic!("`{key}` is {other:?}"),
    }
}
