//! Runs the contract suite that every driver has to pass.

use std::{
    io::Read,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use kitbag_api::ApiDriver;
use kitbag_contract::{DriverHarness, Probe};
use kitbag_core::ToolDefinition;
use kitbag_net::Net;
use kitbag_ports::{ToolDriver, async_trait};
use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

kitbag_contract::tool_driver_contract!(Harness::new());

struct Harness {
    server: HttpServer,
    hung_up: Arc<AtomicUsize>,
}

impl Harness {
    fn new() -> Self {
        let hung_up = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&hung_up);
        let server = HttpServer::start(move |request| match request.path() {
            "/echo" => Reply::json(200, request.text()),
            "/fail" => Reply::status(500),
            "/hang" => {
                let counter = Arc::clone(&counter);
                Reply::stream("text/plain", move |stream| {
                    let closed = stream.read(&mut [0]).map(drop);
                    counter.fetch_add(1, Ordering::SeqCst);
                    closed
                })
            }
            _ => Reply::hang_up(),
        });
        Self { server, hung_up }
    }

    fn count(&self, path: &str) -> usize {
        self.server.requests().iter().filter(|request| request.path() == path).count()
    }
}

fn definition(url: &str) -> ToolDefinition {
    let actions = ["echo", "fail", "hang", "die"]
        .map(|name| json!({ "name": name, "target": { "method": "POST", "path": format!("/{name}") } }));
    let tool = json!({ "id": "probe", "source": { "type": "api", "baseUrl": url }, "actions": actions });
    serde_json::from_str(&tool.to_string()).unwrap()
}

#[async_trait]
impl DriverHarness for Harness {
    fn driver(&self) -> Arc<dyn ToolDriver> {
        Arc::new(ApiDriver::new(Net::default()))
    }

    fn tool(&self) -> ToolDefinition {
        definition(&self.server.url(""))
    }

    fn unreachable_tool(&self) -> ToolDefinition {
        // Nothing can listen on port 0.
        definition("http://127.0.0.1:0")
    }

    fn also_handles(&self, source: &kitbag_core::Source) -> bool {
        matches!(source.kind, kitbag_core::SourceKind::Api(_) | kitbag_core::SourceKind::Graphql(_))
    }

    fn probe(&self, probe: Probe<'_>) -> (&'static str, Value) {
        match probe {
            Probe::Echo(text) => ("echo", json!({ "text": text })),
            Probe::Fail => ("fail", json!({})),
            Probe::Hang => ("hang", json!({})),
            Probe::Die => ("die", json!({})),
        }
    }

    async fn arrivals(&self) -> usize {
        self.count("/hang") + self.count("/die")
    }

    async fn hanging(&self) -> usize {
        let hung_up = self.hung_up.load(Ordering::SeqCst);
        self.count("/hang") - hung_up
    }
}
