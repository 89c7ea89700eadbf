//! Has rmcp answer a single lifecycle request, such as `initialize` or `ping`.

use std::{future::ready, sync::Arc};

use kitbag_core::JsonText;
use kitbag_wire::{Closed, Message, RpcError, code};
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    service::serve_directly,
    transport::Transport,
};
use tokio::sync::oneshot;

use crate::mcp::{Lifecycle, Session, typed_request};

/// All state is in `session`, so rmcp's service lives only for this request.
pub(super) async fn exchange(session: &Arc<Session>, request: &[u8]) -> Result<JsonText, RpcError> {
    let request = typed_request(request)?;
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
