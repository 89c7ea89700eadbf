//! Turns an action and its input into a request. Nothing here does I/O.

mod body;
mod graphql;
mod headers;
mod multipart;
mod query;
mod sent;
pub(crate) mod server;
mod style;
mod url;

use std::{borrow::Cow, collections::HashSet};

use kitbag_core::{
    ActionDefinition, Endpoint, Error, ErrorCode, HttpTarget, Input, Limits, Pins, Result, Target,
    ToolDefinition,
};
use kitbag_net::{Method, Request};
use kitbag_ports::{Credentials, ExposeSecret};
use serde_json::{Map, Value};

use self::sent::Sent;
pub(crate) use self::{graphql::graphql, headers::with_call_headers, style::encoded};

/// The request that a call of `action` sends. `input` is taken to fit the action's schema.
///
/// An action that the user wrote gets every top-level default of its schema. An imported action gets only the defaults
/// that its path needs, since the server applies the rest. A secret that is optional and absent is left out.
pub fn build_request(
    tool: &ToolDefinition,
    action: &ActionDefinition,
    input: &Input,
    credentials: &Credentials,
) -> Result<Request> {
    build_pinned(tool, action, input, credentials, &Pins::default())
}

/// Like [`build_request`], but refuses a request that would violate `pins`.
pub(crate) fn build_pinned(
    tool: &ToolDefinition,
    action: &ActionDefinition,
    input: &Input,
    credentials: &Credentials,
    pins: &Pins,
) -> Result<Request> {
    let is_imported = tool.is_discovered();
    let input = with_defaults(action, input, is_imported)?;
    // Check the pins again, since a default can set a pinned name too.
    pins.check(&input)?;
    match (tool.source.endpoint(), &action.target) {
        (Some(endpoint), Some(Target::Http(target))) => Plan {
            tool,
            endpoint,
            target,
            input: input.as_map(),
            credentials,
            is_imported,
            sent: Sent::new(pins),
        }
        .request(),
        (Some(endpoint), Some(Target::Graphql(target))) => {
            graphql::check_variables(target, &input, pins)?;
            graphql(endpoint, target, &input, credentials)
        }
        _ => Err(Error::new(ErrorCode::InvalidDefinition, format!("action `{}` is no request", action.name))
            .with_hint("give it a `target` with a `method` and a `path`, or with a `document`")),
    }
}

fn with_defaults<'a>(
    action: &ActionDefinition,
    input: &'a Input,
    is_imported: bool,
) -> Result<Cow<'a, Input>> {
    let absent: Vec<_> = match &action.target {
        Some(Target::Http(http)) => http.path.inputs().filter(|name| input.get(name).is_none()).collect(),
        _ => Vec::new(),
    };
    if (is_imported && absent.is_empty()) || !action.schema().as_str().contains("\"default\"") {
        return Ok(Cow::Borrowed(input));
    }
    // The engine has already checked the schema's depth against the configured limit.
    let mut limits = Limits::default();
    limits.json_depth = Limits::MAX_JSON_DEPTH;
    let mut schema = action.schema().to_value(&limits)?;
    if is_imported && let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| absent.contains(&name.as_str()));
    }
    Ok(Cow::Owned(input.clone().with_defaults(&schema)))
}

/// A request to the endpoint's own URL, with its secrets and the login's token.
pub(crate) fn authorized(method: Method, endpoint: &Endpoint, credentials: &Credentials) -> Result<Request> {
    let bearer = credentials.access_token.as_ref().map(ExposeSecret::expose_secret);
    Request::to_endpoint(method, endpoint, |name| Ok(credentials.get(name)?.expose_secret()), bearer)
}

/// A value that goes to the query or the body.
#[derive(Clone, Copy)]
struct Member<'a> {
    /// The name of the input that the value comes from.
    input: &'a str,
    /// The value's name in the request.
    name: &'a str,
    value: &'a Value,
}

type Members<'a> = Vec<Member<'a>>;

/// All that one HTTP request is made from.
struct Plan<'a> {
    tool: &'a ToolDefinition,
    endpoint: &'a Endpoint,
    target: &'a HttpTarget,
    input: &'a Map<String, Value>,
    credentials: &'a Credentials,
    is_imported: bool,
    sent: Sent<'a>,
}

impl<'a> Plan<'a> {
    fn request(&self) -> Result<Request> {
        let method = Method::from_bytes(self.target.method.as_str().as_bytes())
            .map_err(|error| Error::new(ErrorCode::InvalidDefinition, error.to_string()))?;
        let mut request = authorized(method, self.endpoint, self.credentials)?;
        if !self.target.servers.is_empty() {
            request.url = server::choose(self.tool, &request.url, &self.target.servers)?;
        }
        let (for_query, for_body) = match self.body_takes_the_rest() {
            true => (Vec::new(), self.unmapped()),
            false => (self.unmapped(), Vec::new()),
        };
        self.extend_url(&mut request.url, &for_query)?;
        let request = self.with_headers(request)?;
        let request = self.with_body(request, for_body)?;
        self.sent.check()?;
        self.signed(request)
    }

    /// The value of an input, unless it is absent or null. Outside a JSON body, null can only be sent by leaving it
    /// out.
    fn given(&self, name: &str) -> Option<&'a Value> {
        self.input.get(name).filter(|value| !value.is_null())
    }

    /// The inputs that no path placeholder, parameter or body field takes.
    fn unmapped(&self) -> Members<'a> {
        let HttpTarget { path, parameters, body, .. } = self.target;
        let mut mapped: HashSet<_> = path.inputs().chain(parameters.iter().map(|it| it.input())).collect();
        if let Some(body) = body {
            mapped.extend(body.from.as_deref());
            mapped.extend(body.fields.iter().map(|field| field.from.as_deref().unwrap_or(&field.name)));
        }
        let members = self.input.iter().map(|(name, value)| Member { input: name, name, value });
        members.filter(|member| !mapped.contains(member.name)).collect()
    }
}

fn refused(message: String, hint: &str) -> Error {
    Error::new(ErrorCode::InvalidInput, message).with_hint(hint)
}

/// The error for an input that would set something that only the definition may set.
fn reserved(input: &str, what: &str) -> Error {
    refused(
        format!("the input `{}` would set {what}, which a call cannot choose", input.escape_debug()),
        "leave it out",
    )
}
