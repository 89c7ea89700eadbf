//! The one error type: a stable code, a sentence with the cause, and the next step.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Challenge, JsonText, Place, Remedy, Subject, nearest};

/// A result whose error is Kitbag's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the caller can do about an [`Error`]. The command line maps it to an exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// The tool, its source or the machine failed. The same request may work later.
    Failed,
    /// The usage, input or definition is wrong. The request has to change.
    Invalid,
    /// The request is well formed, and not allowed.
    Refused,
}

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $text:literal, $kind:ident;)*) => {
        /// Why something failed. The text of a code never changes, so programs can match on it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum ErrorCode {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)*
        }

        impl ErrorCode {
            /// Every code.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The code as scripts and agents see it.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// Whether the code means a failure, an invalid request or a refusal.
            pub fn kind(self) -> ErrorKind {
                match self { $(Self::$variant => ErrorKind::$kind,)* }
            }
        }
    };
}

codes! {
    /// A command or function was used in a way that it does not support.
    Usage = "usage", Invalid;
    /// An id or a name is malformed.
    InvalidId = "invalid_id", Invalid;
    /// A file cannot be read, or does not parse.
    InvalidFile = "invalid_file", Invalid;
    /// A tool or a loadout is defined wrongly.
    InvalidDefinition = "invalid_definition", Invalid;
    /// A JSON Schema does not compile.
    InvalidSchema = "invalid_schema", Invalid;
    /// A call's input does not fit the action.
    InvalidInput = "invalid_input", Invalid;
    /// Two actions would be shown under one name.
    NameClash = "name_clash", Invalid;
    /// A stated limit was passed.
    LimitExceeded = "limit_exceeded", Invalid;
    /// No driver or other part of this toolbox can do what was asked.
    Unsupported = "unsupported", Invalid;

    /// The action is unknown, hidden or not granted; the three are not told apart.
    UnknownAction = "unknown_action", Refused;
    /// The resource is unknown or not granted.
    UnknownResource = "unknown_resource", Refused;
    /// The prompt is unknown or not granted.
    UnknownPrompt = "unknown_prompt", Refused;
    /// The action's source has changed it in a way that has to be accepted first.
    Held = "held", Refused;
    /// A person has not approved the call.
    NotApproved = "not_approved", Refused;
    /// There is no such request for approval.
    UnknownApproval = "unknown_approval", Refused;
    /// A rate or concurrency limit is reached.
    RateLimited = "rate_limited", Refused;
    /// The run-once key has been used for another call.
    KeyReused = "key_reused", Refused;
    /// The result's handle is unknown, has expired, or is another loadout's.
    UnknownHandle = "unknown_handle", Refused;
    /// The catalog has no such tool.
    UnknownTool = "unknown_tool", Refused;
    /// The catalog has no such loadout.
    UnknownLoadout = "unknown_loadout", Refused;
    /// The catalog has no such revision.
    UnknownRevision = "unknown_revision", Refused;
    /// The tool is disconnected.
    Disconnected = "disconnected", Refused;
    /// The tool is switched off.
    Disabled = "disabled", Refused;
    /// The tool belongs to the embedding program.
    SystemTool = "system_tool", Refused;
    /// There is no such model.
    UnknownModel = "unknown_model", Refused;
    /// There is no such session.
    UnknownSession = "unknown_session", Refused;
    /// There is no such run of a script.
    UnknownRun = "unknown_run", Refused;
    /// There is no such schedule.
    UnknownSchedule = "unknown_schedule", Refused;
    /// Another worker is advancing the session or the run.
    Busy = "busy", Refused;
    /// A budget of tokens or of cost is spent.
    OverBudget = "over_budget", Refused;
    /// The access token is missing, unknown, revoked or expired.
    UnknownToken = "unknown_token", Refused;
    /// The caller's token, or the server's operator, does not allow it.
    Forbidden = "forbidden", Refused;
    /// The tool acts as each person, and the caller is not a person or has not connected an account that works.
    NoAccount = "no_account", Refused;
    /// There is no such grant, or no such person has signed in.
    UnknownGrant = "unknown_grant", Refused;
    /// The identity provider could not be asked whether a person still has access. Nothing ran.
    Unconfirmed = "unconfirmed", Failed;

    /// The tool's program could not be found or started. Nothing was sent.
    StartFailed = "start_failed", Failed;
    /// The call did not reach the tool.
    NotSent = "not_sent", Failed;
    /// The address policy does not allow the address. Nothing was sent.
    AddressRefused = "address_refused", Failed;
    /// The source or its issuer does not accept the credentials. The call did not run.
    Unauthorized = "unauthorized", Failed;
    /// The source answered with a redirect, which could not be followed safely. The call may have run.
    RedirectRefused = "redirect_refused", Failed;
    /// The source answered with an HTTP status that means failure.
    HttpStatus = "http_status", Failed;
    /// The tool answered that it had failed. Only the audit log has this code: the caller gets that answer.
    ToolError = "tool_error", Failed;
    /// A script does not parse, or threw an error of its own.
    ScriptError = "script_error", Failed;
    /// A script that was replayed did not repeat what its journal holds, so it was stopped.
    Diverged = "diverged", Failed;
    /// The source called its answer JSON, and it is not.
    InvalidJson = "invalid_json", Failed;
    /// The answer breaks the action's declared output schema.
    InvalidOutput = "invalid_output", Failed;
    /// The call was sent and its answer was lost. It may have run.
    Uncertain = "uncertain", Failed;
    /// The call ran out of time. It may have run.
    Timeout = "timeout", Failed;
    /// The call was cancelled. It may have run.
    Cancelled = "cancelled", Failed;
    /// The tool's answer is larger than can be carried.
    TooLarge = "too_large", Failed;
    /// The tool answered with a protocol error, or with something that is no answer.
    Upstream = "upstream", Failed;
    /// Another writer changed the same state first.
    Conflict = "conflict", Failed;
    /// The store cannot be read or written.
    Store = "store", Failed;
    /// The store was written by a newer Kitbag.
    NewerFormat = "newer_format", Failed;
    /// Secrets cannot be read or stored: there is no key, the key is wrong, or the vault is damaged.
    Vault = "vault", Failed;
    /// Reading or writing a file or a stream failed.
    Io = "io", Failed;
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A failure, worded for the person or model that has to act on it.
///
/// The message is one sentence that names the cause, in lower case and without a full stop. The hint
/// names the next step. A program that acts on an error reads its [`Subject`] and [`Remedy`], never its words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Inner>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Inner {
    code: ErrorCode,
    message: String,
    hint: Option<String>,
    remedy: Option<Remedy>,
    subject: Option<Subject>,
    place: Place,
    challenge: Option<Challenge>,
    protocol: Option<ProtocolError>,
    http_status: Option<u16>,
}

/// A JSON-RPC error as its sender wrote it, so that it can be passed on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProtocolError {
    /// The JSON-RPC error code.
    pub code: i64,
    /// The error's message.
    pub message: String,
    /// The error's `data` member.
    pub data: Option<JsonText>,
}

impl ProtocolError {
    /// An error with these members.
    pub fn new(code: i64, message: impl Into<String>, data: Option<JsonText>) -> Self {
        Self { code, message: message.into(), data }
    }
}

impl Error {
    /// An error without a hint or a place.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            code,
            message: message.into(),
            hint: None,
            remedy: None,
            subject: None,
            place: Place::default(),
            challenge: None,
            protocol: None,
            http_status: None,
        }))
    }

    /// Sets the hint: the next step, in words that suit any program that embeds Kitbag. It replaces any remedy.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self.0.remedy = None;
        self
    }

    /// Sets the remedy, and uses its wording as the hint.
    #[must_use]
    pub fn with_remedy(self, remedy: Remedy) -> Self {
        self.with_remedy_in(remedy, Remedy::to_string)
    }

    /// Sets the remedy, with a hint that says more than the remedy does. `hint` builds that sentence around the remedy.
    #[must_use]
    pub fn with_remedy_in(mut self, remedy: Remedy, hint: impl FnOnce(&Remedy) -> String) -> Self {
        self.0.hint = Some(hint(&remedy));
        self.0.remedy = Some(remedy);
        self
    }

    /// Copies the hint and the remedy of `cause`.
    #[must_use]
    pub fn with_hint_of(mut self, cause: &Self) -> Self {
        self.0.hint.clone_from(&cause.0.hint);
        self.0.remedy.clone_from(&cause.0.remedy);
        self
    }

    /// Replaces the hint with "did you mean", if a name in `known` is close to `asked`.
    #[must_use]
    pub fn or_did_you_mean<'a>(self, asked: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(asked, known) {
            Some(near) => self.with_hint(format!("did you mean `{near}`?")),
            None => self,
        }
    }

    /// Sets the [`Subject`].
    #[must_use]
    pub fn about(mut self, subject: Subject) -> Self {
        self.0.subject = Some(subject);
        self
    }

    /// Changes the code, for a layer that knows more about what the failure means.
    #[must_use]
    pub fn with_code(mut self, code: ErrorCode) -> Self {
        self.0.code = code;
        self
    }

    /// Attaches what the source asked for when it refused the credentials.
    #[must_use]
    pub fn with_challenge(mut self, challenge: Option<Challenge>) -> Self {
        self.0.challenge = challenge;
        self
    }

    /// Attaches the JSON-RPC error that this one reports.
    #[must_use]
    pub fn with_protocol_error(mut self, error: ProtocolError) -> Self {
        self.0.protocol = Some(error);
        self
    }

    /// Attaches the HTTP status that the source answered with.
    #[must_use]
    pub fn with_http_status(mut self, status: u16) -> Self {
        self.0.http_status = Some(status);
        self
    }

    /// The HTTP status that the source answered with.
    pub fn http_status(&self) -> Option<u16> {
        self.0.http_status
    }

    /// The JSON-RPC error that this one reports.
    pub fn protocol_error(&self) -> Option<&ProtocolError> {
        self.0.protocol.as_ref()
    }

    /// What the source asked for, on an [`ErrorCode::Unauthorized`].
    pub fn challenge(&self) -> Option<&Challenge> {
        self.0.challenge.as_ref()
    }

    /// Sets where in a file or a definition the fault lies.
    #[must_use]
    pub fn with_place(mut self, place: Place) -> Self {
        self.0.place = place;
        self
    }

    /// Prepends a key or an index to the error's path. Call it for the innermost step first.
    #[must_use]
    pub fn under(mut self, step: impl Into<crate::Step>) -> Self {
        self.0.place.prepend(step.into());
        self
    }

    /// Rewrites the message and the hint, as redaction does. If that changes the hint, the remedy is dropped, since
    /// it may hold what was taken out.
    #[must_use]
    pub fn map_text(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        self.0.message = rewrite(&self.0.message);
        let hint = self.0.hint.as_deref().map(rewrite);
        if hint != self.0.hint {
            (self.0.hint, self.0.remedy) = (hint, None);
        }
        self
    }

    /// Prefixes the message with what was being done: `context: cause`.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// The stable code.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// The [kind](ErrorCode::kind) of the error's code.
    pub fn kind(&self) -> ErrorKind {
        self.0.code.kind()
    }

    /// The cause, without its place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The next step, in words.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The next step as a value, if it is one that a program may want to offer in its own way.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.0.remedy.as_ref()
    }

    /// What the error is about. It is set where something is unknown, disconnected, disabled or held.
    pub fn subject(&self) -> Option<&Subject> {
        self.0.subject.as_ref()
    }

    /// Where in a file or a definition the fault lies. It is empty if that does not apply.
    pub fn place(&self) -> &Place {
        &self.0.place
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.place.write_before(&self.0.message, f)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] on its way through serde, which keeps nothing but text.
///
/// It is written as the message, then a line each for `hint:`, `key:` and `code:`, so that
/// [`Error::from_serde`] can put it together again.
#[derive(Debug)]
#[doc(hidden)]
pub struct Flattened(Error);

impl From<Error> for Flattened {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl fmt::Display for Flattened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.message())?;
        if let Some(hint) = self.0.hint() {
            write!(f, "\nhint: {hint}")?;
        }
        if let Some(crate::Step::Key(key)) = self.0.place().path.first() {
            write!(f, "\nkey: {key}")?;
        }
        write!(f, "\ncode: {}", self.0.code())
    }
}

impl std::error::Error for Flattened {}

impl Error {
    /// Recovers the error that one of this crate's types raised while it was being deserialized.
    ///
    /// Its place is relative to the value that was being read. A message that serde made itself
    /// gives `None`.
    #[doc(hidden)]
    pub fn from_serde(text: &str) -> Option<Self> {
        let (rest, code) = text.rsplit_once("\ncode: ")?;
        let code = code.split(' ').next()?;
        let code = *ErrorCode::ALL.iter().find(|known| known.as_str() == code)?;
        let (rest, key) = rest.rsplit_once("\nkey: ").map_or((rest, None), |(rest, key)| (rest, Some(key)));
        let mut error = match rest.rsplit_once("\nhint: ") {
            Some((message, hint)) => Self::new(code, message).with_hint(hint),
            None => Self::new(code, rest),
        };
        error.0.place.path.extend(key.map(Into::into));
        Some(error)
    }

    pub(crate) fn definition(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidDefinition, message).with_hint(hint)
    }
}

/// Something that was repaired or left out, while the rest went on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    message: String,
    place: Place,
}

impl Warning {
    /// A warning that says what happened and what became of it.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Place::default() }
    }

    /// Sets where in a file or a definition the warning applies.
    #[must_use]
    pub fn with_place(mut self, place: Place) -> Self {
        self.place = place;
        self
    }

    /// What happened, without its place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where it happened.
    pub fn place(&self) -> &Place {
        &self.place
    }
}

/// For a failure that need not stop the work. The warning has the error's message and its hint.
impl From<Error> for Warning {
    fn from(error: Error) -> Self {
        Self::new(error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}")))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.write_before(&self.message, f)
    }
}
