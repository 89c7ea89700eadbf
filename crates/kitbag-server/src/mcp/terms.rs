//! The terms on which one request is served: what its `_meta` says, over what its session agreed.

use kitbag_core::{Era, JsonText, ObjectWriter};
use kitbag_ports::LogLevel;
use kitbag_wire::{Id, RpcError, code, meta};
use rmcp::model::ProtocolVersion;
use serde_json::{json, value::RawValue};

use super::Session;

/// A revision of MCP that Kitbag speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version(&'static ProtocolVersion);

impl Version {
    pub(super) fn known(name: &str) -> Option<Self> {
        ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| known.as_str() == name).map(Self)
    }

    pub(super) fn era(self) -> Era {
        if self.0.has_initialize() { Era::Legacy } else { Era::Modern }
    }

    /// Revisions are dates, so their text sorts by age.
    pub(super) fn is_before(self, other: &ProtocolVersion) -> bool {
        self.0.as_str() < other.as_str()
    }
}

#[derive(Debug)]
pub(super) struct Terms {
    pub(super) version: Version,
    pub(super) progress_token: Option<Id>,
    /// The least severe log line that the client wants, if it wants any.
    pub(super) log_level: Option<LogLevel>,
    /// The rest of `_meta`, which is meant for the tool.
    pub(super) meta: Option<JsonText>,
}

impl Terms {
    /// Makes the checks that rmcp makes of the requests that it handles, with the same errors.
    pub(super) fn settle(given: Option<&JsonText>, session: &Session) -> Result<Self, RpcError> {
        if given.is_some_and(|given| !given.is_object()) {
            return Err(RpcError::new(code::INVALID_PARAMS, "the request's _meta is not an object"));
        }
        let members = given.map(JsonText::members).unwrap_or_default();
        let member = |key: &str| members.get(key).map(|value| value.get());
        let named = member(meta::PROTOCOL_VERSION).and_then(|text| serde_json::from_str::<String>(text).ok());
        let named = named.map(|name| Version::known(&name).ok_or_else(|| unsupported(&name))).transpose()?;
        let has_capabilities = member(meta::CLIENT_CAPABILITIES).is_some_and(|text| text.starts_with('{'));

        let (version, log_level) = match (named, session.negotiated()) {
            (None, Some(negotiated)) => (negotiated, Some(session.log_level())),
            (Some(named), Some(_)) if named.era() == Era::Legacy => (named, Some(session.log_level())),
            (Some(named), _) if has_capabilities => {
                (named, member(meta::LOG_LEVEL).map(log_level).transpose()?.flatten())
            }
            (Some(_), _) => return Err(missing(&[meta::CLIENT_CAPABILITIES])),
            (None, None) if has_capabilities => return Err(missing(&[meta::PROTOCOL_VERSION])),
            (None, None) => return Err(missing(&[meta::PROTOCOL_VERSION, meta::CLIENT_CAPABILITIES])),
        };

        let token = members.get(meta::PROGRESS_TOKEN).copied().filter(|token| is_token(token));
        let mut rest =
            members.iter().filter(|(key, _)| !meta::PER_CONNECTION.contains(&key.as_str())).peekable();
        let meta = rest.peek().is_some().then(|| {
            rest.fold(ObjectWriter::default(), |writer, (key, value)| writer.with(key, value)).finish()
        });
        Ok(Self { version, progress_token: token.map(Id::from), log_level, meta })
    }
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

fn unsupported(requested: &str) -> RpcError {
    let data = json!({ "requested": requested, "supported": ProtocolVersion::KNOWN_VERSIONS });
    RpcError::new(code::UNSUPPORTED_PROTOCOL_VERSION, "Unsupported protocol version")
        .with_data(JsonText::from_value(&data))
}
