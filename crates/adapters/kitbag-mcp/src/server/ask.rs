//! One request on behalf of a caller, through all its rounds.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use kitbag_core::{Era, Error, ErrorCode, JsonText, ObjectWriter, Result};
use kitbag_ports::{Abilities, Caller, LogLevel, TraceContext};
use kitbag_wire::meta;
use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};

use super::Server;
use crate::{
    exchange::{Pending, server_bug},
    link::Origin,
    question::{self, Extensions},
    router::{Listener, Router},
    switches::Switch,
    turns::Party,
};

/// How many times a modern server may answer one request with `input_required`.
const MAX_ROUNDS: u32 = 64;
/// How many questions one round may hold.
const MAX_QUESTIONS: usize = 256;
/// The wait after a round without questions grows by this, so that a server that polls is not hammered.
const POLL_STEP: Duration = Duration::from_millis(25);

/// A request, apart from its own parameters.
#[derive(Clone, Copy)]
pub(super) struct Ask<'a> {
    pub(super) method: &'a str,
    pub(super) caller: &'a Arc<dyn Caller>,
    pub(super) meta: Option<&'a JsonText>,
    pub(super) origin: Origin<'a>,
    /// Whether a modern server is told that it may answer with a task.
    pub(super) takes_task: bool,
}

/// The parameters, written straight into the message.
#[derive(Serialize)]
struct Params<'a, P> {
    #[serde(flatten)]
    own: &'a P,
    #[serde(flatten)]
    continuation: &'a Continuation,
    #[serde(rename = "_meta")]
    meta: Meta<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Continuation {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) input_responses: BTreeMap<String, JsonText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_state: Option<JsonText>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputRequired {
    input_requests: Option<BTreeMap<String, InputRequest>>,
    request_state: Option<JsonText>,
}

#[derive(Deserialize)]
struct InputRequest {
    method: String,
    params: Option<JsonText>,
}

struct Meta<'a> {
    callers_own: Option<&'a JsonText>,
    trace: Option<&'a TraceContext>,
    /// Only the modern era has this.
    context: Option<(&'a Context, &'a Abilities)>,
    takes_task: bool,
    progress_token: u64,
}

impl Serialize for Meta<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in self.callers_own.iter().flat_map(|meta| meta.members()) {
            let is_replaced =
                self.trace.is_some() && (key == TraceContext::PARENT || key == TraceContext::STATE);
            if !is_replaced && !meta::PER_CONNECTION.contains(&key.as_str()) {
                map.serialize_entry(&key, value)?;
            }
        }
        for (key, value) in self.trace.into_iter().flat_map(TraceContext::headers) {
            map.serialize_entry(key, value)?;
        }
        if let Some((context, abilities)) = self.context {
            map.serialize_entry(meta::PROTOCOL_VERSION, &context.version)?;
            map.serialize_entry(meta::CLIENT_INFO, &context.client)?;
            map.serialize_entry(
                meta::CLIENT_CAPABILITIES,
                &question::capabilities(
                    abilities,
                    Extensions { apps: abilities.shows_apps, tasks: self.takes_task },
                ),
            )?;
            if let Some(level) = abilities.log_level {
                map.serialize_entry(meta::LOG_LEVEL, &level)?;
            }
        }
        map.serialize_entry(meta::PROGRESS_TOKEN, &self.progress_token)?;
        map.end()
    }
}

/// What each modern request says of the client.
pub(super) struct Context {
    pub(super) version: JsonText,
    pub(super) client: JsonText,
}

impl Context {
    /// The `_meta` of a request that no caller can answer questions for.
    pub(super) fn unattended(&self) -> JsonText {
        self.declaring(Extensions::FOR_LISTING)
    }

    pub(super) fn declaring(&self, extensions: Extensions) -> JsonText {
        ObjectWriter::default()
            .with(meta::PROTOCOL_VERSION, &self.version)
            .with(meta::CLIENT_INFO, &self.client)
            .with(meta::CLIENT_CAPABILITIES, &question::capabilities(&Abilities::default(), extensions))
            .finish()
    }
}

impl Server {
    /// Sends a request, answers the server's questions, and returns the final result. `own` is a struct or a map of the
    /// method's own parameters.
    pub(super) async fn ask(&self, ask: Ask<'_>, own: &(impl Serialize + Sync)) -> Result<JsonText> {
        let (abilities, party) = (ask.caller.abilities(), Party::of(ask.caller.as_ref()));
        let exchange = self.connection.exchange();
        let send = |continuation: &Continuation| {
            let listener = Listener::Caller(Arc::clone(ask.caller), party);
            let context = self.context.as_ref().map(|context| (context, &abilities));
            exchange.request(ask.method, listener, Some(ask.origin), |progress_token| Params {
                own,
                continuation,
                meta: Meta {
                    callers_own: ask.meta,
                    trace: ask.origin.trace,
                    context,
                    takes_task: ask.takes_task,
                    progress_token,
                },
            })
        };
        if self.session.era == Era::Legacy {
            let can_answer =
                || question::kinds(&exchange.router.declared).any(|kind| abilities.answers(kind));
            let turn = match &self.turns {
                Some(turns) => Some(turns.take(party, can_answer()).await),
                None => None,
            };
            self.ask_for_logs(abilities.log_level);
            self.await_roots(ask.caller).await;
            return Ok(send(&Continuation::default())?.holding(turn).reply().await?);
        }
        let mut result = send(&Continuation::default())?.reply().await?;
        let mut rounds = 0;
        while wants_input(&result) {
            rounds += 1;
            let next = async {
                let continuation =
                    answer(&result, ask.caller.as_ref(), &abilities, &exchange.router, rounds).await?;
                Ok(send(&continuation)?.reply().await?)
            };
            result = next.await.map_err(after_first_round)?;
        }
        Ok(result)
    }

    /// Lowers a legacy server's log level to `wanted`, if it is higher. The lines are later filtered by each caller's
    /// own level.
    pub(super) fn ask_for_logs(&self, wanted: Option<LogLevel>) {
        let is_settable =
            self.session.era == Era::Legacy && self.session.server.capabilities.logging.is_some();
        let Some(wanted) = wanted.filter(|_| is_settable) else { return };
        let mut level = super::lock(&self.log_level);
        if level.is_none_or(|level| wanted < level) {
            *level = Some(wanted);
            // The call goes ahead whatever the answer is.
            let request = self.send("logging/setLevel", ObjectWriter::default().with("level", &wanted));
            drop(request.map(Pending::without_cancelling));
        }
    }
}

/// Asks all questions of one round side by side, so that a modern client gets them in one round too.
pub(super) async fn answer(
    result: &JsonText,
    caller: &dyn Caller,
    abilities: &Abilities,
    router: &Router,
    round: u32,
) -> Result<Continuation> {
    let faulty = |fault: String| server_bug(format!("the server {fault}"));
    if round > MAX_ROUNDS {
        return Err(faulty(format!("still needs input after {MAX_ROUNDS} rounds")));
    }
    let InputRequired { input_requests, request_state } = serde_json::from_str(result.as_str())
        .map_err(|error| faulty(format!("asked for input in a malformed way: {error}")))?;
    let requests = input_requests.unwrap_or_default();
    match requests.len() {
        0 if request_state.is_none() => return Err(faulty("needs input, and does not say which".into())),
        0 => tokio::time::sleep(POLL_STEP * (round - 1)).await,
        1..=MAX_QUESTIONS => {}
        count => {
            return Err(faulty(format!("asked {count} questions at once, and the limit is {MAX_QUESTIONS}")));
        }
    }
    // Check all the questions before asking any, so that nobody is asked in a round that cannot be completed.
    let mut questions = Vec::new();
    for (key, InputRequest { method, params }) in requests {
        let question = question::read(&method, params).filter(|it| it.params.is_object());
        let question =
            question.ok_or_else(|| faulty(format!("asked for `{method}`, which is no valid question")))?;
        if !abilities.answers(question.kind) {
            return Err(router
                .refuse(question.kind)
                .map_or_else(|| question.unanswerable(), Switch::refusal));
        }
        let question = question.with_key(&key);
        questions.push(async move { Ok::<_, Error>((key, question::put(caller, question).await?)) });
    }
    Ok(Continuation { input_responses: try_join_all(questions).await?.into_iter().collect(), request_state })
}

/// The server has seen the request by now, so no error may promise that nothing ran.
pub(super) fn after_first_round(error: Error) -> Error {
    use ErrorCode::{InvalidInput, NotSent, StartFailed, Unauthorized, Uncertain};
    match error.code() {
        NotSent | StartFailed | InvalidInput | Unauthorized => {
            (error.with_code(Uncertain).context("the request could not be continued"))
                .with_hint("part of it may have run: check its effect before you try again")
        }
        _ => error,
    }
}

/// Whether a result is `input_required`. The substring search comes first, so that most results are never parsed.
fn wants_input(result: &JsonText) -> bool {
    const INPUT_REQUIRED: &str = r#""input_required""#;
    result.as_str().contains(INPUT_REQUIRED)
        && result.members().get("resultType").is_some_and(|kind| kind.get() == INPUT_REQUIRED)
}
