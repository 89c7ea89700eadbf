//! Signs people in with OpenID Connect: the code flow with PKCE, and a refresh token to ask about them again.

mod claims;
mod id_token;
mod signatures;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use kitbag_core::{Error, ErrorCode, GrantType, OAuth, Result};
use kitbag_net::Net;
use kitbag_ports::{ExposeSecret, Identity, IdentityProvider, SecretString, SignInStart, async_trait};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::{claims::Claims, id_token::Keys};
use crate::{
    browser, client,
    http::{Http, Reply, confidential, shown},
    issuer::{Issuer, Metadata, is_template},
    record::{Pending, Secret, Terms, from_json, to_json},
    refusal::one_line,
    scopes::OFFLINE,
    token::{self, Issued, Proof},
};

/// How long the provider's discovery document is cached.
const DISCOVERY_TTL: Duration = Duration::from_hours(1);

/// A team's provider, and who Kitbag is there.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenIdSettings {
    /// The issuer's URL, as its discovery document gives it.
    pub issuer: String,
    /// The client's id.
    pub client_id: String,
    /// The client's secret, unless it is a public client.
    pub client_secret: Option<SecretString>,
    /// The scopes to ask for beside `openid`. The default is those of `email`, `profile`, `groups` and `offline_access`
    /// that the provider has.
    pub scopes: Option<Vec<String>>,
    /// The claim that lists a person's groups. The default is all of `groups`, Entra's `roles` and Google's `hd`.
    pub groups_claim: Option<String>,
}

impl OpenIdSettings {
    /// A public client, with the usual scopes and claims.
    pub fn new(issuer: impl Into<String>, client_id: impl Into<String>) -> Self {
        Self {
            issuer: issuer.into(),
            client_id: client_id.into(),
            client_secret: None,
            scopes: None,
            groups_claim: None,
        }
    }
}

/// The [`IdentityProvider`] for any OpenID provider.
#[derive(Debug)]
pub struct OpenIdProvider {
    http: Http,
    settings: OpenIdSettings,
    described: Mutex<Option<(Instant, Arc<ProviderConfig>)>>,
}

/// The configuration that results from the settings and the provider's discovery document.
#[derive(Debug)]
struct ProviderConfig {
    id: String,
    issuer: Issuer,
    terms: Terms,
    keys_url: String,
    userinfo_url: Option<String>,
    algorithms: Option<Vec<String>>,
}

/// A sign-in that waits for the browser.
#[derive(Serialize, Deserialize)]
struct PendingSignIn {
    redirect_uri: String,
    state: Secret,
    verifier: Secret,
    nonce: Secret,
}

/// What is needed to check a person again. This record is stored, so a new field needs a default.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Renewal {
    issuer: String,
    subject: String,
    refresh_token: Secret,
}

impl OpenIdProvider {
    /// The provider that `settings` name, reached through `net`. Nothing is sent yet.
    pub fn new(settings: OpenIdSettings, net: Net) -> Result<Self> {
        confidential("the issuer", &settings.issuer).map_err(|error| error.with_code(ErrorCode::Usage))?;
        Ok(Self { http: Http::new(net), settings, described: Mutex::default() })
    }

    /// Reads the provider's discovery document. Fails with `ErrorCode::Usage` if the settings cannot be right.
    pub async fn check(&self) -> Result<()> {
        self.describe().await.map(drop)
    }

    async fn describe(&self) -> Result<Arc<ProviderConfig>> {
        let known = || self.described.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, described)) =
            known().as_ref().filter(|(read_at, _)| read_at.elapsed() < DISCOVERY_TTL)
        {
            return Ok(described.clone());
        }
        let url = format!("{}/.well-known/openid-configuration", self.settings.issuer.trim_end_matches('/'));
        let reply = self.http.get(&url).await?;
        let metadata = parse(&url, &reply).map_err(|error| match reply.is_transient_failure() {
            true => error,
            false => {
                error.with_code(ErrorCode::Usage).with_hint("give the issuer's URL, without `/.well-known`")
            }
        })?;
        let described = Arc::new(self.settings.apply_to(metadata)?);
        *known() = Some((Instant::now(), described.clone()));
        Ok(described)
    }

    /// Fetches the provider's signing keys. They are not cached, so a withdrawn key stops working at once, and tokens
    /// are checked seldom.
    async fn keys(&self, described: &ProviderConfig) -> Result<Keys> {
        parse(&described.keys_url, &self.http.get(&described.keys_url).await?)
    }

    /// Builds the identity, with missing claims from the userinfo endpoint. Many providers keep groups and addresses
    /// out of the ID token, and some give no ID token with a refresh.
    async fn complete(
        &self,
        described: &ProviderConfig,
        issued: &Issued,
        subject: &str,
        mut claims: Claims,
    ) -> Result<Identity> {
        let groups_claim = self.settings.groups_claim.as_deref();
        if let Some(url) = described.userinfo_url.as_ref().filter(|_| !claims.is_complete(groups_claim)) {
            let reply = self.http.get_with_token(url, issued.access_token.expose()).await?;
            // The access token may not be valid for this endpoint. Ignoring a refusal is safe, since fewer claims never
            // give more access.
            if reply.is_success() || reply.is_transient_failure() {
                claims.add(subject, parse(url, &reply)?)?;
            }
        }
        Ok(claims.identity(&described.id, subject, groups_claim))
    }
}

impl OpenIdSettings {
    fn apply_to(&self, mut metadata: Metadata) -> Result<ProviderConfig> {
        let (id, unfit) = (metadata.issuer.clone(), |message: String| Error::new(ErrorCode::Usage, message));
        if is_template(&id) {
            return Err(unfit(
                "the issuer stands for every tenant, each of which can name any group or address".to_owned(),
            )
            .with_hint("put your own tenant's id in place of `common` or `organizations`"));
        }
        if !metadata.is_of(&self.issuer) {
            return Err(unfit(format!(
                "the provider at {} calls itself `{}`",
                shown(&self.issuer),
                one_line(&id)
            ))
            .with_hint("if that is your provider, give it as the issuer"));
        }
        let keys_url = metadata.jwks_uri.take().ok_or_else(|| {
            unfit("the provider names no keys that its ID tokens are signed with".to_owned())
                .with_hint("use an OpenID provider")
        })?;
        let (userinfo_url, algorithms) =
            (metadata.userinfo_endpoint.take(), metadata.id_token_signing_alg_values_supported.clone());
        let issuer = Issuer::described(metadata)?;
        let mut oauth = OAuth::default();
        oauth.client_id = Some(self.client_id.clone());
        let usual = ["email", "profile"].into_iter().filter(|it| issuer.scopes.may_include(it));
        let usual = usual.chain(["groups", OFFLINE].into_iter().filter(|it| issuer.scopes.includes(it)));
        let mut scopes = self.scopes.clone().unwrap_or_else(|| usual.map(str::to_owned).collect());
        scopes.retain(|scope| scope != "openid");
        scopes.insert(0, "openid".to_owned());
        let terms = Terms {
            issuer: Some(id.clone()),
            token_url: issuer.token_url.to_string(),
            grant: GrantType::AuthorizationCode,
            client: client::configured(&oauth, self.client_secret.as_ref(), &issuer, None)?
                .ok_or_else(client::missing)?,
            resource: None,
            scopes,
            public_only: false,
        };
        Ok(ProviderConfig { id, issuer, terms, keys_url, userinfo_url, algorithms })
    }
}

#[async_trait]
impl IdentityProvider for OpenIdProvider {
    async fn begin(&self, redirect_uri: &str) -> Result<SignInStart> {
        let (described, nonce) = (self.describe().await?, browser::nonce()?);
        let ProviderConfig { issuer, terms, .. } = &*described;
        let mut extra = BTreeMap::from([("nonce".to_owned(), nonce.expose().to_owned())]);
        if issuer.refuses_resource {
            // Send no `prompt`: Entra gives a refresh token without one, and rejects a person who is prompted but may
            // not consent.
            extra.insert("prompt".to_owned(), String::new());
        }
        let (url, Pending { redirect_uri, state, verifier, .. }) =
            browser::start(issuer.page()?, issuer, terms.clone(), redirect_uri, &extra)?;
        Ok(SignInStart::new(
            url,
            state.expose().to_owned(),
            to_json(&PendingSignIn { redirect_uri, state, verifier, nonce })?,
        ))
    }

    async fn finish(
        &self,
        pending: &SecretString,
        redirected_to: &SecretString,
    ) -> Result<(Identity, Option<SecretString>)> {
        let (PendingSignIn { redirect_uri, state, verifier, nonce }, described) =
            (from_json(pending.expose_secret())?, self.describe().await?);
        let pending = Pending {
            terms: described.terms.clone(),
            redirect_uri,
            state,
            verifier,
            expects_iss: described.issuer.sends_iss,
        };
        let (code, keys) = (browser::code(&pending, redirected_to)?, self.keys(&described).await?);
        let proof =
            Proof::Code { code: &code, verifier: &pending.verifier, redirect_uri: &pending.redirect_uri };
        let issued = token::exchange(&self.http, &described.terms, proof, None).await?;
        let id_token = issued.id_token.as_ref().ok_or_else(|| id_token::refused("is missing"))?;
        let claims = id_token::verify(id_token, &keys, &described)?;
        if claims.text("nonce") != Some(nonce.expose()) {
            return Err(id_token::refused("is of another sign-in"));
        }
        let subject = claims.subject()?.to_owned();
        let identity = self.complete(&described, &issued, &subject, claims).await?;
        let renewal = issued.refresh_token.map(|refresh_token| Renewal {
            issuer: described.id.clone(),
            subject,
            refresh_token,
        });
        Ok((identity, renewal.as_ref().map(to_json).transpose()?))
    }

    async fn recheck(&self, stored: &mut SecretString) -> Result<Identity> {
        let (mut renewal, described) =
            (from_json::<Renewal>(stored.expose_secret())?, self.describe().await?);
        if renewal.issuer != described.id {
            return Err(Error::new(ErrorCode::Unauthorized, "the person signed in with another provider")
                .with_hint("sign in again"));
        }
        let keys = self.keys(&described).await?;
        let issued =
            token::exchange(&self.http, &described.terms, Proof::RefreshToken(&renewal.refresh_token), None)
                .await?;
        renewal.refresh_token = issued.refresh_token.clone().unwrap_or(renewal.refresh_token);
        *stored = to_json(&renewal)?;
        let mut claims = Claims::default();
        if let Some(id_token) = &issued.id_token {
            claims.add(&renewal.subject, id_token::verify(id_token, &keys, &described)?)?;
        }
        self.complete(&described, &issued, &renewal.subject, claims).await
    }
}

fn parse<T: DeserializeOwned>(url: &str, reply: &Reply) -> Result<T> {
    let parsed = serde_json::from_slice(&reply.body).ok().filter(|_| reply.is_success());
    parsed.ok_or_else(|| {
        let message = format!(
            "{} answered with status {}, and not as an OpenID provider does",
            shown(url),
            reply.status
        );
        Error::new(ErrorCode::HttpStatus, message).with_hint("try again later")
    })
}
