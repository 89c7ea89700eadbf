//! The browser's part of a sign-in: from the client to the identity provider, back here for consent, and on to the client.
//!
//! A cookie ties the steps to one browser. Each step may reach a different replica.

use std::time::Duration;

use axum::{
    extract::Request,
    http::{HeaderMap, Uri, header},
    response::{IntoResponse, Redirect, Response},
};
use kitbag_core::{Digest, Error, ErrorCode, OwnerId, PersonId, Result, Role};
use kitbag_engine::Person;
use kitbag_ports::{ExposeSecret, Identity, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    CALLBACK_PATH, Issuer, Sealed, clients, from_now, invalid, metadata, pages, parameters,
    sign_ins::{self, Audience, Client},
};

/// How long a person has to complete the sign-in.
const SIGN_IN_TIMEOUT: Duration = Duration::from_mins(15);
const MAX_STATE_BYTES: usize = 1024;
/// SHA-256 in base64url.
const CHALLENGE_BYTES: usize = 43;

#[derive(Deserialize)]
struct AuthorizeParameters {
    response_type: String,
    client_id: String,
    redirect_uri: Option<String>,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
    state: Option<String>,
    resource: Option<String>,
    /// Which owner the console is to open, if the person has several.
    owner: Option<String>,
}

/// A client's request, once it has been checked.
#[derive(Serialize, Deserialize)]
pub(super) struct AuthorizationRequest {
    pub(super) client: Client,
    /// The host of the client's metadata document.
    pub(super) vouched_by: Option<String>,
    pub(super) redirect_uri: String,
    pub(super) challenge: String,
    state: Option<String>,
    owner: Option<OwnerId>,
}

/// A sign-in that is waiting for the identity provider.
#[derive(Serialize, Deserialize)]
pub(super) struct Flow {
    wanted: AuthorizationRequest,
    pending: String,
    expires: Timestamp,
}

/// A sign-in that waits for its person's consent.
#[derive(Serialize, Deserialize)]
pub(super) struct Consent {
    person: PersonId,
    /// The name and the digest of the cookie that holds the sign-in's [`Flow`].
    cookie: (String, Digest),
}

/// What a person can let a client use.
pub(super) struct Choice {
    pub(super) owner: OwnerId,
    pub(super) role: Role,
    pub(super) description: String,
}

impl Choice {
    /// The value of this choice in the consent form.
    pub(super) fn value(&self) -> String {
        format!("{}/{}", self.owner, self.role.loadout().map_or("", |name| name.as_str()))
    }
}

pub(super) async fn begin(issuer: Issuer, uri: Uri) -> Response {
    // Anybody can register any redirect URI, so errors are shown here and never redirected there.
    let beginning = async {
        let wanted = check(&issuer, parameters(uri.query().unwrap_or_default().as_bytes())?).await?;
        let start = issuer.members()?.provider()?.begin(&issuer.url(CALLBACK_PATH)).await?;
        let flow = Flow {
            wanted,
            pending: start.pending.expose_secret().to_owned(),
            expires: from_now(SIGN_IN_TIMEOUT),
        };
        let cookie =
            cookie(&issuer, &cookie_name(&issuer, &start.state), &issuer.seal(Sealed::Flow(flow)).await?);
        Ok((cookie, Redirect::to(&start.url)).into_response())
    };
    pages::or_failure(&issuer, beginning.await)
}

async fn check(issuer: &Issuer, asked: AuthorizeParameters) -> Result<AuthorizationRequest> {
    let (registration, vouched_by) = clients::find(issuer, &asked.client_id).await?;
    let redirect_uri = registration.redirect(asked.redirect_uri.as_deref())?;
    let is_s256 = asked.response_type == "code" && asked.code_challenge_method.as_deref() == Some("S256");
    let challenge =
        asked.code_challenge.filter(|it| is_s256 && it.len() == CHALLENGE_BYTES).ok_or_else(|| {
            invalid(
                "the client does not ask for a code with PKCE",
                "it has to send `response_type=code` and an S256 `code_challenge`",
            )
        })?;
    if asked.state.as_ref().is_some_and(|state| state.len() > MAX_STATE_BYTES) {
        return Err(invalid(
            "the client's `state` is too long",
            format!("it may have {MAX_STATE_BYTES} bytes"),
        ));
    }
    metadata::check_resource(&issuer.0, asked.resource.as_deref())?;
    let audience = if asked.client_id == clients::CONSOLE { Audience::Rest } else { Audience::Mcp };
    let client = Client { id: Digest::of([&asked.client_id]), name: registration.name, audience };
    let owner = asked.owner.as_deref().map(crate::tenant).transpose()?;
    Ok(AuthorizationRequest { client, vouched_by, redirect_uri, challenge, state: asked.state, owner })
}

pub(super) async fn callback(issuer: Issuer, uri: Uri, headers: HeaderMap) -> Response {
    #[derive(Deserialize)]
    struct Returned {
        state: String,
    }
    let returning = async {
        let query = uri.query().unwrap_or_default();
        let name = cookie_name(&issuer, &parameters::<Returned>(query.as_bytes())?.state);
        let (Flow { wanted, pending, .. }, digest) = flow_in(&issuer, &headers, &name).await?;
        let (members, url) = (issuer.members()?, format!("{}?{query}", issuer.url(CALLBACK_PATH)));
        let finished = members.provider()?.finish(&pending.into(), &url.into()).await;
        let (identity, renewal) =
            finished.inspect_err(|error| members.log_refusal("a sign-in was refused", error))?;
        let places = members.probe()?.record_sign_in(&identity, renewal, &issuer.0.origin).await?;
        let choices = choices(&issuer, &wanted, &places).await?;
        let Some((_, person)) = places.first().filter(|_| !choices.is_empty()) else {
            return Err(no_access(&identity));
        };
        // The console is the server's own page, so it needs no consent. The form is shown only if there are several choices.
        if let ([only], Audience::Rest) = (&choices[..], wanted.client.audience) {
            return finish(&issuer, &name, wanted, &person.id, Some((only.owner.clone(), only.role.clone())))
                .await;
        }
        let consent = Consent { person: person.id.clone(), cookie: (name, digest) };
        Ok(pages::consent(&wanted, &person.name, &choices, &issuer.seal(Sealed::Consent(consent)).await?))
    };
    pages::or_failure(&issuer, returning.await)
}

async fn choices(
    issuer: &Issuer,
    wanted: &AuthorizationRequest,
    places: &[(OwnerId, Person)],
) -> Result<Vec<Choice>> {
    let (mut choices, named) =
        (Vec::new(), places.iter().find(|(owner, _)| wanted.owner.as_ref() == Some(owner)));
    for (owner, person) in named.map_or(places, std::slice::from_ref) {
        let choice = |role, description: &str| Choice {
            owner: owner.clone(),
            role,
            description: description.to_owned(),
        };
        if wanted.client.audience == Audience::Rest {
            choices.extend(person.roles.first().map(|role| choice(role.clone(), "")));
            continue;
        }
        // The narrower choices come first.
        let loadouts = issuer.members()?.toolbox(owner)?.loadouts().await?;
        let all =
            loadouts.iter().map(|(name, loadout)| choice(Role::Loadout(name.clone()), &loadout.description));
        choices.extend(all.chain([choice(Role::Admin, "")]).filter(|choice| person.has(&choice.role)));
    }
    Ok(choices)
}

fn no_access(identity: &Identity) -> Error {
    let hint = match &identity.verified_email {
        _ if identity.has_unlisted_groups => {
            "you are in so many groups that the provider has named none; the operator can have it name only those that are assigned to Kitbag".to_owned()
        }
        Some(address) => format!("ask an admin for a grant to `user:{address}`, or to one of your groups"),
        None => "the provider has not verified an address of yours, so ask an admin for a grant to one of your groups".to_owned(),
    };
    Error::new(ErrorCode::Forbidden, "you have signed in, but you are granted nothing here").with_hint(hint)
}

pub(super) async fn consent(issuer: Issuer, request: Request) -> Response {
    #[derive(Deserialize)]
    struct Form {
        consent: String,
        decision: String,
        choice: Option<String>,
    }
    let headers = request.headers().clone();
    let consenting = async {
        let form: Form = parameters(&issuer.body(request).await?)?;
        let Some(Sealed::Consent(consent)) = issuer.unseal(&form.consent).await? else {
            return Err(no_such_flow());
        };
        let (flow, digest) = flow_in(&issuer, &headers, &consent.cookie.0).await?;
        if digest != consent.cookie.1 {
            return Err(no_such_flow());
        }
        let parse = |choice: Option<String>| {
            let parts = choice.as_deref().and_then(|it| it.split_once('/'));
            let (owner, loadout) =
                parts.ok_or_else(|| invalid("no loadout was chosen", "go back, and choose one"))?;
            Ok::<_, Error>((
                crate::tenant(owner)?,
                Some(loadout).filter(|it| !it.is_empty()).map(str::parse).transpose()?.into(),
            ))
        };
        let chosen = (form.decision == "allow").then(|| parse(form.choice)).transpose()?;
        finish(&issuer, &consent.cookie.0, flow.wanted, &consent.person, chosen).await
    };
    pages::or_failure(&issuer, consenting.await)
}

/// Redirects the browser to the client, with a code for what the person has `chosen`, or with `access_denied`.
async fn finish(
    issuer: &Issuer,
    cookie_name: &str,
    wanted: AuthorizationRequest,
    person: &PersonId,
    chosen: Option<(OwnerId, Role)>,
) -> Result<Response> {
    let mut url: Url = wanted.redirect_uri.parse().map_err(|_| no_such_flow())?;
    let (name, value) = match chosen {
        Some((owner, role)) => {
            ("code", sign_ins::begin(&*issuer.members()?.toolbox(&owner)?, person, role, &wanted).await?)
        }
        None => ("error", "access_denied".to_owned()),
    };
    url.query_pairs_mut()
        .append_pair(name, &value)
        .extend_pairs(wanted.state.map(|state| ("state", state)))
        .append_pair("iss", &issuer.0.origin);
    Ok((cookie(issuer, cookie_name, ""), Redirect::to(url.as_str())).into_response())
}

fn is_secure(issuer: &Issuer) -> bool {
    issuer.0.origin.starts_with("https:")
}

/// Each sign-in has its own cookie, so that several can be in progress. The `__Host-` prefix keeps sibling hosts from setting
/// it.
fn cookie_name(issuer: &Issuer, state: &str) -> String {
    format!("{}kitbag-{:.12}", if is_secure(issuer) { "__Host-" } else { "" }, Digest::of([state]).as_str())
}

/// The header that sets a cookie, or with no value deletes it.
fn cookie(issuer: &Issuer, name: &str, value: &str) -> [(header::HeaderName, String); 1] {
    let seconds = if value.is_empty() { 0 } else { SIGN_IN_TIMEOUT.as_secs() };
    let secure = if is_secure(issuer) { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )]
}

/// The flow in the cookie `name`, and the digest of that cookie.
async fn flow_in(issuer: &Issuer, headers: &HeaderMap, name: &str) -> Result<(Flow, Digest)> {
    let cookies =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let mut values =
        cookies.filter_map(|pair| str::from_utf8(pair).ok()?.trim().strip_prefix(name)?.strip_prefix('='));
    let sealed = values.next().ok_or_else(no_such_flow)?;
    match issuer.unseal(sealed).await? {
        Some(Sealed::Flow(flow)) if flow.expires > Timestamp::now() => Ok((flow, Digest::of([sealed]))),
        _ => Err(no_such_flow()),
    }
}

fn no_such_flow() -> Error {
    invalid(
        "this sign-in has ended, or was begun in another browser",
        "start it again from your agent or the console",
    )
}
