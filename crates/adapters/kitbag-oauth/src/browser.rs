//! The browser's part of a login: builds the authorization URL, and checks the redirect that comes back.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{ExposeSecret, SecretString};
use ring::{
    digest::{SHA256, digest},
    rand::{SecureRandom, SystemRandom},
};
use url::Url;

use crate::{
    issuer::{Issuer, is_named_by},
    record::{Pending, Secret, Terms},
    refusal::Refusal,
    scopes::OFFLINE,
};

/// 256 random bits, as text that is safe in a URL.
pub(crate) fn nonce() -> Result<Secret> {
    let mut bytes = [0; 32];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| Error::new(ErrorCode::Io, "the system gave no random bytes"))?;
    Ok(Secret::new(BASE64_URL_SAFE_NO_PAD.encode(bytes)))
}

/// Returns the authorization URL, and the state that is needed to check the redirect.
pub(crate) fn start(
    mut page: Url,
    issuer: &Issuer,
    terms: Terms,
    redirect_uri: &str,
    extra: &BTreeMap<String, String>,
) -> Result<(String, Pending)> {
    let (state, verifier) = (nonce()?, nonce()?);
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.expose().as_bytes()));
    let scope = terms.scopes.join(" ");
    let mut ours = vec![
        ("response_type", "code"),
        ("client_id", &terms.client.id),
        ("redirect_uri", redirect_uri),
        ("state", state.expose()),
        ("code_challenge", &challenge),
        ("code_challenge_method", "S256"),
    ];
    ours.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
    ours.extend(terms.resource.as_deref().map(|resource| ("resource", resource)));
    let mut others: Vec<_> =
        page.query_pairs().into_owned().filter(|(name, _)| !extra.contains_key(name)).collect();
    others.extend(extra.clone());
    for (name, value) in offline_parameters(&page, issuer, &terms.scopes) {
        if others.iter().all(|(given, _)| given != name) {
            others.push((name.to_owned(), value.to_owned()));
        }
    }
    others.retain(|(name, value)| !value.is_empty() && ours.iter().all(|(own, _)| own != name));
    page.query_pairs_mut().clear().extend_pairs(others).extend_pairs(ours);
    let redirect_uri = redirect_uri.to_owned();
    Ok((page.into(), Pending { terms, redirect_uri, state, verifier, expects_iss: issuer.sends_iss }))
}

/// Further parameters that make this issuer give a refresh token. They are safe to send, since an issuer must ignore
/// unknown parameters.
fn offline_parameters(page: &Url, issuer: &Issuer, scopes: &[String]) -> Vec<(&'static str, &'static str)> {
    let asks_by_scope = scopes.iter().any(|scope| scope == OFFLINE);
    // Google and others have no `offline_access` scope, and without `access_type` their logins last only an hour.
    let needs_access_type = !asks_by_scope && !issuer.scopes.includes(OFFLINE);
    // OpenID Connect gives a refresh token only if the person is asked for consent. So does Google, after the first
    // login.
    let needs_consent = (issuer.is_openid && (asks_by_scope || needs_access_type))
        || page.host_str() == Some("accounts.google.com");
    let access_type = needs_access_type.then_some(("access_type", "offline"));
    access_type.into_iter().chain(needs_consent.then_some(("prompt", "consent"))).collect()
}

/// The authorization code, if the redirect belongs to this login and holds one.
pub(crate) fn code(pending: &Pending, redirected_to: &SecretString) -> Result<Secret> {
    let url =
        Url::parse(redirected_to.expose_secret().trim()).map_err(|_| bad_redirect("it is not a URL"))?;
    let parameter = |name: &str| {
        let mut values =
            url.query_pairs().filter(|(own, _)| own == name).map(|(_, value)| value.into_owned());
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(bad_redirect(&format!("it has `{name}` twice"))),
        }
    };
    // Digests are compared, so that the time taken says nothing about the state.
    let hash = |state: &str| digest(&SHA256, state.as_bytes());
    if parameter("state")?.is_none_or(|state| hash(&state).as_ref() != hash(pending.state.expose()).as_ref())
    {
        return Err(bad_redirect("its `state` is missing or of another login"));
    }
    // RFC 9207. Check this before `error`, so that we never show an error text from another issuer.
    match (parameter("iss")?, &pending.terms.issuer) {
        (Some(iss), Some(issuer)) if !is_named_by(issuer, &iss) => {
            return Err(bad_redirect("its `iss` names another issuer"));
        }
        (None, _) if pending.expects_iss => {
            return Err(bad_redirect("it lacks the `iss` that the issuer promises"));
        }
        _ => {}
    }
    let code = parameter("code")?.filter(|code| !code.is_empty());
    if let Some(error) = parameter("error")? {
        let refusal = Refusal { error, error_description: parameter("error_description")? };
        let message = format!("the login was refused: {}", refusal.text(code.as_slice()));
        return Err(Error::new(ErrorCode::Unauthorized, message).with_hint(refusal.hint()));
    }
    code.map(Secret::new).ok_or_else(|| bad_redirect("it has no `code`"))
}

fn bad_redirect(why: &str) -> Error {
    Error::new(ErrorCode::InvalidInput, format!("the redirect is not of this login: {why}"))
        .with_hint("use the whole address that the browser ends on after this login's page")
}
