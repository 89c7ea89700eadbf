//! One request to a token endpoint, and what its answer means.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::SignedDuration;
use kitbag_core::{ClientAuth, Error, ErrorCode, Result};
use kitbag_ports::{ExposeSecret, Grant, Timestamp};
use serde_json::{Map, Value};
use url::form_urlencoded;

use crate::{
    assertion::SigningKey,
    http::{Body, Http, Reply, confidential, shown},
    issuer::is_template,
    record::{self, Renewal, Secret, Terms},
    refusal::Refusal,
    scopes,
};

/// What is exchanged for a token.
#[derive(Clone, Copy)]
pub(crate) enum Proof<'a> {
    Code {
        code: &'a Secret,
        verifier: &'a Secret,
        redirect_uri: &'a str,
    },
    RefreshToken(&'a Secret),
    /// Nothing but the client's own credentials.
    Client,
}

/// What a token endpoint has issued.
pub(crate) struct Issued {
    pub(crate) access_token: Secret,
    pub(crate) id_token: Option<Secret>,
    /// The new refresh token, or else the one that was sent.
    pub(crate) refresh_token: Option<Secret>,
    scopes: Option<Vec<String>>,
    expires_at: Option<Timestamp>,
}

/// Requests a grant, with no retry. `replaces` is the grant that is being refreshed.
pub(crate) async fn request(
    http: &Http,
    terms: Terms,
    proof: Proof<'_>,
    replaces: Option<&Grant>,
) -> Result<Grant> {
    let Issued { access_token, refresh_token, scopes, expires_at, .. } =
        exchange(http, &terms, proof, replaces).await?;
    let scopes = scopes.unwrap_or_else(|| replaces.map_or(&terms.scopes, |grant| &grant.scopes).clone());
    Ok(Grant::new(
        access_token.expose().into(),
        expires_at,
        scopes,
        record::encode(Renewal { terms, refresh_token })?,
    ))
}

pub(crate) async fn exchange(
    http: &Http,
    terms: &Terms,
    proof: Proof<'_>,
    replaces: Option<&Grant>,
) -> Result<Issued> {
    let url = confidential("the token endpoint", &terms.token_url)?;
    let mut form = Form::new(terms, proof)?;
    form.secrets.extend(replaces.map(|grant| grant.access_token.expose_secret().to_owned()));
    // A lifetime counts from before the request, so that it is never overestimated.
    let asked_at = Timestamp::now();
    let reply = http.post(&url, Body::Form(form.pairs.join("&")), form.authorization.as_deref()).await?;

    let answer = Answer::parse(&reply.body);
    let sent_refresh_token = if let Proof::RefreshToken(token) = proof { Some(token) } else { None };
    let Some(access_token) = answer.text("access_token").filter(|_| reply.is_success()) else {
        let issued = ["access_token", "refresh_token", "id_token"].map(|name| answer.text(name));
        form.secrets.extend(issued.into_iter().flatten().map(str::to_owned));
        let is_refresh = replaces.is_some() || sent_refresh_token.is_some();
        return Err(failure(terms, &reply, &answer, &form.secrets, is_refresh));
    };
    let is_bound = answer.text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop"));
    if is_bound || !access_token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::new(ErrorCode::Upstream, "the issuer's token cannot be sent as a bearer token")
            .with_hint("have the issuer give this client bearer tokens"));
    }
    Ok(Issued {
        access_token: Secret::new(access_token),
        id_token: answer.text("id_token").map(Secret::new),
        refresh_token: answer.text("refresh_token").map(Secret::new).or(sent_refresh_token.cloned()),
        scopes: answer.text("scope").map(scopes::split),
        expires_at: answer.lifetime().and_then(|lifetime| asked_at.checked_add(lifetime).ok()),
    })
}

fn failure(terms: &Terms, reply: &Reply, answer: &Answer, secrets: &[String], is_refresh: bool) -> Error {
    let (url, status) = (shown(&terms.token_url), reply.status);
    let Some(refusal) = answer.refusal() else {
        let code = if reply.is_success() { ErrorCode::Upstream } else { ErrorCode::HttpStatus };
        return Error::new(code, format!("{url} answered with status {status} and no token"))
            .with_hint("try again later; if it goes on, log in again");
    };
    let text = refusal.text(secrets);
    if reply.is_transient_failure() || refusal.is_transient() {
        return Error::new(ErrorCode::HttpStatus, format!("{url} answered with status {status}: {text}"))
            .with_hint("try again later");
    }
    let code =
        if is_refresh && !refusal.ends_the_grant() { ErrorCode::Upstream } else { ErrorCode::Unauthorized };
    Error::new(code, format!("{url} gave no token: {text}")).with_hint(refusal.hint())
}

/// A token request, with each secret in it in every spelling that an issuer could echo.
#[derive(Default)]
struct Form {
    pairs: Vec<String>,
    authorization: Option<String>,
    secrets: Vec<String>,
}

impl Form {
    fn new(terms: &Terms, proof: Proof<'_>) -> Result<Self> {
        let mut form = Self::default();
        match proof {
            Proof::Code { code, verifier, redirect_uri } => {
                form.add("grant_type", "authorization_code");
                form.add_secret("code", code.expose());
                form.add_secret("code_verifier", verifier.expose());
                form.add("redirect_uri", redirect_uri);
            }
            Proof::RefreshToken(token) => {
                form.add("grant_type", "refresh_token");
                form.add_secret("refresh_token", token.expose());
            }
            Proof::Client => {
                form.add("grant_type", "client_credentials");
                if !terms.scopes.is_empty() {
                    form.add("scope", &terms.scopes.join(" "));
                }
            }
        }
        if let Some(resource) = &terms.resource {
            form.add("resource", resource);
        }
        form.authenticate(terms)?;
        Ok(form)
    }

    fn authenticate(&mut self, terms: &Terms) -> Result<()> {
        let client = &terms.client;
        match (client.auth, &client.secret) {
            (ClientAuth::ClientSecretBasic, Some(secret)) => {
                let pair =
                    BASE64_STANDARD.encode(format!("{}:{}", encode(&client.id), encode(secret.expose())));
                self.authorization = Some(format!("Basic {pair}"));
                self.secrets.extend([pair, secret.expose().to_owned(), encode(secret.expose())]);
                return Ok(());
            }
            (ClientAuth::ClientSecretPost, Some(secret)) => self.add_secret("client_secret", secret.expose()),
            (ClientAuth::PrivateKeyJwt, Some(key)) => {
                let audience =
                    terms.issuer.as_ref().filter(|id| !is_template(id)).unwrap_or(&terms.token_url);
                self.add("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
                self.add_secret("client_assertion", &SigningKey::parse(key)?.assert(&client.id, audience)?);
            }
            _ => {}
        }
        self.add("client_id", &client.id);
        Ok(())
    }

    fn add(&mut self, name: &str, value: &str) {
        self.pairs.push(format!("{name}={}", encode(value)));
    }

    fn add_secret(&mut self, name: &str, value: &str) {
        self.add(name, value);
        self.secrets.extend([value.to_owned(), encode(value)]);
    }
}

fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// The members of a token response.
///
/// Each member is read separately, because a refresh cannot be repeated: one malformed member must not lose the rotated
/// refresh token.
struct Answer(Map<String, Value>);

impl Answer {
    /// Parses JSON, or else a form, which some issuers send whatever `Accept` says.
    fn parse(body: &[u8]) -> Self {
        Self(serde_json::from_slice(body).unwrap_or_else(|_| {
            let pairs = form_urlencoded::parse(body.trim_ascii()).into_owned();
            pairs.map(|(name, value)| (name, Value::String(value))).collect()
        }))
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// Zero is how some issuers say that a token does not expire.
    fn lifetime(&self) -> Option<SignedDuration> {
        let value = self.0.get("expires_in")?;
        let seconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
        SignedDuration::try_from_secs_f64(seconds).ok().filter(SignedDuration::is_positive)
    }

    fn refusal(&self) -> Option<Refusal> {
        let error_description = self.text("error_description").map(str::to_owned);
        Some(Refusal { error: self.text("error")?.to_owned(), error_description })
    }
}
