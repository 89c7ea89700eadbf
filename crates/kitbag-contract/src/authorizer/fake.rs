//! An authorizer with its issuer in memory, as strict as the strictest real ones.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use kitbag_core::{Endpoint, Error, ErrorCode, GrantType, OAuth, Result};
use kitbag_ports::{
    Authorizer, ExposeSecret, Grant, LoginRequest, LoginStart, SecretString, Timestamp, async_trait,
};
use tokio::sync::oneshot;

use super::AuthorizerHarness;
use crate::run::{id, lock};

const ISSUER: &str = "https://issuer.invalid";

/// An [`Authorizer`] that is its own issuer, and its own [`AuthorizerHarness`]. Clones share the issuer.
///
/// It rotates refresh tokens, and revokes the whole login when one is used twice. Access tokens are
/// `fake-access-1`, `fake-access-2` and so on. The issuer counts as being on a private address.
#[derive(Clone, Debug, Default)]
pub struct FakeAuthorizer(Arc<Mutex<Issuer>>);

#[derive(Debug)]
struct Issuer {
    lifetime: Option<Duration>,
    requests: Vec<LoginRequest>,
    /// Logins that have begun, by their `state`.
    pending: HashMap<String, Pending>,
    logins: Vec<Login>,
    /// The login of each access token that is still good.
    tokens: HashMap<String, usize>,
    issued: usize,
    failures: VecDeque<Error>,
    hold: Option<(oneshot::Sender<()>, oneshot::Receiver<()>)>,
    token_requests: usize,
    refreshes: usize,
}

#[derive(Debug)]
struct Pending {
    redirect_uri: String,
    scopes: Vec<String>,
    has_code: bool,
}

#[derive(Debug)]
struct Login {
    grant: GrantType,
    scopes: Vec<String>,
    /// The one renewal that may be used next.
    renewal: String,
    is_revoked: bool,
}

impl Default for Issuer {
    fn default() -> Self {
        Self {
            lifetime: Some(Duration::from_secs(3600)),
            requests: Vec::new(),
            pending: HashMap::new(),
            logins: Vec::new(),
            tokens: HashMap::new(),
            issued: 0,
            failures: VecDeque::new(),
            hold: None,
            token_requests: 0,
            refreshes: 0,
        }
    }
}

/// A refresh whose answer is kept back until this is dropped.
#[derive(Debug)]
pub struct HeldRefresh {
    arrived: oneshot::Receiver<()>,
    _release: oneshot::Sender<()>,
}

impl HeldRefresh {
    /// Waits until the issuer has rotated the token and only its answer is outstanding. Call this only once.
    pub async fn arrived(&mut self) {
        (&mut self.arrived).await.expect("the hold was not replaced by another");
    }

    /// Lets the refresh return its answer.
    pub fn release(self) {}
}

impl FakeAuthorizer {
    /// Sets the lifetime that later tokens state. The default is an hour, and `None` states no lifetime.
    pub fn set_lifetime(&self, lifetime: Option<Duration>) {
        lock(&self.0).lifetime = lifetime;
    }

    /// Fails the next token request with `error`, and changes nothing at the issuer. Failures queue up.
    pub fn fail_next(&self, error: Error) {
        lock(&self.0).failures.push_back(error);
    }

    /// Revokes every login, so that its tokens and its refresh are rejected.
    pub fn revoke_all(&self) {
        lock(&self.0).logins.iter_mut().for_each(|login| login.is_revoked = true);
    }

    /// Ends every access token before its stated time. Logins can still be refreshed.
    pub fn expire_tokens(&self) {
        lock(&self.0).tokens.clear();
    }

    /// Holds the next refresh in flight. A caller that gives up on it loses the rotated token.
    pub fn hold_refresh(&self) -> HeldRefresh {
        let ((arrive, arrived), (release, released)) = (oneshot::channel(), oneshot::channel());
        lock(&self.0).hold = Some((arrive, released));
        HeldRefresh { arrived, _release: release }
    }

    /// How many refreshes were asked for, failed ones included.
    pub fn refreshes(&self) -> usize {
        lock(&self.0).refreshes
    }

    /// What each login was begun with, oldest first.
    pub fn requests(&self) -> Vec<LoginRequest> {
        lock(&self.0).requests.clone()
    }

    /// Whether this access token was issued here, and neither revoked nor ended by [`Self::expire_tokens`].
    pub fn is_valid(&self, access_token: &str) -> bool {
        let issuer = lock(&self.0);
        issuer.tokens.get(access_token).is_some_and(|&login| !issuer.logins[login].is_revoked)
    }

    /// The URL that the browser is sent to when the person agrees on `page`.
    pub fn redirect_for(&self, page: &str) -> SecretString {
        self.answer(page, true)
    }

    /// The URL that the browser is sent to when the person refuses on `page`.
    pub fn denial_for(&self, page: &str) -> SecretString {
        self.answer(page, false)
    }

    fn answer(&self, page: &str, agrees: bool) -> SecretString {
        let state = parameter(page, "state").unwrap_or_default();
        let mut issuer = lock(&self.0);
        let pending = issuer.pending.get_mut(state).expect("the page is of a login that began here");
        pending.has_code = agrees;
        let outcome = if agrees { format!("code=code-of-{state}") } else { "error=access_denied".to_owned() };
        format!("{}?{outcome}&state={state}&iss={ISSUER}", pending.redirect_uri).into()
    }
}

impl Issuer {
    fn receive_token_request(&mut self) -> Result<()> {
        self.token_requests += 1;
        self.failures.pop_front().map_or(Ok(()), Err)
    }

    fn log_in(&mut self, grant: GrantType, scopes: Vec<String>) -> Grant {
        self.logins.push(Login { grant, scopes, renewal: String::new(), is_revoked: false });
        self.issue(self.logins.len() - 1)
    }

    fn issue(&mut self, index: usize) -> Grant {
        self.issued += 1;
        let token = format!("fake-access-{}", self.issued);
        self.tokens.insert(token.clone(), index);
        let login = &mut self.logins[index];
        login.renewal = format!("fake-renewal-{}/{index}", self.issued);
        let expires_at = self.lifetime.and_then(|lifetime| Timestamp::now().checked_add(lifetime).ok());
        Grant::new(token.into(), expires_at, login.scopes.clone(), login.renewal.as_str().into())
    }

    fn refresh(&mut self, renewal: &str) -> Result<Grant> {
        self.refreshes += 1;
        self.receive_token_request()?;
        let index = renewal.split_once('/').and_then(|(_, index)| index.parse::<usize>().ok());
        let index =
            index.filter(|&index| index < self.logins.len()).ok_or_else(|| refused("unknown login"))?;
        let login = &mut self.logins[index];
        login.is_revoked |= login.grant == GrantType::AuthorizationCode && login.renewal != renewal;
        if login.is_revoked {
            return Err(refused("invalid_grant"));
        }
        Ok(self.issue(index))
    }
}

fn parameter<'a>(url: &'a str, name: &str) -> Option<&'a str> {
    url.split_once('?')?.1.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

fn check_address(public_only: bool) -> Result<()> {
    if public_only {
        Err(Error::new(ErrorCode::AddressRefused, "the issuer is on a private address"))
    } else {
        Ok(())
    }
}

fn refused(why: &str) -> Error {
    Error::new(ErrorCode::Unauthorized, format!("the issuer refused: {why}"))
}

#[async_trait]
impl Authorizer for FakeAuthorizer {
    async fn begin(&self, request: LoginRequest) -> Result<LoginStart> {
        let mut issuer = lock(&self.0);
        issuer.requests.push(request.clone());
        check_address(request.endpoint.public_only)?;
        let settings = request.endpoint.oauth.unwrap_or_default();
        if settings.needs_client_secret() && request.client_secret.is_none() {
            return Err(Error::new(ErrorCode::InvalidInput, "the client's secret is missing"));
        }
        let mut scopes = settings.scopes;
        let challenge = request.challenge.unwrap_or_default();
        if scopes.is_empty() || challenge.wants_more_scope() {
            scopes.extend(challenge.scopes);
        }
        scopes.extend(request.extra_scopes);
        scopes.extend(request.previous.into_iter().flat_map(|grant| grant.scopes));
        scopes.sort();
        scopes.dedup();
        if settings.grant == GrantType::ClientCredentials {
            issuer.receive_token_request()?;
            return Ok(LoginStart::Done(issuer.log_in(settings.grant, scopes)));
        }
        let missing = || Error::new(ErrorCode::Usage, "a login by browser needs a redirect address");
        let redirect_uri = request.redirect_uri.ok_or_else(missing)?;
        let state = format!("fake-state-{}", issuer.requests.len());
        let url = format!("{ISSUER}/authorize?state={state}");
        issuer.pending.insert(state.clone(), Pending { redirect_uri, scopes, has_code: false });
        Ok(LoginStart::Browser { url, pending: state.into() })
    }

    async fn finish(&self, pending: &SecretString, redirected_to: &SecretString) -> Result<Grant> {
        let (state, url) = (pending.expose_secret(), redirected_to.expose_secret().trim());
        if parameter(url, "state") != Some(state) || parameter(url, "iss") != Some(ISSUER) {
            return Err(Error::new(ErrorCode::InvalidInput, "the URL is not of this login"));
        }
        let code = parameter(url, "code").ok_or_else(|| refused("access_denied"))?;
        let mut issuer = lock(&self.0);
        issuer.receive_token_request()?;
        let pending = issuer.pending.remove(state);
        let pending = pending.filter(|pending| pending.has_code && code == format!("code-of-{state}"));
        let scopes = pending.ok_or_else(|| refused("invalid_grant"))?.scopes;
        Ok(issuer.log_in(GrantType::AuthorizationCode, scopes))
    }

    async fn refresh(&self, grant: &Grant) -> Result<Grant> {
        check_address(grant.public_only)?;
        let (outcome, hold) = {
            let mut issuer = lock(&self.0);
            (issuer.refresh(grant.renewal.expose_secret()), issuer.hold.take())
        };
        match hold {
            Some((arrive, released)) => {
                // Either fails only because the hold was dropped, which is how it is released.
                let _ = arrive.send(());
                let _ = released.await;
            }
            // A real refresh lets other tasks run, and races show only if this one does too.
            None => tokio::task::yield_now().await,
        }
        outcome
    }
}

#[async_trait]
impl AuthorizerHarness for FakeAuthorizer {
    fn authorizer(&self) -> Arc<dyn Authorizer> {
        Arc::new(self.clone())
    }

    fn browser_login(&self) -> LoginRequest {
        let mut request = LoginRequest::new(Endpoint::new(id("https://tool.invalid/mcp")));
        request.redirect_uri = Some("http://127.0.0.1/callback".to_owned());
        request
    }

    fn service_login(&self) -> LoginRequest {
        let mut settings = OAuth::default();
        settings.grant = GrantType::ClientCredentials;
        settings.client_id = Some("service".to_owned());
        let mut request = LoginRequest::new(Endpoint::new(id("https://tool.invalid/mcp")));
        request.endpoint.oauth = Some(settings);
        request.client_secret = Some("fake-client-secret".into());
        request
    }

    async fn approve(&self, page: &str) -> SecretString {
        self.redirect_for(page)
    }

    async fn deny(&self, page: &str) -> SecretString {
        self.denial_for(page)
    }

    async fn accepts(&self, access_token: &SecretString) -> bool {
        self.is_valid(access_token.expose_secret())
    }

    async fn token_requests(&self) -> usize {
        lock(&self.0).token_requests
    }

    async fn fail_once(&self) {
        self.fail_next(Error::new(ErrorCode::HttpStatus, "the issuer answered with status 503"));
    }

    async fn revoke(&self) {
        self.revoke_all();
    }
}
