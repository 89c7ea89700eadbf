//! Sends the traffic of tools with `publicOnly` through a client that dials nothing else.

use std::sync::Arc;

use kitbag_core::{Result, Source};
use kitbag_net::{Net, parse_url};
use kitbag_ports::{Launch, RunningTool, ToolDriver, async_trait};

/// Runs those of a driver's tools that have `publicOnly`. The driver is one on `net`.
#[cfg_attr(not(any(feature = "api", feature = "mcp")), expect(dead_code, reason = "no driver dials"))]
pub(crate) struct Driver<D> {
    pub(crate) driver: D,
    pub(crate) net: Net,
}

#[async_trait]
impl<D: ToolDriver> ToolDriver for Driver<D> {
    fn handles(&self, source: &Source) -> bool {
        source.endpoint().is_some_and(|endpoint| endpoint.public_only) && self.driver.handles(source)
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        // A tool with written actions dials nothing when it is added, and would fail only at its first call.
        if let Some(endpoint) = launch.tool.definition().source.endpoint() {
            self.net.check_host(&parse_url(&endpoint.url.origin())?)?;
        }
        self.driver.start(launch).await
    }
}

#[cfg(feature = "oauth")]
pub(crate) use logins::Logins;

#[cfg(feature = "oauth")]
mod logins {
    use kitbag_core::{Challenge, Endpoint, Result};
    use kitbag_oauth::OAuthAuthorizer;
    use kitbag_ports::{
        Authorizer, ExposeSecret, Grant, LoginRequest, LoginStart, SecretString, async_trait,
    };

    /// Stands before what is stored of such a tool's login, since finishing and refreshing see no endpoint.
    const MARK: &str = "public-only:";

    /// Keeps each login on the client that it began on.
    pub(crate) struct Logins {
        pub(crate) usual: OAuthAuthorizer,
        pub(crate) public: OAuthAuthorizer,
    }

    #[async_trait]
    impl Authorizer for Logins {
        async fn is_offered(&self, endpoint: &Endpoint, challenge: Option<&Challenge>) -> bool {
            let authorizer = if endpoint.public_only { &self.public } else { &self.usual };
            authorizer.is_offered(endpoint, challenge).await
        }

        async fn begin(&self, mut request: LoginRequest) -> Result<LoginStart> {
            request.previous = request.previous.map(|grant| unmarked_grant(&grant).unwrap_or(grant));
            if !request.endpoint.public_only {
                return self.usual.begin(request).await;
            }
            Ok(match self.public.begin(request).await? {
                LoginStart::Browser { url, pending } => {
                    LoginStart::Browser { url, pending: marked(&pending) }
                }
                LoginStart::Done(grant) => LoginStart::Done(marked_grant(grant)),
                // Without a mark, it would go on outside the address policy.
                _ => {
                    let cause = "this kind of login cannot be kept to public addresses";
                    return Err(kitbag_core::Error::new(kitbag_core::ErrorCode::Usage, cause));
                }
            })
        }

        async fn finish(&self, pending: &SecretString, redirected_to: &SecretString) -> Result<Grant> {
            match unmarked(pending) {
                Some(pending) => self.public.finish(&pending, redirected_to).await.map(marked_grant),
                None => self.usual.finish(pending, redirected_to).await,
            }
        }

        async fn refresh(&self, grant: &Grant) -> Result<Grant> {
            match unmarked_grant(grant) {
                Some(grant) => self.public.refresh(&grant).await.map(marked_grant),
                None => self.usual.refresh(grant).await,
            }
        }
    }

    fn marked(secret: &SecretString) -> SecretString {
        [MARK, secret.expose_secret()].concat().into()
    }

    fn unmarked(secret: &SecretString) -> Option<SecretString> {
        secret.expose_secret().strip_prefix(MARK).map(SecretString::from)
    }

    fn marked_grant(mut grant: Grant) -> Grant {
        grant.renewal = marked(&grant.renewal);
        grant
    }

    fn unmarked_grant(grant: &Grant) -> Option<Grant> {
        let (renewal, mut grant) = (unmarked(&grant.renewal)?, grant.clone());
        grant.renewal = renewal;
        Some(grant)
    }
}
