//! How a network tool logs in with OAuth.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{HttpUrl, SecretName, is_default};
use crate::{Error, Result};

/// How a token is obtained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GrantType {
    /// A person logs in with a browser.
    #[default]
    AuthorizationCode,
    /// A service logs in as itself.
    ClientCredentials,
}

/// How the client authenticates to the token endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClientAuth {
    /// The client is public, and has no secret.
    None,
    /// The client's secret goes in the `Authorization` header.
    ClientSecretBasic,
    /// The client's secret goes in the request's body.
    ClientSecretPost,
    /// The client signs a JWT assertion. Its secret is a private key in PEM.
    PrivateKeyJwt,
}

/// The settings of an OAuth login. All are optional for a source that publishes its own OAuth metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct OAuth {
    /// How a token is obtained.
    #[serde(skip_serializing_if = "is_default")]
    pub grant: GrantType,
    /// The id of a client that is registered already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// The URL of a client ID metadata document, for issuers that take one as the client's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id_document: Option<HttpUrl>,
    /// How the client authenticates. Anything but `none` makes `clientSecret` one of the tool's secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_auth: Option<ClientAuth>,
    /// The scopes to ask for, in place of those that the source suggests.
    #[serde(skip_serializing_if = "is_default")]
    pub scopes: Vec<String>,
    /// The issuer, whose metadata names the endpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<HttpUrl>,
    /// The authorization endpoint of an issuer without metadata.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authorization_url: Option<HttpUrl>,
    /// The token endpoint of an issuer without metadata.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_url: Option<HttpUrl>,
    /// The loopback address that the client is registered with. Without a port, any free one is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redirect_uri: Option<HttpUrl>,
    /// The `resource` to ask for, in place of the one that the source advertises.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// More parameters for the login page, such as `audience`. An empty value leaves out one that Kitbag would add.
    #[serde(skip_serializing_if = "is_default")]
    pub authorization_params: BTreeMap<String, String>,
}

/// The parameters of a login page that other settings, or the login itself, decide.
const OWN_PARAMETERS: [&str; 8] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "redirect_uri",
    "resource",
    "response_type",
    "scope",
    "state",
];

impl OAuth {
    /// The name of the client's secret among a tool's secrets.
    pub fn secret_name() -> SecretName {
        SecretName::client_secret()
    }

    /// Whether the user has to give the client's secret.
    pub fn needs_client_secret(&self) -> bool {
        self.client_auth.map_or(self.grant == GrantType::ClientCredentials, |auth| auth != ClientAuth::None)
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.needs_client_secret() && self.client_id.is_none() {
            return Err(Error::definition(
                "a client with a secret has no `clientId`",
                "add the id that the issuer gave you",
            ));
        }
        let is_browser = self.grant == GrantType::AuthorizationCode;
        if is_browser && self.authorization_url.is_some() != self.token_url.is_some() {
            let hint = "give both, or neither to have them discovered";
            return Err(Error::definition("only one of `authorizationUrl` and `tokenUrl` is given", hint));
        }
        if let Some(name) =
            self.authorization_params.keys().find(|name| OWN_PARAMETERS.contains(&name.as_str()))
        {
            let hint = "remove it; `clientId`, `redirectUri`, `resource` and `scopes` are keys of `oauth`";
            return Err(Error::definition(format!("the parameter `{name}` is set by Kitbag"), hint)
                .under("authorizationParams"));
        }
        for (key, url) in [
            ("issuer", &self.issuer),
            ("authorizationUrl", &self.authorization_url),
            ("tokenUrl", &self.token_url),
        ] {
            if url.as_ref().is_some_and(|url| !url.is_confidential()) {
                return Err(Error::definition(
                    format!("`{key}` is neither HTTPS nor on loopback"),
                    "use `https://`",
                )
                .under(key));
            }
        }
        Ok(())
    }
}
