//! Validates an ID token, following OpenID Connect Core 3.1.3.7.

use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use kitbag_core::{Error, ErrorCode, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{ProviderConfig, claims::Claims, signatures};
use crate::record::Secret;

/// A provider's keys. Each is parsed by itself, so that one of an unknown kind does not hide the others.
#[derive(Deserialize)]
pub(super) struct Keys {
    keys: Vec<Value>,
}

pub(super) fn refused(why: &str) -> Error {
    Error::new(ErrorCode::Unauthorized, format!("the provider's ID token {why}"))
        .with_hint("sign in again; if this goes on, the operator has to check the issuer and the client's id")
}

pub(super) fn verify(token: &Secret, keys: &Keys, provider: &ProviderConfig) -> Result<Claims> {
    signatures::install();
    let unsigned = || refused("is not signed with an algorithm that the provider names and Kitbag takes");
    let header = jsonwebtoken::decode_header(token.expose()).map_err(|_| unsigned())?;
    let is_it = |name: &str| name.parse().is_ok_and(|it: Algorithm| it == header.alg);
    let is_named = provider
        .algorithms
        .as_ref()
        .map_or(header.alg == Algorithm::RS256, |all| all.iter().any(|it| is_it(it)));
    if !is_named || !signatures::ALGORITHMS.contains(&header.alg) {
        return Err(unsigned());
    }
    let client = provider.terms.client.id.as_str();
    let mut validation = Validation::new(header.alg);
    validation.set_required_spec_claims(&["aud", "exp", "iss", "sub"]);
    validation.set_audience(&[client]);
    // Google leaves the scheme out of some tokens.
    validation.set_issuer(&[provider.id.as_str(), provider.id.trim_start_matches("https://")]);
    validation.validate_nbf = true;

    // Entra's keys have no `alg`.
    let may_fit = |key: &&Value| {
        key["alg"].as_str().is_none_or(is_it)
            && key["use"].as_str().is_none_or(|purpose| purpose == "sig")
            && header.kid.as_deref().is_none_or(|id| key["kid"] == id)
    };
    let keys = keys
        .keys
        .iter()
        .filter(may_fit)
        .filter_map(|key| DecodingKey::from_jwk(&Jwk::deserialize(key).ok()?).ok());
    for key in keys.filter(|key| key.family().algorithms().contains(&header.alg)) {
        let claims = match jsonwebtoken::decode::<Claims>(token.expose(), &key, &validation)
            .map_err(|error| error.into_kind())
        {
            Ok(token) => token.claims,
            Err(ErrorKind::InvalidSignature) => continue,
            Err(ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature) => {
                return Err(refused("has expired, or is not valid yet"));
            }
            Err(ErrorKind::InvalidAudience) => return Err(refused("is for another client")),
            Err(ErrorKind::InvalidIssuer) => return Err(refused("is from another issuer")),
            Err(ErrorKind::MissingRequiredClaim(name)) => return Err(refused(&format!("has no `{name}`"))),
            Err(_) => return Err(refused("is malformed")),
        };
        // The library accepts a token if any one of several audiences or issuers matches, so check more strictly here.
        let is_ours = claims
            .text("azp")
            .map_or_else(|| claims.texts("aud").all(|it| it == client), |party| party == client);
        return if is_ours && claims.text("iss").is_some() {
            Ok(claims)
        } else {
            Err(refused("is for another client"))
        };
    }
    Err(refused("is not signed with any of the provider's keys"))
}
