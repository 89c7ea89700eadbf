//! Requests other than tool calls: resources, subscriptions, prompts and completion.

use std::collections::BTreeMap;

use kitbag_core::{Error, ErrorCode, JsonText, ObjectWriter, OfferingKind, ProtocolError, Result};
use kitbag_ports::{Operation, Request};
use kitbag_wire::code;
use serde_json::json;

use super::{
    Server,
    ask::Ask,
    listen::{Filter, Listen},
    lock,
};
use crate::link::{Origin, Subject};

/// How many resources of one modern server can be subscribed to. Over HTTP each takes a stream.
const MAX_SUBSCRIPTIONS: usize = 256;

impl Server {
    pub(super) async fn operate(&self, request: &Request) -> Result<JsonText> {
        let params = ObjectWriter::default();
        match &request.operation {
            Operation::Read(uri) => {
                self.relay(request, "resources/read", Some(uri), params.with("uri", uri)).await
            }
            Operation::Subscribe(uri) => self.subscribe(request, uri).await,
            Operation::Unsubscribe(uri) => {
                let was_subscribed = lock(&self.subscriptions).remove(uri).is_some();
                match was_subscribed && self.context.is_none() {
                    true => {
                        self.relay(request, "resources/unsubscribe", Some(uri), params.with("uri", uri)).await
                    }
                    false => Ok(params.finish()),
                }
            }
            Operation::GetPrompt { name, arguments } => {
                let params = params.with("name", name).with_some("arguments", arguments.as_ref());
                self.relay(request, "prompts/get", Some(name), params).await
            }
            Operation::Complete { of, key, argument, context } => {
                let reference = match of {
                    OfferingKind::Prompt => json!({ "type": "ref/prompt", "name": key }),
                    OfferingKind::Resource | OfferingKind::Template => {
                        json!({ "type": "ref/resource", "uri": key })
                    }
                };
                let params = params.with("ref", &reference).with("argument", argument);
                self.complete(request, params.with_some("context", context.as_ref())).await
            }
            _ => Err(Error::new(ErrorCode::Unsupported, "the MCP driver does not know this operation")
                .with_hint("use a newer kitbag-mcp")),
        }
    }

    async fn relay(
        &self,
        request: &Request,
        method: &str,
        name: Option<&str>,
        params: ObjectWriter,
    ) -> Result<JsonText> {
        let (subject, trace) = (name.map(Subject::Named), request.trace.as_ref());
        let origin = Origin { credentials: &request.credentials, subject, trace };
        let params = params.finish();
        let members: BTreeMap<_, _> = params.members().into_iter().collect();
        self.ask(
            Ask { method, caller: &request.caller, meta: request.meta.as_ref(), origin, takes_task: false },
            &members,
        )
        .await
    }

    async fn complete(&self, request: &Request, params: ObjectWriter) -> Result<JsonText> {
        let server = &self.session.server;
        // Revision 2024-11-05 supports completion, but has no capability to announce it.
        if server.capabilities.completions.is_some() || server.protocol_version.as_str() == "2024-11-05" {
            match self.relay(request, "completion/complete", None, params).await {
                Err(error) if error.protocol_error().is_some_and(|it| it.code == code::METHOD_NOT_FOUND) => {}
                outcome => return outcome,
            }
        }
        Ok(JsonText::from_value(&json!({ "completion": { "values": [] } })))
    }

    async fn subscribe(&self, request: &Request, uri: &str) -> Result<JsonText> {
        let not_offered = || {
            let message = "the server does not report changes of this resource";
            Error::new(ErrorCode::Unsupported, message)
                .with_hint("read it again when you need it")
                .with_protocol_error(ProtocolError::new(code::METHOD_NOT_FOUND, message, None))
        };
        if self.session.server.capabilities.resources.as_ref().and_then(|it| it.subscribe) != Some(true) {
            return Err(not_offered());
        }
        let params = ObjectWriter::default();
        if lock(&self.subscriptions).contains_key(uri) {
            return Ok(params.finish());
        }
        let (result, subscription) = match &self.context {
            None => {
                (self.relay(request, "resources/subscribe", Some(uri), params.with("uri", uri)).await?, None)
            }
            Some(_) if lock(&self.subscriptions).len() >= MAX_SUBSCRIPTIONS => {
                let message = format!(
                    "{MAX_SUBSCRIPTIONS} resources of the server are subscribed to, which is the limit"
                );
                return Err(
                    Error::new(ErrorCode::LimitExceeded, message).with_hint("unsubscribe from one first")
                );
            }
            Some(context) => {
                let filter =
                    Filter { resource_subscriptions: Some(vec![uri.to_owned()]), ..Filter::default() };
                let listen = Listen::new(self.connection.exchange(), context, &filter);
                let origin = Origin { credentials: &request.credentials, subject: None, trace: None };
                let opened = listen.for_resource(origin).await?;
                (params.finish(), Some(opened.ok_or_else(not_offered)?))
            }
        };
        lock(&self.subscriptions).insert(uri.to_owned(), subscription);
        Ok(result)
    }
}
