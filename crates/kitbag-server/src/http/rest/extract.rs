//! What handlers take from a request: who sent it, and its body.

use std::{ops::Deref, sync::Arc};

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{Method, StatusCode, request::Parts},
};
use kitbag_core::{Error, ErrorCode, Input, JsonText, LoadoutName, Remedy, Result, nearest};
use kitbag_engine::{Edit, LiveView, Manager, OnLoss, Outcome, Person, SelfService};
use kitbag_ports::{Caller, Channel, ClientId, Credentials, Timestamp, TraceContext};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    App, Problem, SEE_THE_DOCUMENT, TOOLS_PATH,
    route::{Described, Operation},
};
use crate::{
    AgentConfigs, Role,
    http::{
        body,
        headers::trace_of,
        members::{Credential, Member},
        oauth::sign_ins::Audience,
        share::Reservation,
    },
    tokens, values,
};

/// An authenticated request, with a token of any role.
#[derive(Clone)]
pub(super) struct Holder {
    member: Arc<Member>,
    pub(super) caller: Arc<dyn Caller>,
    /// The person, if the token is from a sign-in to the console.
    pub(super) person: Option<Arc<Person>>,
    /// The part of the owner's limits that the request's body takes, once the body has been read.
    reservation: Arc<Mutex<Option<Reservation>>>,
}

/// The gate's `Caller` for a REST request. It shares its servers with the token's modern MCP clients.
struct RestCaller {
    client: ClientId,
    who: Arc<str>,
    trace: Option<TraceContext>,
}

/// A caller who only makes changes, and so needs no servers.
pub(in crate::http) fn caller_named(who: Arc<str>) -> Arc<dyn Caller> {
    Arc::new(RestCaller { client: ClientId::HOST, who, trace: None })
}

impl Caller for RestCaller {
    fn client(&self) -> ClientId {
        self.client
    }

    fn who(&self) -> Arc<str> {
        Arc::clone(&self.who)
    }

    fn channel(&self) -> Channel {
        Channel::Rest
    }

    fn trace(&self) -> Option<TraceContext> {
        self.trace.clone()
    }
}

impl FromRequestParts<Arc<App>> for Holder {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<App>) -> Result<Self, Problem> {
        let admitted = parts.extensions.get::<Result<Self, Problem>>();
        admitted.ok_or_else(tokens::not_accepted)?.clone()
    }
}

impl Deref for Holder {
    type Target = Member;

    fn deref(&self) -> &Member {
        &self.member
    }
}

impl Holder {
    /// Authenticates a request against the store. The middleware stores the outcome in the request's extensions for the
    /// handler.
    pub(super) async fn admit(parts: &Parts, app: &App) -> Result<Self, Problem> {
        let Some(members) = app.members() else { return Err(tokens::not_accepted().into()) };
        let (member, person) = members.admit(parts, &app.limits, Audience::Rest).await?;
        let (client, who) = (member.principal.modern.client(), Arc::clone(&member.who));
        let caller = Arc::new(RestCaller { client, who, trace: trace_of(&parts.headers) });
        Ok(Self { member, caller, person: person.map(Arc::new), reservation: Arc::default() })
    }

    /// Counts the request as one of its owner's calls, until the returned value is dropped.
    pub(super) fn begin_call(&self) -> Result<Reservation, Problem> {
        let reservation = self.reservation.lock().take().ok_or_else(tokens::not_accepted)?;
        reservation.for_call().map_err(Problem::overloaded)
    }

    /// Runs `work`, and refuses the request if its token is revoked first.
    pub(super) async fn unless_revoked<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.principal.unless_revoked(work).await.ok_or_else(tokens::not_accepted)?
    }

    /// Parses a request's optional `input`, within the owner's limits.
    pub(super) fn parse_input(&self, input: Option<JsonText>) -> Result<Option<Input>> {
        input.map(|text| Input::parse(&text, self.toolbox.limits())).transpose()
    }

    pub(super) fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    /// When the token expires, if it is an access token with an expiry.
    pub(super) fn expires(&self) -> Option<Timestamp> {
        if let Credential::Token(token) = &self.credential { token.expires } else { None }
    }

    pub(super) fn self_service(&self) -> Option<SelfService> {
        self.person
            .as_ref()
            .map(|person| self.toolbox.self_service(person.id.clone(), Arc::clone(&self.caller)))
    }

    pub(super) fn as_admin(&self) -> Option<Admin> {
        self.is_admin().then(|| Admin(self.clone()))
    }

    /// The token's own view, or the view of another loadout that it may use.
    pub(super) async fn view(&self, loadout: Option<LoadoutName>) -> Result<LiveView> {
        let role = Role::from(loadout.clone());
        if loadout.is_none() || role == self.role {
            return Ok(self.live.clone());
        }
        match &self.person {
            Some(person) => {
                person.require(&role)?;
                Ok(self.toolbox.follow(loadout).await?.acting_for(person.id.clone()))
            }
            None if self.is_admin() => self.toolbox.follow(loadout).await,
            None => Err(needs_admin("naming a loadout")),
        }
    }
}

/// A person who has signed in to the console. The tokens of agents and machines are refused.
pub(super) struct InPerson {
    pub(super) holder: Holder,
    pub(super) person: Arc<Person>,
    pub(super) own: SelfService,
}

impl FromRequestParts<Arc<App>> for InPerson {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let holder = Holder::from_request_parts(parts, app).await?;
        let (person, own) = holder.person.clone().zip(holder.self_service()).ok_or_else(|| {
            Error::new(ErrorCode::Forbidden, "this route is for people, and the token is a machine's")
                .with_hint("sign in to the console with your team's provider")
        })?;
        Ok(Self { holder, person, own })
    }
}

impl Described for InPerson {
    fn describe(operation: &mut Operation<'_>) {
        operation.needs_token(&["person"]);
    }
}

/// A person or an admin, who may approve a call or answer a question. An agent's own token must not be able to do either.
pub(super) enum Decider {
    Person(InPerson),
    /// An admin's token.
    Token(Admin),
}

impl FromRequestParts<Arc<App>> for Decider {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        match InPerson::from_request_parts(parts, app).await {
            Ok(person) => Ok(Self::Person(person)),
            Err(_) => Admin::from_request_parts(parts, app).await.map(Self::Token),
        }
    }
}

impl Decider {
    pub(super) fn holder(&self) -> &Holder {
        match self {
            Self::Person(person) => &person.holder,
            Self::Token(admin) => admin,
        }
    }
}

impl Described for Decider {
    fn describe(operation: &mut Operation<'_>) {
        operation.needs_token(&["admin"]);
        operation.also_takes_token(&["person"]);
    }
}

pub(super) fn needs_admin(what: &str) -> Error {
    Error::new(ErrorCode::Forbidden, format!("{what} needs an admin token"))
        .with_remedy(Remedy::UseAdminToken)
}

/// The holder of an admin token.
pub(super) struct Admin(Holder);

impl FromRequestParts<Arc<App>> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let holder = Holder::from_request_parts(parts, app).await?;
        holder.as_admin().ok_or_else(|| needs_admin("this route").into())
    }
}

impl Deref for Admin {
    type Target = Holder;

    fn deref(&self) -> &Holder {
        &self.0
    }
}

impl Admin {
    pub(super) fn manager(&self) -> Manager {
        self.live.manage(Arc::clone(&self.caller))
    }

    /// The configs of this machine's agents, if the admin is the user of this machine.
    pub(super) fn agent_configs<'a>(&self, app: &'a App) -> Option<&'a dyn AgentConfigs> {
        app.team()?.agent_configs.as_deref().filter(|_| matches!(self.credential, Credential::Pass))
    }

    /// Makes an edit. One that removes a protection needs `yes`.
    pub(super) async fn edit(&self, edit: Edit, given: Credentials, yes: Yes) -> Result<Outcome> {
        self.manager().edit(edit, given, yes.into()).await.map_err(Yes::ask_for)
    }
}

impl Described for Holder {
    fn describe(operation: &mut Operation<'_>) {
        operation.needs_token(&[]);
    }
}

impl Described for Admin {
    fn describe(operation: &mut Operation<'_>) {
        operation.needs_token(&["admin"]);
    }
}

impl<T: JsonSchema> Described for Body<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes_body::<T>();
    }
}

/// Go ahead even if this takes a protection away.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Yes(pub(super) bool);

impl Yes {
    /// If an edit was refused because it removes a protection, adds the hint on how to confirm it over REST.
    pub(super) fn ask_for(error: Error) -> Error {
        match error.code() {
            ErrorCode::NotApproved => error.with_remedy_in(Remedy::AgreeToLosses, |_| {
                r#"keep what should stay, or add `"yes": true` to the body"#.to_owned()
            }),
            _ => error,
        }
    }
}

impl From<Yes> for OnLoss {
    fn from(Yes(yes): Yes) -> Self {
        if yes { Self::Proceed } else { Self::Refuse }
    }
}

/// Names one thing by its id.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct ById<T> {
    pub(super) id: T,
}

/// Names one thing by its name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct ByName<T> {
    pub(super) name: T,
}

/// A tool's definition may have this many times the usual number of values. It can hold thousands of actions, and their schemas
/// are parsed one at a time.
const DEFINITION_VALUES_FACTOR: usize = 8;

/// A JSON object in the body, which is read only after the request has been authenticated.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let (mut head, sent) = request.into_parts();
        let holder = Holder::from_request_parts(&mut head, app).await?;
        if !body::is_json(&head.headers) {
            let hint = "send `Content-Type: application/json`";
            return Err(Problem::usage(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "the body is not marked as JSON",
                hint,
            ));
        }
        let (limits, mut reservation) =
            (holder.toolbox.limits(), Reservation::new(&holder.principal.share, &app.limits));
        let bytes = body::read(sent, limits, app.limits.read_timeout, Some(&mut reservation)).await;
        let bytes = bytes.map_err(|(status, error)| Problem::new(status, error))?;
        // The token may have been revoked while the body arrived.
        Holder::admit(&head, app).await?;
        let mut limits = *limits;
        if head.method == Method::POST && head.uri.path() == TOOLS_PATH {
            limits.input_values = limits.input_values.saturating_mul(DEFINITION_VALUES_FACTOR);
        }
        let count = values::count("the body", &bytes, &limits);
        let count = count.map_err(|error| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, error))?;
        reservation.add_values(count).map_err(Problem::overloaded)?;
        *holder.reservation.lock() = Some(reservation);
        let text = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes).trim_ascii_start();
        if !text.starts_with(b"{") {
            return Err(Problem::usage(
                StatusCode::BAD_REQUEST,
                "the body is not a JSON object",
                SEE_THE_DOCUMENT,
            ));
        }
        serde_json::from_slice(text)
            .map(Self)
            .map_err(|error| unreadable("the body", &error.to_string(), &[]).into())
    }
}

/// Turns serde's error `text` about `part` of a request into an error with a hint. For an unknown key, the hint
/// suggests the nearest of those that serde expected and `other_keys`.
pub(super) fn unreadable(part: &str, text: &str, other_keys: &[&str]) -> Error {
    if let Some(own) = Error::from_serde(text) {
        return own;
    }
    let unknown_key = text.strip_prefix("unknown field `").and_then(|rest| {
        rest.split_once("`, expected ").or_else(|| rest.split_once("`, there are no fields"))
    });
    let (cause, nearest) = match unknown_key {
        Some((key, known)) => {
            let known = known.split('`').skip(1).step_by(2).chain(other_keys.iter().copied());
            (format!("unknown key `{key}`"), nearest(key, known))
        }
        None => (text.to_owned(), None),
    };
    let cause = &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)];
    Error::new(ErrorCode::Usage, format!("{part} cannot be read: {cause}")).with_hint(
        nearest.map_or_else(|| SEE_THE_DOCUMENT.to_owned(), |key| format!("did you mean `{key}`?")),
    )
}

/// serde quotes the value that it did not expect, however long that is.
const MAX_CAUSE_BYTES: usize = 1000;
