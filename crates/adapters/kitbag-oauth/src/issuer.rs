//! What is known about an issuer: from its metadata (RFC 8414, OpenID Connect), or from the user.

use kitbag_core::{Error, ErrorCode, Result};
use serde::Deserialize;
use url::Url;

use crate::http::confidential;

/// An issuer's metadata document.
#[derive(Debug, Deserialize)]
pub(crate) struct Metadata {
    pub(crate) issuer: String,
    token_endpoint: String,
    authorization_endpoint: Option<String>,
    registration_endpoint: Option<String>,
    scopes_supported: Option<Vec<String>>,
    grant_types_supported: Option<Vec<String>>,
    code_challenge_methods_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
    id_token_signing_alg_values_supported: Option<Vec<String>>,
    authorization_response_iss_parameter_supported: Option<bool>,
    client_id_metadata_document_supported: Option<bool>,
}

/// What an issuer says that it supports.
#[derive(Debug, Default)]
pub(crate) struct Offered(Option<Vec<String>>);

impl Offered {
    /// It says so.
    pub(crate) fn includes(&self, item: &str) -> bool {
        self.0.iter().flatten().any(|own| own == item)
    }

    /// It says so, or says nothing.
    pub(crate) fn may_include(&self, item: &str) -> bool {
        self.0.is_none() || self.includes(item)
    }
}

#[derive(Debug)]
pub(crate) struct Issuer {
    pub(crate) id: Option<String>,
    pub(crate) token_url: Url,
    pub(crate) authorization_url: Option<String>,
    pub(crate) registration_url: Option<String>,
    pub(crate) scopes: Offered,
    pub(crate) grants: Offered,
    pub(crate) auth_methods: Offered,
    pub(crate) is_openid: bool,
    pub(crate) sends_iss: bool,
    pub(crate) takes_client_documents: bool,
    /// If the endpoints are only the customary ones, why: no metadata was found.
    pub(crate) guessed: Option<Error>,
    has_pkce: bool,
}

impl Issuer {
    /// An issuer without metadata. Nothing can say whether it checks PKCE, which is sent all the same.
    pub(crate) fn at(id: Option<String>, authorization_url: Option<String>, token_url: &str) -> Result<Self> {
        Ok(Self {
            id,
            token_url: confidential("the token endpoint", token_url)?,
            authorization_url,
            registration_url: None,
            scopes: Offered::default(),
            grants: Offered::default(),
            auth_methods: Offered::default(),
            is_openid: false,
            sends_iss: false,
            takes_client_documents: false,
            guessed: None,
            has_pkce: true,
        })
    }

    pub(crate) fn described(metadata: Metadata) -> Result<Self> {
        let scopes = Offered(metadata.scopes_supported);
        Ok(Self {
            registration_url: metadata.registration_endpoint,
            is_openid: metadata.id_token_signing_alg_values_supported.is_some() || scopes.includes("openid"),
            scopes,
            grants: Offered(metadata.grant_types_supported),
            auth_methods: Offered(metadata.token_endpoint_auth_methods_supported),
            sends_iss: metadata.authorization_response_iss_parameter_supported == Some(true),
            takes_client_documents: metadata.client_id_metadata_document_supported == Some(true),
            has_pkce: Offered(metadata.code_challenge_methods_supported).includes("S256"),
            ..Self::at(Some(metadata.issuer), metadata.authorization_endpoint, &metadata.token_endpoint)?
        })
    }

    /// The authorization endpoint, if a person can safely be sent there.
    pub(crate) fn page(&self) -> Result<Url> {
        let Some(url) = &self.authorization_url else {
            return Err(Error::new(ErrorCode::Unsupported, "the issuer offers no login by browser")
                .with_hint("set `oauth.grant` to `client_credentials`"));
        };
        if !self.has_pkce {
            let hint = "if you know that it does, give `oauth.authorizationUrl` and `oauth.tokenUrl`";
            let message = "the issuer does not say that it supports PKCE with S256";
            return Err(Error::new(ErrorCode::Unsupported, message).with_hint(hint));
        }
        confidential("the authorization endpoint", url)
    }
}
