//! A server of the embedding program.

use kitbag_core::{Era, ErrorCode, McpSource, McpTransport};
use kitbag_mcp::McpDriver;
use kitbag_ports::{ToolDriver, ToolEvent, Unattended};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock},
    service::RequestContext,
};
use serde_json::json;
use tokio::sync::watch;

use super::puppet::Puppet;
use crate::rig::{ERAS, Started, launch};

struct Echo;

impl ServerHandler for Echo {
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let text = ContentBlock::text(request.arguments.unwrap()["text"].as_str().unwrap());
        Ok(CallToolResult::success(vec![text]).into())
    }
}

fn source(name: &str) -> McpSource {
    McpSource::new(McpTransport::InProcess(name.into()))
}

#[tokio::test]
async fn an_rmcp_server_is_called_in_both_eras_and_is_gone_after_a_stop() {
    let alive = watch::Sender::new(());
    let handle = alive.clone();
    let driver = McpDriver::new().with_server("echo", move |stream| {
        let alive = handle.subscribe();
        async move {
            let _ = Echo.serve(stream).await.unwrap().waiting().await;
            drop(alive);
        }
    });
    for era in ERAS {
        let server = Started::on(&driver, launch(source("echo"), Some(era))).await.unwrap();
        assert_eq!(server.capture().await.era, Some(era));
        server.assert_echoes().await;
        server.running.stop().await;
        assert_eq!(alive.receiver_count(), 0);
    }
    assert!(!driver.handles(&source("other").into()));
    let error = Started::on(&driver, launch(source("other"), None)).await.err().unwrap();
    assert!(error.message().contains("no server named `other`"), "{error}");
}

#[tokio::test]
async fn a_server_that_drops_its_stream_has_ended() {
    let mut puppet = Puppet::start(Era::Legacy, json!({})).await;
    let outcome = puppet.call("t", Unattended);
    puppet.wire.expect("tools/call").await;
    drop(puppet.wire);
    assert_eq!(outcome.await.unwrap().unwrap_err().code(), ErrorCode::Uncertain);
    assert!(matches!(puppet.server.events.recv().await, Some(ToolEvent::Ended(_))));
}
