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
    pub(crate) jwks_uri: Option<String>,
    pub(crate) userinfo_endpoint: Option<String>,
    pub(crate) id_token_signing_alg_values_supported: Option<Vec<String>>,
    authorization_response_iss_parameter_supported: Option<bool>,
    client_id_metadata_document_supported: Option<bool>,
    /// Only Microsoft Entra has this.
    cloud_instance_name: Option<String>,
}

/// The placeholder for the tenant in a multi-tenant issuer's identifier.
const ANY_TENANT: &str = "{tenantid}";

impl Metadata {
    /// Whether this document describes the issuer `id`, ignoring a trailing slash.
    pub(crate) fn is_of(&self, id: &str) -> bool {
        self.issuer.trim_end_matches('/') == id.trim_end_matches('/')
    }

    /// Whether the issuer and its endpoints are all on `origin`.
    pub(crate) fn stays_on(&self, origin: &str) -> bool {
        let mut urls = [&self.issuer, &self.token_endpoint].into_iter().chain(&self.authorization_endpoint);
        urls.all(|url| Url::parse(url).is_ok_and(|url| url.origin().ascii_serialization() == origin))
    }
}

/// Whether the `iss` of a redirect names `issuer`, or one of its tenants. Nothing is normalised (RFC 9207).
pub(crate) fn is_named_by(issuer: &str, iss: &str) -> bool {
    let tenant =
        issuer.split_once(ANY_TENANT).and_then(|(head, tail)| iss.strip_prefix(head)?.strip_suffix(tail));
    iss == issuer
        || tenant
            .is_some_and(|it| !it.is_empty() && it.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
}

/// Whether `issuer` has the tenant placeholder, and so cannot be the audience of an assertion.
pub(crate) fn is_template(issuer: &str) -> bool {
    issuer.contains(ANY_TENANT)
}

/// What an issuer says that it supports.
#[derive(Debug, Default)]
pub(crate) struct Offered(Option<Vec<String>>);

impl Offered {
    /// Whether the issuer lists `item`.
    pub(crate) fn includes(&self, item: &str) -> bool {
        self.0.iter().flatten().any(|own| own == item)
    }

    /// Whether the issuer lists `item`, or has no such list.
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
    /// Set if no metadata was found and the endpoints are guessed. It is the error of that search.
    pub(crate) guessed: Option<Error>,
    /// The issuer takes the audience from the scopes, and fails a login that has a `resource`.
    pub(crate) refuses_resource: bool,
    /// False only if the issuer lists its PKCE methods without S256. Many issuers support it without saying so.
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
            refuses_resource: false,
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
            has_pkce: Offered(metadata.code_challenge_methods_supported).may_include("S256"),
            refuses_resource: metadata.cloud_instance_name.is_some(),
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
            let hint =
                "if you know that it supports S256, give `oauth.authorizationUrl` and `oauth.tokenUrl`";
            let message = "the issuer lists its methods of PKCE, and S256 is not among them";
            return Err(Error::new(ErrorCode::Unsupported, message).with_hint(hint));
        }
        confidential("the authorization endpoint", url)
    }
}
