//! The token endpoint, which exchanges a code or a refresh token for tokens, and the revocation endpoint.

use axum::{extract::Request, http::StatusCode, response::Response};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use kitbag_core::{Digest, ErrorCode};
use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use super::{
    Issuer, Refusal, invalid, metadata, parameters,
    sign_ins::{self, Proof, SignIn, Tokens, refused},
};

#[derive(Deserialize)]
struct TokenRequest {
    grant_type: String,
    client_id: String,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    refresh_token: Option<String>,
    resource: Option<String>,
}

pub(super) async fn issue(issuer: Issuer, request: Request) -> Response {
    let issuing = async { exchange(&issuer, parameters(&issuer.body(request).await?)?).await };
    issuer.answer(StatusCode::OK, issuing.await)
}

async fn exchange(issuer: &Issuer, asked: TokenRequest) -> Result<Tokens, Refusal> {
    let ((members, terms), is_code) = (issuer.parts()?, asked.grant_type == "authorization_code");
    if !is_code && asked.grant_type != "refresh_token" {
        let error = invalid(
            "that `grant_type` is not offered",
            "sign a person in; a machine takes a token from an admin",
        );
        return Err(Refusal("unsupported_grant_type", error));
    }
    let shown = if is_code { &asked.code } else { &asked.refresh_token };
    let shown = shown.as_deref().ok_or_else(|| {
        invalid("the request has no code or refresh token", "send the one of its `grant_type`")
    })?;
    metadata::check_resource(&issuer.0, asked.resource.as_deref())
        .map_err(|error| Refusal("invalid_target", error))?;
    let store = &*members.team.store;
    loop {
        let sign_in = SignIn::claimed_by(store, shown).await?;
        if sign_in.has_used(shown) {
            sign_in.address.end(store).await?;
            let error =
                refused("that code or refresh token has been used before, so its sign-in has been ended");
            members.log_refusal(
                "a sign-in may have been copied",
                &error.clone().context(format!("person {}", sign_in.address.person)),
            );
            return Err(error.into());
        }
        let is_proved = match sign_in.proof(shown).ok_or_else(sign_ins::unknown)? {
            Proof::Code { challenge, redirect_uri, .. } => {
                let verifies =
                    |verifier: &String| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)) == *challenge;
                is_code
                    && asked.code_verifier.as_ref().is_some_and(verifies)
                    && asked.redirect_uri.as_ref().is_none_or(|it| it == redirect_uri)
            }
            Proof::RefreshToken(_) => !is_code,
        };
        if !is_proved || sign_in.stored.client.id != Digest::of([&asked.client_id]) {
            return Err(refused(
                "the client, its `code_verifier` or its `redirect_uri` is not that of the sign-in",
            )
            .into());
        }
        sign_in.person(&*members.toolbox(&sign_in.address.owner)?).await?;
        match sign_in.renew(store, terms.token_lifetime).await {
            Err(error) if error.code() == ErrorCode::Conflict => {}
            renewed => return Ok(renewed?),
        }
    }
}

/// Revocation (RFC 7009). Revoking any of a sign-in's tokens ends the whole sign-in. An unknown token is not an error.
pub(super) async fn revoke(issuer: Issuer, request: Request) -> Response {
    #[derive(Deserialize)]
    struct Revocation {
        token: String,
    }
    let revoking = async {
        let (Revocation { token }, store) =
            (parameters(&issuer.body(request).await?)?, &*issuer.members()?.team.store);
        match SignIn::claimed_by(store, &token).await {
            Ok(sign_in) if sign_in.has_issued(&token) => sign_in.address.end(store).await?,
            Err(error) if error.code() != ErrorCode::UnknownToken => return Err(error.into()),
            _ => {}
        }
        Ok(serde_json::json!({}))
    };
    issuer.answer(StatusCode::OK, revoking.await)
}
