//! The settings of one request: those in its `_meta`, with the session's negotiated ones as the fallback.

use std::sync::Arc;

use kitbag_core::{Era, JsonText, ObjectWriter, RunOnceKey};
use kitbag_ports::{Abilities, LogLevel, TraceContext};
use kitbag_wire::{Id, RpcError, Version, code, meta};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{
    Session,
    once::{META_KEY, parse_key},
};

/// How much of a client's name the audit log keeps.
const MAX_NAME_CHARS: usize = 64;

#[derive(Debug)]
pub(super) struct Terms {
    pub(super) version: Version,
    pub(super) progress_token: Option<Id>,
    pub(super) abilities: Abilities,
    /// Whether the client has the tasks extension.
    pub(super) has_tasks: bool,
    pub(super) who: Arc<str>,
    pub(super) key: Option<RunOnceKey>,
    pub(super) trace: Option<TraceContext>,
    /// The rest of `_meta`, which is meant for the tool.
    pub(super) meta: Option<JsonText>,
}

impl Terms {
    /// Makes the checks that rmcp makes of the requests that it handles, with the same errors.
    pub(super) fn resolve(given: Option<&JsonText>, session: &Session) -> Result<Self, RpcError> {
        if given.is_some_and(|given| !given.is_object()) {
            return Err(RpcError::new(code::INVALID_PARAMS, "the request's _meta is not an object"));
        }
        let members = given.map(JsonText::members).unwrap_or_default();
        let member = |key: &str| members.get(key).map(|value| value.get());
        let named = member(meta::PROTOCOL_VERSION).and_then(|text| serde_json::from_str::<String>(text).ok());
        let named = named.map(|name| Version::known(&name).ok_or_else(|| unsupported(&name))).transpose()?;
        let capabilities = member(meta::CLIENT_CAPABILITIES).filter(|text| text.starts_with('{'));

        let (version, abilities) = match (named, session.negotiated(), capabilities) {
            (None, Some(negotiated), _) => (negotiated, session.link().declared()),
            (Some(named), Some(_), _) if named.era() == Era::Legacy => (named, session.link().declared()),
            (Some(named), _, Some(capabilities)) => {
                let mut abilities = abilities(capabilities);
                abilities.log_level = member(meta::LOG_LEVEL).map(log_level).transpose()?.flatten();
                (named, abilities)
            }
            (Some(_), _, None) => return Err(missing(&[meta::CLIENT_CAPABILITIES])),
            (None, None, Some(_)) => return Err(missing(&[meta::PROTOCOL_VERSION])),
            (None, None, None) => return Err(missing(&[meta::PROTOCOL_VERSION, meta::CLIENT_CAPABILITIES])),
        };

        let token = members.get(meta::PROGRESS_TOKEN).copied().filter(|token| is_token(token));
        let who = member(meta::CLIENT_INFO).map_or_else(|| session.who(), who);
        let key = member(META_KEY).map(key).transpose()?.flatten();
        let text = |key| member(key).and_then(|text| serde_json::from_str::<String>(text).ok());
        let trace = text(TraceContext::PARENT)
            .and_then(|parent| TraceContext::parse(&parent, text(TraceContext::STATE).as_deref()));
        let is_ours = |key: &str| {
            [META_KEY, TraceContext::PARENT, TraceContext::STATE].contains(&key)
                || meta::PER_CONNECTION.contains(&key)
        };
        let mut rest = members.iter().filter(|(key, _)| !is_ours(key)).peekable();
        let meta = rest.peek().is_some().then(|| {
            rest.fold(ObjectWriter::default(), |writer, (key, value)| writer.with(key, value)).finish()
        });
        let has_tasks = version.era() == Era::Modern && capabilities.is_some_and(super::tasks::is_declared);
        Ok(Self { version, has_tasks, progress_token: token.map(Id::from), abilities, who, key, trace, meta })
    }
}

/// The abilities of a client with this `capabilities` object.
pub(super) fn abilities(capabilities: &str) -> Abilities {
    #[derive(Default, Deserialize)]
    struct Declared {
        elicitation: Option<JsonText>,
        sampling: Option<JsonText>,
        roots: Option<JsonText>,
        extensions: Option<JsonText>,
    }
    let declared: Declared = serde_json::from_str(capabilities).unwrap_or_default();
    let mut abilities = Abilities::default();
    abilities.elicitation = declared.elicitation.filter(JsonText::is_object);
    abilities.sampling = declared.sampling.filter(JsonText::is_object);
    abilities.roots = declared.roots.filter(JsonText::is_object);
    abilities.shows_apps =
        declared.extensions.is_some_and(|all| all.members().contains_key(kitbag_core::APPS_EXTENSION));
    abilities
}

/// What the audit log calls a client with this `clientInfo`. The name is only the client's own claim.
pub(super) fn who(info: &str) -> Arc<str> {
    #[derive(Deserialize)]
    struct Info {
        name: String,
    }
    let Ok(Info { name }) = serde_json::from_str(info) else { return "mcp".into() };
    let name = name.chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS);
    "mcp:".chars().chain(name).collect::<String>().into()
}

fn key(text: &str) -> Result<Option<RunOnceKey>, RpcError> {
    let key: Option<String> = serde_json::from_str(text)
        .map_err(|_| RpcError::new(code::INVALID_PARAMS, format!("`{META_KEY}` is not a string")))?;
    key.as_deref().map(parse_key).transpose()
}

fn is_token(value: &RawValue) -> bool {
    value.get().starts_with(|first| matches!(first, '"' | '-' | '0'..='9'))
}

fn log_level(text: &str) -> Result<Option<LogLevel>, RpcError> {
    serde_json::from_str(text).map_err(|error| {
        RpcError::new(code::INVALID_PARAMS, format!("`{}` is not a log level: {error}", meta::LOG_LEVEL))
    })
}

fn missing(keys: &[&str]) -> RpcError {
    let message = format!("request _meta is missing or has malformed required fields: {}", keys.join(", "));
    RpcError::new(code::INVALID_PARAMS, message)
}

pub(crate) fn unsupported(requested: &str) -> RpcError {
    let data = json!({ "requested": requested, "supported": Version::ALL.map(Version::as_str) });
    RpcError::new(code::UNSUPPORTED_PROTOCOL_VERSION, "Unsupported protocol version")
        .with_data(JsonText::from_value(&data))
}
