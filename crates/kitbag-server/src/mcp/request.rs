//! `tools/list` and `tools/call`, checked and answered without a typed parse of what tools send.

use std::sync::Arc;

use kitbag_core::{CALL_TOOL, Error, ErrorCode, Input, JsonText, SEARCH_TOOL, ToolResult};
use kitbag_engine::CallRequest;
use kitbag_wire::{RpcError, code};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Outlet, Session, Version, builtin, caller::OpenCall, for_client, terms::Terms};

/// The methods that are answered without rmcp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RawMethod {
    ListTools,
    CallTool,
}

impl RawMethod {
    pub(crate) fn named(method: &str) -> Option<Self> {
        match method {
            "tools/list" => Some(Self::ListTools),
            "tools/call" => Some(Self::CallTool),
            _ => None,
        }
    }
}

/// A request that has passed the protocol's checks.
#[derive(Debug)]
pub(crate) struct RawRequest {
    terms: Terms,
    wish: Wish,
}

#[derive(Debug)]
enum Wish {
    ListTools,
    CallTool { name: String, arguments: Option<JsonText> },
}

#[derive(Default, Deserialize)]
struct Params {
    #[serde(rename = "_meta")]
    meta: Option<JsonText>,
    name: Option<JsonText>,
    arguments: Option<JsonText>,
    cursor: Option<JsonText>,
}

impl RawRequest {
    pub(crate) fn parse(
        method: RawMethod,
        params: Option<&RawValue>,
        session: &Session,
    ) -> Result<Self, RpcError> {
        let params: Params = match params.map(RawValue::get) {
            None => Params::default(),
            Some(text) if text.starts_with('{') => serde_json::from_str(text)
                .map_err(|error| invalid(format!("the params are wrong: {error}")))?,
            Some(_) => return Err(invalid("the params are not an object")),
        };
        let terms = Terms::settle(params.meta.as_ref(), session)?;
        let wish = match method {
            RawMethod::ListTools if params.cursor.is_some_and(|cursor| cursor.as_str() != r#""""#) => {
                return Err(invalid("the cursor is unknown: the list is one page, so ask without a cursor"));
            }
            RawMethod::ListTools => Wish::ListTools,
            RawMethod::CallTool => {
                let name = params.name.and_then(|name| serde_json::from_str(name.as_str()).ok());
                let name = name.ok_or_else(|| invalid("tools/call needs the tool's `name`, as a string"))?;
                Wish::CallTool { name, arguments: params.arguments }
            }
        };
        Ok(Self { terms, wish })
    }

    /// The revision of MCP that its answer has to fit, if it is a tool call.
    pub(crate) fn call_version(&self) -> Option<Version> {
        matches!(self.wish, Wish::CallTool { .. }).then_some(self.terms.version)
    }

    /// The request's result. Dropping the future cancels it.
    pub(crate) async fn answer(
        self,
        session: &Session,
        outlet: Arc<dyn Outlet>,
    ) -> Result<JsonText, RpcError> {
        let Self { terms, wish } = self;
        match wish {
            Wish::ListTools => {
                let listing =
                    session.show_listing().await.map_err(|error| refusal(code::INTERNAL_ERROR, &error))?;
                Ok(listing.result(terms.version.era()).clone())
            }
            Wish::CallTool { name, arguments } => {
                let limits = *session.live().toolbox().limits();
                let input = arguments.map(|arguments| Input::parse(&arguments, &limits)).transpose();
                let input = input.map_err(|error| refusal(code::INVALID_PARAMS, &error))?.unwrap_or_default();
                Ok(for_client(&call(session, &terms, outlet, name, input).await?, terms.version))
            }
        }
    }
}

async fn call(
    session: &Session,
    terms: &Terms,
    outlet: Arc<dyn Outlet>,
    name: String,
    input: Input,
) -> Result<ToolResult, RpcError> {
    let live = session.live();
    let run = async |request: CallRequest| {
        let open = OpenCall::new(session.client(), terms, outlet);
        let request = request.with_caller(open.caller());
        live.call(terms.meta.iter().cloned().fold(request, CallRequest::with_meta)).await
    };
    let outcome = if name == SEARCH_TOOL || name == CALL_TOOL {
        match live.current().await {
            Ok(view) if !view.has_searchable() => {
                return Err(refusal(code::INVALID_PARAMS, &view.unknown(&name)));
            }
            Ok(view) if name == SEARCH_TOOL => builtin::search(&view, input),
            // The tool that was called exists, so an unknown id is a mistake for the model to read and mend.
            Ok(_) => match builtin::call_request(input, live.toolbox().limits()) {
                Ok(request) => run(request).await,
                Err(error) => Err(error),
            },
            Err(error) => Err(error),
        }
    } else {
        match run(CallRequest::listed(name, input)).await {
            Err(error) if error.code() == ErrorCode::UnknownAction => {
                return Err(refusal(code::INVALID_PARAMS, &error));
            }
            outcome => outcome,
        }
    };
    Ok(outcome.unwrap_or_else(|error| ToolResult::from_error(&error)))
}

fn invalid(message: impl Into<String>) -> RpcError {
    RpcError::new(code::INVALID_PARAMS, message)
}

/// An error of Kitbag's as one of JSON-RPC's. Clients show only the message, so the hint is in it.
pub(crate) fn refusal(code: i64, error: &Error) -> RpcError {
    RpcError::new(
        code,
        error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}\nhint: {hint}")),
    )
}
