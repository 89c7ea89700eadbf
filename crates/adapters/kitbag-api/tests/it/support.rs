//! One tool, started against a scripted server.

use std::sync::Arc;

use kitbag_api::ApiDriver;
use kitbag_core::{Result, Tool, ToolResult};
use kitbag_net::Net;
use kitbag_ports::{Call, Credentials, Discovery, Launch, ToolDriver};
use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

pub(crate) struct Api {
    pub(crate) server: HttpServer,
    pub(crate) source: Value,
    pub(crate) credentials: Credentials,
}

impl Api {
    pub(crate) fn answering(answer: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        let server = HttpServer::start(answer);
        let source = json!({ "type": "api", "baseUrl": server.url("/v1") });
        Self { server, source, credentials: Credentials::default() }
    }

    pub(crate) fn new() -> Self {
        Self::answering(|_| Reply::json(200, "{}"))
    }

    pub(crate) fn graphql(mut self) -> Self {
        self.source = json!({ "type": "graphql", "url": self.server.url("/graphql") });
        self
    }

    pub(crate) fn with(mut self, key: &str, value: Value) -> Self {
        self.source[key] = value;
        self
    }

    pub(crate) fn secret(mut self, name: &str, value: &str) -> Self {
        self.credentials = self.credentials.with(name.parse().unwrap(), value);
        self
    }

    fn launch(&self, actions: Value) -> Launch {
        let definition = json!({ "id": "api", "source": self.source, "actions": actions });
        let tool = Tool::new(serde_json::from_str(&definition.to_string()).unwrap(), None).unwrap();
        let mut launch = Launch::new(Arc::new(tool));
        launch.credentials = Arc::new(self.credentials.clone());
        launch
    }

    pub(crate) async fn discover(&self) -> Result<Discovery> {
        ApiDriver::new(Net::default()).start(self.launch(json!([]))).await?.discover().await
    }

    /// Defines an action with this target, and calls it.
    pub(crate) async fn call(&self, target: Value, input: Value) -> Result<ToolResult> {
        self.call_action(json!({ "name": "it", "target": target }), input).await
    }

    pub(crate) async fn call_action(&self, action: Value, input: Value) -> Result<ToolResult> {
        run(self.launch(json!([action])), "it", input).await
    }

    /// What the server receives for a call that `adjust` has changed.
    pub(crate) async fn sent_as(&self, target: Value, adjust: impl FnOnce(&mut Call)) -> Received {
        let launch = self.launch(json!([{ "name": "it", "target": target }]));
        let mut call = Call::new(launch.tool.action("it").unwrap().clone(), Default::default());
        adjust(&mut call);
        ApiDriver::new(Net::default()).start(launch).await.unwrap().call(call).await.unwrap();
        self.last()
    }

    /// Imports the source's actions, and calls one.
    pub(crate) async fn call_imported(&self, name: &str, input: Value) -> Result<ToolResult> {
        let mut launch = self.launch(json!([]));
        let capture = self.discover().await?.capture.map(Arc::new);
        launch.tool = Arc::new(Tool::new((**launch.tool.definition()).clone(), capture)?);
        run(launch, name, input).await
    }

    pub(crate) async fn get(&self) -> Result<ToolResult> {
        self.call(json!({ "method": "GET", "path": "/it" }), json!({})).await
    }

    /// What the server receives for a call that succeeds.
    pub(crate) async fn sent(&self, target: Value, input: Value) -> Received {
        assert!(!self.call(target, input).await.unwrap().is_error());
        self.last()
    }

    pub(crate) fn last(&self) -> Received {
        self.server.requests().pop().unwrap()
    }
}

async fn run(launch: Launch, name: &str, input: Value) -> Result<ToolResult> {
    let mut call = Call::new(launch.tool.action(name).unwrap().clone(), input.try_into()?);
    call.credentials = Arc::clone(&launch.credentials);
    ApiDriver::new(Net::default()).start(launch).await?.call(call).await
}

pub(crate) fn parsed(result: &ToolResult) -> Value {
    serde_json::from_str(result.as_json().as_str()).unwrap()
}
