//! Which client logs in: the user's own, a client ID document, or one that is registered now (RFC 7591).

use kitbag_core::{ClientAuth, Error, ErrorCode, OAuth, Result};
use kitbag_ports::{SecretString, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    assertion::SigningKey,
    http::{Body, Http, confidential},
    issuer::Issuer,
    record::{Client, Registered, Secret, Terms},
    refusal::{Refusal, one_line},
    scopes,
};

/// The client that the settings name, if they name one.
pub(crate) fn configured(
    settings: &OAuth,
    secret: Option<&SecretString>,
    issuer: &Issuer,
    previous: Option<&Terms>,
) -> Result<Option<Client>> {
    let Some(id) = &settings.client_id else { return Ok(None) };
    // Unless the settings name the issuer, the source does, and it must not be able to send a client's secret to
    // another one.
    let is_discovered = settings.issuer.is_none() && settings.token_url.is_none();
    if let Some(earlier) =
        previous.filter(|terms| terms.client.id == *id).and_then(|terms| terms.issuer.as_ref())
        && let Some(now) = issuer.id.as_ref().filter(|now| is_discovered && *now != earlier)
    {
        let (earlier, now) = (one_line(earlier), one_line(now));
        let message = format!("the client `{id}` belongs to `{earlier}`, and the server now names `{now}`");
        return Err(Error::new(ErrorCode::InvalidDefinition, message).with_hint(
            "set `oauth.issuer` to the one that you trust, and `oauth.clientId` to a client of it",
        ));
    }

    let has_secret = secret.is_some() || settings.needs_client_secret();
    let auth = settings.client_auth.unwrap_or(if has_secret {
        secret_auth_method(issuer)
    } else {
        ClientAuth::None
    });
    let secret = match secret {
        _ if auth == ClientAuth::None => None,
        Some(secret) => Some(Secret::new(secret.clone())),
        None => {
            return Err(Error::new(ErrorCode::InvalidInput, format!("the client `{id}` has no secret"))
                .with_hint(format!("give the tool's secret `{}`", OAuth::secret_name())));
        }
    };
    if let (ClientAuth::PrivateKeyJwt, Some(key)) = (auth, &secret) {
        // A bad key is better found before the person has logged in than after.
        SigningKey::parse(key)?;
    }
    Ok(Some(Client { id: id.clone(), auth, secret, registered: None }))
}

pub(crate) fn missing() -> Error {
    Error::new(ErrorCode::InvalidDefinition, "the login needs a client that is registered with the issuer")
        .with_hint("register one there, and give its id as `oauth.clientId`")
}

/// How to send a client secret to this issuer. Basic is the default of RFC 8414.
fn secret_auth_method(issuer: &Issuer) -> ClientAuth {
    let offered = &issuer.auth_methods;
    if offered.includes("client_secret_post") && !offered.includes("client_secret_basic") {
        ClientAuth::ClientSecretPost
    } else {
        ClientAuth::ClientSecretBasic
    }
}

/// Finds or registers a client, when the settings name none.
pub(crate) struct Registration<'a> {
    pub(crate) issuer: &'a Issuer,
    pub(crate) redirect_uri: &'a str,
    pub(crate) scopes: &'a [String],
}

#[derive(Serialize)]
struct RegistrationRequest<'a> {
    client_name: &'a str,
    application_type: &'a str,
    redirect_uris: [&'a str; 1],
    response_types: [&'a str; 1],
    grant_types: Vec<&'a str>,
    token_endpoint_auth_method: ClientAuth,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
}

#[derive(Deserialize)]
struct RegistrationResponse {
    client_id: String,
    client_secret: Option<Secret>,
    client_secret_expires_at: Option<i64>,
    token_endpoint_auth_method: Option<ClientAuth>,
    scope: Option<String>,
}

impl Registration<'_> {
    pub(crate) async fn client(
        &self,
        http: &Http,
        settings: &OAuth,
        previous: Option<&Terms>,
    ) -> Result<Client> {
        // An issuer that is known only by its endpoints cannot say whether it takes documents.
        let takes_documents = self.issuer.takes_client_documents || settings.token_url.is_some();
        if let Some(document) = settings.client_id_document.as_ref().filter(|_| takes_documents) {
            return Ok(Client {
                id: document.to_string(),
                auth: ClientAuth::None,
                secret: None,
                registered: None,
            });
        }
        match previous.filter(|terms| self.fits(terms)) {
            Some(terms) => Ok(terms.client.clone()),
            None => self.register(http).await,
        }
    }

    /// Whether the client of an earlier login can be used again. The redirect URI's port must match too, since many
    /// issuers compare it, though RFC 8252 tells them not to.
    fn fits(&self, terms: &Terms) -> bool {
        let Some(registered) = &terms.client.registered else { return false };
        terms.issuer == self.issuer.id
            && registered.redirect_uri == self.redirect_uri
            && registered.expires_at.is_none_or(|end| end > Timestamp::now().as_second())
            && registered
                .scopes
                .as_ref()
                .is_none_or(|own| self.scopes.iter().all(|scope| own.contains(scope)))
    }

    fn application(&self) -> RegistrationRequest<'_> {
        let issuer = self.issuer;
        let mut grant_types = vec!["authorization_code"];
        if issuer.grants.may_include("refresh_token") || issuer.scopes.includes(scopes::OFFLINE) {
            grant_types.push("refresh_token");
        }
        // Some issuers hold a client to the scopes that it registered. Others refuse any that they do not list.
        let names_scopes =
            !self.scopes.is_empty() && self.scopes.iter().all(|scope| issuer.scopes.may_include(scope));
        let is_loopback_or_app = !self.redirect_uri.starts_with("https://");
        let is_public = issuer.auth_methods.may_include("none");
        RegistrationRequest {
            client_name: "Kitbag",
            application_type: if is_loopback_or_app { "native" } else { "web" },
            redirect_uris: [self.redirect_uri],
            response_types: ["code"],
            grant_types,
            token_endpoint_auth_method: if is_public { ClientAuth::None } else { secret_auth_method(issuer) },
            scope: names_scopes.then(|| self.scopes.join(" ")),
        }
    }

    async fn register(&self, http: &Http) -> Result<Client> {
        let url = confidential(
            "the registration endpoint",
            self.issuer.registration_url.as_ref().ok_or_else(missing)?,
        )?;
        let application = self.application();
        let failed = |code, why: &str| {
            Error::new(code, format!("the issuer registered no client: {why}"))
                .with_hint("register one there yourself, and give its id as `oauth.clientId`")
        };
        let body = serde_json::to_string(&application)
            .map_err(|error| failed(ErrorCode::Usage, &error.to_string()))?;
        let reply = http.post(&url, Body::Json(body), None).await?;
        let response = serde_json::from_slice::<RegistrationResponse>(&reply.body).ok();
        let Some(response) = response.filter(|response| reply.is_success() && !response.client_id.is_empty())
        else {
            return Err(match (serde_json::from_slice::<Refusal>(&reply.body), &self.issuer.guessed) {
                (_, Some(not_found)) => not_found.clone(),
                (Ok(refusal), None) => failed(ErrorCode::Upstream, &refusal.text(&[])),
                _ if reply.is_success() => {
                    failed(ErrorCode::Upstream, "its answer names no client that Kitbag can use")
                }
                _ => failed(ErrorCode::HttpStatus, &format!("it answered with status {}", reply.status)),
            });
        };

        let secret = response.client_secret.filter(|secret| !secret.expose().is_empty());
        let auth = match (response.token_endpoint_auth_method, &secret) {
            (_, None) => ClientAuth::None,
            (Some(auth), _) => auth,
            (None, _) if self.issuer.auth_methods.includes("none") => ClientAuth::None,
            (None, _) => secret_auth_method(self.issuer),
        };
        let registered = Registered {
            redirect_uri: self.redirect_uri.to_owned(),
            scopes: response.scope.or(application.scope).as_deref().map(scopes::split),
            expires_at: response.client_secret_expires_at.filter(|&end| end > 0),
        };
        Ok(Client { id: response.client_id, auth, secret, registered: Some(registered) })
    }
}
