//! What a client and its broker send each other: one JSON message a line.
//!
//! Both ends are the same build, except for [`Work::Status`], [`Work::Retire`] and [`Work::Stop`]. Those go to the
//! brokers of every build, so their format must not change.

use std::{collections::BTreeMap, path::PathBuf};

use kitbag_core::{
    Capture, Era, Error, ErrorCode, JsonText, OwnerId, ProtocolError, Result, SecretName, Source, ToolId,
};
use kitbag_ports::{
    Abilities, ClientId, Level, Operation, Progress, Question, Retired, SharedAs, ToolLog, script::Fault,
};
use kitbag_process::Reader;
use kitbag_wire::{Frame, FrameReader, aside, is_large};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Serialize, Deserialize)]
pub(crate) enum ToBroker {
    Request {
        id: u64,
        work: Work,
    },
    Cancel {
        id: u64,
    },
    Answer {
        question: u64,
        outcome: Outcome,
    },
    /// Checks that the broker is alive. Any message counts as the answer.
    Ping,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    Status,
    Retire(Vec<Retired>),
    Stop,
    /// Checks that the broker responds, before the client sends it any secret. It is answered at once.
    Greet,
    /// Makes the connection a client of one server. The answer is the id of that server's process.
    Join(Box<Join>),
    /// The answer is a [`Listing`].
    Discover,
    Call {
        action: String,
        input: JsonText,
        asker: Box<Asker>,
    },
    Operate {
        operation: Operation,
        asker: Box<Asker>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Join {
    pub(crate) identity: Identity,
    /// The full source, which includes the start and idle timeouts.
    pub(crate) source: Source,
    pub(crate) era: Option<Era>,
    /// The most verbose level that the client's own log takes.
    pub(crate) log_level: Option<Level>,
}

/// All that two clients have to agree on in order to get one server.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) tool: ToolId,
    pub(crate) shared_as: SharedAs,
    /// A source with only the transport, which includes the folder that the client would run the server in.
    pub(crate) program: Source,
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) extra_env: BTreeMap<String, String>,
    pub(crate) secrets: BTreeMap<SecretName, String>,
    pub(crate) search_path: Option<String>,
    pub(crate) private_paths: Vec<PathBuf>,
    pub(crate) abilities: Abilities,
    /// The URIs of the client's roots, if the server may ask for those.
    pub(crate) roots: Option<Vec<String>>,
    pub(crate) message_bytes: usize,
    pub(crate) json_depth: usize,
    pub(crate) listing_pages: usize,
}

/// The caller of one request.
#[derive(Serialize, Deserialize)]
pub(crate) struct Asker {
    /// The caller's client id, if one person or agent makes all of that client's calls.
    pub(crate) party: Option<ClientId>,
    pub(crate) abilities: Abilities,
    pub(crate) meta: Option<JsonText>,
    /// `traceparent` and `tracestate`.
    pub(crate) trace: Option<(String, Option<String>)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToClient {
    /// The outcome of a request. If `has_ended`, the server takes no further call.
    Reply {
        id: u64,
        outcome: Outcome,
        has_ended: bool,
    },
    Progress {
        id: u64,
        progress: Progress,
    },
    Log {
        id: u64,
        line: ToolLog,
    },
    Ask {
        id: u64,
        question: u64,
        what: Question,
    },
    Withdraw {
        question: u64,
    },
    /// The server has ended by itself.
    Ended(Failure),
    Stopped,
    Changed,
    Updated {
        uri: String,
    },
    /// A line for Kitbag's own log.
    Remark {
        level: Level,
        text: String,
    },
    Pong,
}

pub(crate) type Outcome = Result<JsonText, Failure>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    fault: Box<Fault>,
    /// The code, message and data of the server's own error.
    of_server: Option<(i64, String, Option<JsonText>)>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let of_server = error.protocol_error().map(|it| (it.code, it.message.clone(), it.data.clone()));
        Self { fault: Box::new(error.into()), of_server }
    }
}

impl From<Failure> for Error {
    fn from(Failure { fault, of_server }: Failure) -> Self {
        let error: Self = (*fault).into();
        match of_server {
            Some((code, message, data)) => error.with_protocol_error(ProtocolError::new(code, message, data)),
            None => error,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) capture: Option<Capture>,
    pub(crate) warnings: Vec<String>,
}

/// One broker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct BrokerStatus {
    /// The id of the broker's process.
    pub pid: Option<u32>,
    /// The broker's version of Kitbag, or `None` if it did not answer.
    pub version: Option<String>,
    /// The servers that the broker holds.
    pub servers: Vec<ServerStatus>,
}

/// One server that a broker holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServerStatus {
    /// The owner whose catalog defines the tool.
    pub owner: OwnerId,
    /// The tool that the server runs.
    pub tool: ToolId,
    /// The id of the server's process, once that has started.
    pub pid: Option<u32>,
    /// The folder that the server runs in.
    pub folder: Option<PathBuf>,
    /// The ids of the processes that use it now.
    pub clients: Vec<u32>,
    /// Why this server is separate from its tool's first server: `folder`, `roots`, the names of variables, or
    /// `settings`.
    pub differs_in: Vec<String>,
}

pub(crate) fn json(value: &impl Serialize) -> Result<JsonText> {
    serde_json::value::to_raw_value(value).map(Into::into).map_err(malformed)
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &JsonText) -> Result<T> {
    serde_json::from_str(text.as_str()).map_err(malformed)
}

fn malformed(error: serde_json::Error) -> Error {
    Error::new(ErrorCode::Io, format!("a message of the broker is not understood: {error}"))
        .with_hint("stop the broker; the next call starts another")
}

pub(crate) fn line(message: &impl Serialize) -> Result<Vec<u8>> {
    let (mut line, mut searched) = (serde_json::to_vec(message).map_err(malformed)?, 0);
    // JSON that passes through unparsed can have line breaks, though only between its tokens.
    while let Some(found) = memchr::memchr(b'\n', &line[searched..]) {
        searched += found;
        line[searched] = b' ';
    }
    line.push(b'\n');
    Ok(line)
}

pub(crate) struct Inbox(FrameReader<Reader>);

impl Inbox {
    /// Lines have no size limit here, since each end has already applied its limits to what it sends.
    pub(crate) fn new(reader: Reader) -> Self {
        Self(FrameReader::new(reader, usize::MAX / 2))
    }

    /// The next message, or `None` once the connection has ended or has carried something that is not a message.
    pub(crate) async fn next<T: DeserializeOwned + Send + 'static>(&mut self) -> Option<T> {
        match self.0.next().await.ok()?? {
            Frame::Line(line) if is_large(line.len()) => {
                let (bytes, line) = (line.len(), self.0.take_line());
                aside(bytes, move || serde_json::from_slice(line.as_bytes()).ok()).await
            }
            Frame::Line(line) => serde_json::from_slice(line).ok(),
            Frame::Oversized(_) => None,
        }
    }
}
