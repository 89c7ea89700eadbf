//! How this machine reaches the network.

use std::{fmt, net::IpAddr, path::PathBuf, time::Duration};

use hyper_util::client::proxy::matcher::Matcher;
use kitbag_core::{Error, ErrorCode, Result};
use url::{Host, Url};

use crate::{AddressClass, AddressPolicy};

/// The settings of a [`Net`](crate::Net). The default reads nothing from the environment.
#[derive(Clone)]
#[non_exhaustive]
pub struct NetConfig {
    /// The proxy for `http` URLs, as `[http[s]://][user:password@]host[:port]`.
    pub http_proxy: Option<String>,
    /// The proxy for `https` URLs.
    pub https_proxy: Option<String>,
    /// Domains, addresses and ranges that are dialled directly, with commas between them, or `*`.
    pub no_proxy: String,
    /// PEM files of authorities to trust beside the system's.
    pub ca_files: Vec<PathBuf>,
    /// How long resolving, connecting and the TLS handshake may take together.
    pub connect_timeout: Duration,
    /// What may be dialled.
    pub policy: AddressPolicy,
}

impl Default for NetConfig {
    fn default() -> Self {
        Self {
            http_proxy: None,
            https_proxy: None,
            no_proxy: String::new(),
            ca_files: Vec::new(),
            connect_timeout: Duration::from_secs(10),
            policy: AddressPolicy::default(),
        }
    }
}

/// Proxies are left out, since their URLs can hold passwords.
impl fmt::Debug for NetConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("NetConfig").field("ca_files", &self.ca_files).field("policy", &self.policy))
            .finish_non_exhaustive()
    }
}

impl NetConfig {
    /// Reads `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy` in either case, `SSL_CERT_FILE`,
    /// `KITBAG_CA_FILE` and `KITBAG_NET_DENY`. Only a malformed `KITBAG_NET_DENY` fails here; a bad proxy
    /// or CA file fails the requests that need it.
    pub fn from_env() -> Result<Self> {
        Self::from_vars(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    /// As [`from_env`](Self::from_env), with the variables that `var` gives.
    pub fn from_vars(var: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let var = |name: &str| var(name).filter(|value| !value.trim().is_empty());
        let either = |name: &str| var(name).or_else(|| var(&name.to_ascii_uppercase()));
        let policy = var("KITBAG_NET_DENY").unwrap_or_default().parse::<AddressPolicy>();
        Ok(Self {
            http_proxy: either("http_proxy").or_else(|| either("all_proxy")),
            https_proxy: either("https_proxy").or_else(|| either("all_proxy")),
            no_proxy: either("no_proxy").unwrap_or_default(),
            ca_files: ["SSL_CERT_FILE", "KITBAG_CA_FILE"]
                .into_iter()
                .filter_map(var)
                .map(Into::into)
                .collect(),
            policy: policy.map_err(|error| error.context("cannot read `KITBAG_NET_DENY`"))?,
            ..Self::default()
        })
    }

    /// Uses one proxy for both schemes.
    #[must_use]
    pub fn with_proxy(mut self, proxy: impl Into<String>) -> Self {
        self.http_proxy = Some(proxy.into());
        self.https_proxy.clone_from(&self.http_proxy);
        self
    }

    /// Trusts the authorities in a PEM file as well.
    #[must_use]
    pub fn with_ca_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.ca_files.push(file.into());
        self
    }

    /// Replaces the address policy.
    #[must_use]
    pub fn with_policy(mut self, policy: AddressPolicy) -> Self {
        self.policy = policy;
        self
    }

    /// The proxy that a request to `url` goes through. Requests to loopback are never proxied.
    pub fn proxy_for(&self, url: &Url) -> Result<Option<Url>> {
        let proxy = if url.scheme() == "https" { &self.https_proxy } else { &self.http_proxy };
        let Some(proxy) = proxy.as_deref().filter(|_| !self.is_direct(url)).map(str::trim) else {
            return Ok(None);
        };
        let whole = if proxy.contains("://") { proxy.to_owned() } else { format!("http://{proxy}") };
        crate::parse_url(&whole).map(Some).map_err(|_| {
            Error::new(ErrorCode::NotSent, "the proxy is not an `http` or `https` URL").with_hint(
                "set `HTTPS_PROXY` and `HTTP_PROXY` to `http://host:port`, or list the host in `NO_PROXY`",
            )
        })
    }

    fn is_direct(&self, url: &Url) -> bool {
        let is_loopback = ip_literal(url).is_some_and(|it| AddressClass::of(it) == AddressClass::Loopback);
        if is_loopback || url.domain().is_some_and(is_localhost) || self.no_proxy.trim() == "*" {
            return true;
        }
        // The matcher is asked only whether the host is exempt, so any proxy will do.
        let matcher = Matcher::builder().all("http://proxy").no(self.no_proxy.as_str()).build();
        url.origin().ascii_serialization().parse().is_ok_and(|origin| matcher.intercept(&origin).is_none())
    }
}

/// The URL's host, if it is an IP address. The URL parser has already normalised forms such as `0x7f.1`.
pub(crate) fn ip_literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// `localhost` and its subdomains mean loopback, whatever DNS says (RFC 6761).
pub(crate) fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}
