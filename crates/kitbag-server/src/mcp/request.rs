//! The requests that Kitbag checks and answers itself, so that tools' JSON passes through without rmcp's typed parsing.

use std::sync::Arc;

use kitbag_core::{Era, Error, JsonText, Limits, OfferingKind};
use kitbag_engine::Weight;
use kitbag_ports::Operation;
use kitbag_wire::{Id, RpcError, code};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{
    Cancellation, Outlet, Session, Version, call,
    caller::OpenCall,
    listen::{self, Filter},
    listing::List,
    offerings, once,
    parking::{Answers, Running},
    tasks::{self, TaskMethod},
    terms::Terms,
};

/// The methods that are answered without rmcp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RawMethod {
    List(List),
    CallTool,
    Read,
    GetPrompt,
    Complete,
    Subscribe,
    Unsubscribe,
    Listen,
    Task(TaskMethod),
}

impl RawMethod {
    pub(crate) fn named(method: &str) -> Option<Self> {
        Some(match method {
            "tools/call" => Self::CallTool,
            "tools/list" => Self::List(List::Tools),
            "resources/list" => Self::List(List::Resources),
            "resources/templates/list" => Self::List(List::Templates),
            "prompts/list" => Self::List(List::Prompts),
            "resources/read" => Self::Read,
            "prompts/get" => Self::GetPrompt,
            "completion/complete" => Self::Complete,
            "resources/subscribe" => Self::Subscribe,
            "resources/unsubscribe" => Self::Unsubscribe,
            "subscriptions/listen" => Self::Listen,
            "tasks/get" => Self::Task(TaskMethod::Get),
            "tasks/update" => Self::Task(TaskMethod::Update),
            "tasks/cancel" => Self::Task(TaskMethod::Cancel),
            _ => return None,
        })
    }
}

/// A request that has passed the protocol's checks.
pub(crate) struct RawRequest {
    terms: Terms,
    parsed: ParsedRequest,
    cancellation: Cancellation,
    held: Option<Held>,
}

/// What a transport keeps reserved for a request until its work has ended.
pub(super) type Held = Arc<dyn Send + Sync>;

#[derive(Debug)]
enum ParsedRequest {
    List(List),
    Run { asked: ToolRequest, state: Option<String>, answers: Answers },
    Subscribe(String),
    Unsubscribe(String),
    Listen(Filter),
    Task { method: TaskMethod, id: String, answers: Answers },
}

/// What a request asks of a tool.
#[derive(Debug)]
pub(super) enum ToolRequest {
    Call { name: String, arguments: Option<JsonText> },
    Offering(Operation),
}

impl ToolRequest {
    /// Whether a retry asks for the same. A client may write the same arguments in another way.
    pub(super) fn is_same(&self, retry: &Self) -> bool {
        use Operation::GetPrompt;
        let value = |arguments: &Option<JsonText>| {
            serde_json::from_str::<Value>(arguments.as_ref().map_or("{}", JsonText::as_str)).ok()
        };
        match (self, retry) {
            (Self::Call { name, arguments }, Self::Call { name: other, arguments: again })
            | (
                Self::Offering(GetPrompt { name, arguments }),
                Self::Offering(GetPrompt { name: other, arguments: again }),
            ) => {
                name == other
                    && (arguments == again
                        || value(arguments).is_some_and(|first| Some(first) == value(again)))
            }
            (Self::Offering(first), Self::Offering(again)) => first == again,
            _ => false,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params<'a> {
    #[serde(rename = "_meta")]
    meta: Option<JsonText>,
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    uri: Option<&'a RawValue>,
    arguments: Option<JsonText>,
    cursor: Option<&'a RawValue>,
    r#ref: Option<&'a RawValue>,
    argument: Option<JsonText>,
    context: Option<JsonText>,
    notifications: Option<&'a RawValue>,
    task_id: Option<&'a RawValue>,
    request_state: Option<String>,
    #[serde(deserialize_with = "answers")]
    input_responses: Answers,
}

fn answers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Answers, D::Error> {
    let answers = Answers::deserialize(deserializer).ok().filter(|all| all.values().all(JsonText::is_object));
    answers.ok_or_else(|| serde::de::Error::custom("`inputResponses` is not an object of objects"))
}

impl<'a> Params<'a> {
    fn parse(params: Option<&'a RawValue>) -> Result<Self, RpcError> {
        match params.map(RawValue::get) {
            None => Ok(Self::default()),
            Some(text) if text.starts_with('{') => {
                serde_json::from_str(text).map_err(|error| invalid(format!("the params are wrong: {error}")))
            }
            Some(_) => Err(invalid("the params are not an object")),
        }
    }
}

impl RawRequest {
    pub(crate) fn parse(
        method: RawMethod,
        params: Option<&RawValue>,
        session: &Session,
    ) -> Result<Self, RpcError> {
        let params = Params::parse(params)?;
        let terms = Terms::resolve(params.meta.as_ref(), session)?;
        let name = || needed(params.name, "a `name`, as a string");
        let uri = || needed(params.uri, "a `uri`, as a string");
        let (state, answers) = (params.request_state, params.input_responses);
        if let (RawMethod::Task(method), Era::Modern) = (method, terms.version.era()) {
            if !terms.has_tasks {
                return Err(tasks::undeclared());
            }
            let parsed = ParsedRequest::Task {
                method,
                id: needed(params.task_id, "a `taskId`, as a string")?,
                answers,
            };
            return Ok(Self { terms, parsed, cancellation: Cancellation::default(), held: None });
        }
        let run = |asked| ParsedRequest::Run { asked, state, answers };
        let parsed = match (method, terms.version.era()) {
            (RawMethod::List(_), _) if params.cursor.is_some_and(|cursor| cursor.get() != r#""""#) => {
                return Err(invalid("the cursor is unknown: the list is one page, so ask without a cursor"));
            }
            (RawMethod::List(list), _) => ParsedRequest::List(list),
            (RawMethod::CallTool, _) => run(ToolRequest::Call { name: name()?, arguments: params.arguments }),
            (RawMethod::Read, _) => run(ToolRequest::Offering(Operation::Read(uri()?))),
            (RawMethod::GetPrompt, _) if params.arguments.as_ref().is_some_and(|all| !all.is_object()) => {
                return Err(invalid("the `arguments` are not an object"));
            }
            (RawMethod::GetPrompt, _) => run(ToolRequest::Offering(Operation::GetPrompt {
                name: name()?,
                arguments: params.arguments,
            })),
            (RawMethod::Complete, _) => {
                run(ToolRequest::Offering(completion(params.r#ref, params.argument, params.context)?))
            }
            (RawMethod::Subscribe, Era::Legacy) => ParsedRequest::Subscribe(uri()?),
            (RawMethod::Unsubscribe, Era::Legacy) => ParsedRequest::Unsubscribe(uri()?),
            (RawMethod::Listen, Era::Modern) => ParsedRequest::Listen(needed(
                params.notifications,
                "`notifications`, an object that says which",
            )?),
            (RawMethod::Subscribe | RawMethod::Unsubscribe | RawMethod::Listen | RawMethod::Task(_), _) => {
                let message = "the method is not part of the request's revision of MCP";
                return Err(RpcError::new(code::METHOD_NOT_FOUND, message));
            }
        };
        Ok(Self { terms, parsed, cancellation: Cancellation::default(), held: None })
    }

    /// Sets a tool call's run-once key from the transport's header. Other requests change nothing, so they ignore the key.
    pub(crate) fn set_key(&mut self, key: &str) -> Result<(), RpcError> {
        if self.tool_call().is_none() {
            return Ok(());
        }
        let key = once::parse_key(key)?;
        if *self.terms.key.get_or_insert_with(|| key.clone()) != key {
            return Err(invalid(format!("Idempotency-Key and `{}` differ\nhint: give one", once::META_KEY)));
        }
        Ok(())
    }

    /// Sets the trace context from the transport's headers, unless the request's `_meta` has one.
    pub(crate) fn set_trace(&mut self, trace: Option<kitbag_ports::TraceContext>) {
        self.terms.trace = self.terms.trace.take().or(trace);
    }

    /// Keeps `held` until the work has ended, even if the call is parked or outlives its request.
    pub(crate) fn hold(&mut self, held: Held) {
        self.held = Some(held);
    }

    /// Whether the request starts new work in a tool. A retry with answers only continues a call that is already counted.
    pub(crate) fn starts_a_call(&self) -> bool {
        match &self.parsed {
            ParsedRequest::Run { state, .. } => state.is_none() || self.terms.version.era() == Era::Legacy,
            ParsedRequest::Subscribe(_) => true,
            _ => false,
        }
    }

    /// The request's weight, regardless of its size. Tool calls and lists count as light, since they weigh their own heavy
    /// steps.
    pub(crate) fn weight(&self) -> Weight {
        match &self.parsed {
            ParsedRequest::Run { asked: ToolRequest::Offering(_), .. } | ParsedRequest::Subscribe(_) => {
                Weight::Heavy
            }
            _ => Weight::Light,
        }
    }

    /// Whether this is a call with a run-once key, which outlives its connection.
    pub(crate) fn is_keyed(&self) -> bool {
        self.terms.key.is_some() && self.tool_call().is_some()
    }

    pub(crate) fn cancellation(&self) -> Cancellation {
        self.cancellation.clone()
    }

    /// The revision that any request with these params would be served in.
    pub(crate) fn version_of(params: Option<&RawValue>, session: &Session) -> Result<Version, RpcError> {
        Ok(Terms::resolve(Params::parse(params)?.meta.as_ref(), session)?.version)
    }

    pub(crate) fn version(&self) -> Version {
        self.terms.version
    }

    /// For a tool call, the MCP revision that its result has to conform to.
    pub(crate) fn call_version(&self) -> Option<Version> {
        self.tool_call().map(|_| self.terms.version)
    }

    /// The tool's name and the arguments, if it is a tool call.
    pub(crate) fn tool_call(&self) -> Option<(&str, Option<&JsonText>)> {
        let ParsedRequest::Run { asked: ToolRequest::Call { name, arguments }, .. } = &self.parsed else {
            return None;
        };
        Some((name, arguments.as_ref()))
    }

    /// The name of the tool or the prompt, the URI to read, or the task's id.
    pub(crate) fn subject(&self) -> Option<&str> {
        let asked = match &self.parsed {
            ParsedRequest::Run { asked, .. } => asked,
            ParsedRequest::Task { id, .. } => return Some(id),
            _ => return None,
        };
        match asked {
            ToolRequest::Call { name, .. }
            | ToolRequest::Offering(Operation::Read(name) | Operation::GetPrompt { name, .. }) => Some(name),
            ToolRequest::Offering(_) => None,
        }
    }

    /// Answers the request. Dropping the future cancels it. A call with a key is cancelled only after [`Cancellation::set`].
    pub(crate) async fn answer(
        self,
        id: &Id,
        session: &Session,
        outlet: Arc<dyn Outlet>,
    ) -> Result<JsonText, RpcError> {
        let Self { terms, parsed, cancellation, held } = self;
        match parsed {
            ParsedRequest::List(list) => {
                let listing =
                    session.show(list).await.map_err(|error| refusal(code::INTERNAL_ERROR, &error))?;
                Ok(listing.result_for(list, terms.version.era(), terms.abilities.shows_apps).await)
            }
            ParsedRequest::Run { asked, state: Some(state), answers }
                if terms.version.era() == Era::Modern =>
            {
                let mut running = session.parking.resume(&state, &asked)?;
                if let Some(cancel_guard) = &mut running.cancel_guard {
                    cancel_guard.request = cancellation;
                }
                running.call.report_to(&terms, outlet);
                if let Some(questions) = running.call.questions() {
                    questions.answer(answers);
                }
                running.advance(&session.parking).await
            }
            ParsedRequest::Run { asked, answers, .. } => {
                start(asked, answers, terms, cancellation, held, session, outlet)
                    .advance(&session.parking)
                    .await
            }
            ParsedRequest::Task { method, id, answers } => {
                let open = OpenCall::new(session, &terms, outlet);
                Box::pin(tasks::answer(method, &id, answers, session.live(), open.caller(), terms.version))
                    .await
            }
            ParsedRequest::Subscribe(uri) => Box::pin(listen::subscribe(session, &terms.who, uri)).await,
            ParsedRequest::Unsubscribe(uri) => Ok(listen::unsubscribe(session, &uri)),
            ParsedRequest::Listen(filter) => {
                Box::pin(listen::listen(session, &terms.who, id, filter, &*outlet)).await
            }
        }
    }
}

fn start(
    asked: ToolRequest,
    early: Answers,
    mut terms: Terms,
    cancellation: Cancellation,
    held: Option<Held>,
    session: &Session,
    outlet: Arc<dyn Outlet>,
) -> Running {
    if terms.version.era() == Era::Modern
        && matches!(asked, ToolRequest::Offering(Operation::Complete { .. }))
    {
        // A completion cannot be answered with `input_required`.
        let abilities = &mut terms.abilities;
        (abilities.elicitation, abilities.sampling, abilities.roots) = (None, None, None);
    }
    let open = OpenCall::new(session, &terms, outlet);
    if let Some(questions) = open.questions() {
        questions.answer_early(early);
    }
    let (asked, version) = (Arc::new(asked), terms.version);
    let (cancel_guard, keyed) = terms.key.map(|key| once::cancel_guard(key, cancellation)).unzip();
    let context = call::Context {
        live: session.live().clone(),
        caller: open.caller(),
        meta: terms.meta,
        keyed,
        held,
        task: terms.has_tasks.then(Default::default),
    };
    let own = Arc::clone(&asked);
    let work = async move {
        match &*own {
            ToolRequest::Call { name, arguments } => {
                call::answer(&context, name, arguments.as_ref(), version).await
            }
            ToolRequest::Offering(operation) => {
                Box::pin(offerings::answer(&context, operation, version.era())).await
            }
        }
    };
    Running::new(asked, open, cancel_guard, Box::pin(work))
}

fn completion(
    reference: Option<&RawValue>,
    argument: Option<JsonText>,
    context: Option<JsonText>,
) -> Result<Operation, RpcError> {
    #[derive(Deserialize)]
    #[serde(tag = "type")]
    enum Reference {
        #[serde(rename = "ref/prompt")]
        Prompt { name: String },
        #[serde(rename = "ref/resource")]
        Template { uri: String },
    }
    let (of, key) = match needed(reference, "a `ref` to a prompt or a resource template")? {
        Reference::Prompt { name } => (OfferingKind::Prompt, name),
        Reference::Template { uri } => (OfferingKind::Template, uri),
    };
    let argument = argument.filter(JsonText::is_object);
    let argument = argument.ok_or_else(|| invalid("the request needs an `argument`, as an object"))?;
    Ok(Operation::Complete { of, key, argument, context })
}

fn needed<T: DeserializeOwned>(given: Option<&RawValue>, what: &str) -> Result<T, RpcError> {
    let parsed = given.and_then(|given| serde_json::from_str(given.get()).ok());
    parsed.ok_or_else(|| invalid(format!("the request needs {what}")))
}

/// Counts a message's JSON values, and fails if there are too many.
pub(crate) fn check_values(message: &[u8], limits: &Limits) -> Result<usize, RpcError> {
    crate::values::count("the message", message, limits)
        .map_err(|error| refusal(code::INVALID_PARAMS, &error))
}

/// The request that the params of `notifications/cancelled` name.
pub(crate) fn cancelled_id(params: Option<&RawValue>) -> Option<Id> {
    #[derive(Deserialize)]
    struct Cancelled<'a> {
        #[serde(borrow, rename = "requestId")]
        id: &'a RawValue,
    }
    serde_json::from_str::<Cancelled>(params?.get()).ok().map(|cancelled| cancelled.id.into())
}

fn invalid(message: impl Into<String>) -> RpcError {
    RpcError::new(code::INVALID_PARAMS, message)
}

/// Parses a request for rmcp.
pub(crate) fn typed_request(message: &[u8]) -> Result<ClientJsonRpcMessage, RpcError> {
    let reason = match serde_json::from_slice(message) {
        Ok(request @ JsonRpcMessage::Request(_)) => return Ok(request),
        Ok(_) => "its id is neither a string nor a whole number".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(RpcError::new(code::INVALID_REQUEST, format!("the message is not an MCP request: {reason}")))
}

pub(crate) fn panicked() -> RpcError {
    RpcError::new(code::INTERNAL_ERROR, "the call ended in a panic; it may have run")
}

/// Converts an error to JSON-RPC. Clients show only the message, so the hint is appended to it.
pub(crate) fn refusal(code: i64, error: &Error) -> RpcError {
    RpcError::new(
        code,
        error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}\nhint: {hint}")),
    )
}
