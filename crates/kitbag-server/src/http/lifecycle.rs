//! Has rmcp answer one request of the lifecycle.

use std::{future::ready, sync::Arc};

use kitbag_core::JsonText;
use kitbag_wire::{Closed, Message, RpcError, code};
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage},
    service::serve_directly,
    transport::Transport,
};
use tokio::sync::oneshot;

use crate::mcp::{Lifecycle, Session};

/// All that is remembered is in `session`, so rmcp's service need not outlive the request.
pub(super) async fn exchange(session: &Arc<Session>, request: &[u8]) -> Result<JsonText, RpcError> {
    let not_mcp =
        |reason| RpcError::new(code::INVALID_REQUEST, format!("the message is not an MCP request: {reason}"));
    let request = match serde_json::from_slice(request) {
        Ok(request @ JsonRpcMessage::Request(_)) => request,
        Ok(_) => return Err(not_mcp("its id is neither a string nor a whole number".to_owned())),
        Err(error) => return Err(not_mcp(error.to_string())),
    };
    let (reply, answer) = oneshot::channel();
    let transport = Once { request: Some(request), reply: Some(reply) };
    let _service = serve_directly(Lifecycle::new(Arc::clone(session)), transport, None);
    let answer = answer.await.ok().and_then(|answer| serde_json::to_vec(&answer).ok()).unwrap_or_default();
    match Message::parse(&answer) {
        Ok(Message::Response { result, .. }) => Ok(result.into()),
        Ok(Message::Error { error, .. }) => Err(RpcError::parse(error)),
        _ => Err(RpcError::new(code::INTERNAL_ERROR, "the request got no answer")),
    }
}

struct Once {
    request: Option<ClientJsonRpcMessage>,
    reply: Option<oneshot::Sender<ServerJsonRpcMessage>>,
}

impl Transport<RoleServer> for Once {
    type Error = Closed;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), Closed>> + 'static {
        ready(self.reply.take().and_then(|reply| reply.send(message).ok()).ok_or(Closed))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        match self.request.take() {
            None => std::future::pending().await,
            request => request,
        }
    }

    async fn close(&mut self) -> Result<(), Closed> {
        Ok(())
    }
}
