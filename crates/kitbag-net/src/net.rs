//! Sends requests.

use std::{
    fmt,
    net::Ipv4Addr,
    sync::{Arc, OnceLock},
};

use kitbag_core::Result;
use tokio::sync::OnceCell;

use crate::{
    AddressClass, NetConfig, Request, Response, client,
    config::{ip_literal, is_localhost},
    failure,
};

/// An HTTP client. Clones share their connections.
///
/// Creating a client is cheap: certificates are loaded at the first request that needs TLS.
#[derive(Clone, Default)]
pub struct Net(Arc<Inner>);

#[derive(Default)]
struct Inner {
    config: NetConfig,
    /// Indexed by whether a request is proxied, and then by whether it is HTTPS.
    clients: [[OnceCell<reqwest::Client>; 2]; 2],
    /// Used when a server on the internet redirects to another origin, so that it cannot reach a private address.
    public_only: OnceLock<Net>,
}

impl fmt::Debug for Net {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Net").field(&self.0.config).finish()
    }
}

impl Net {
    /// A client with these settings.
    pub fn new(config: NetConfig) -> Self {
        Self(Arc::new(Inner { config, ..Inner::default() }))
    }

    /// A client with the same settings that refuses loopback and private addresses too. It shares no
    /// connection with this one.
    #[must_use]
    pub fn public_only(&self) -> Self {
        let config = self.0.config.clone();
        let policy = config.policy.clone().deny(AddressClass::Loopback).deny(AddressClass::Private);
        Self::new(config.with_policy(policy))
    }

    /// Refuses a URL early if its host is an address, or `localhost`, that the policy denies. This does no DNS look-up;
    /// every connection is checked again when it is made.
    pub fn check_host(&self, url: &url::Url) -> Result<()> {
        let named = url.domain().is_some_and(is_localhost).then_some(Ipv4Addr::LOCALHOST.into());
        ip_literal(url).or(named).map_or(Ok(()), |address| self.0.config.policy.check(address))
    }

    /// Sends a request once, and gives the answer whatever its status. Dropping the future, or the
    /// response before its end, ends the request. A compressed body is decoded.
    ///
    /// After `AddressRefused` and `NotSent` the server has seen nothing. After `Uncertain` and `Timeout`
    /// it may have.
    pub async fn send(&self, request: Request) -> Result<Response> {
        let Request { method, url, mut headers, body, timeout, cookies, has_left_origin, .. } = request;
        let is_confined = request.is_from_the_internet && has_left_origin;
        let Inner { config, clients, .. } =
            if is_confined { &*self.0.public_only.get_or_init(|| self.public_only()).0 } else { &*self.0 };
        if let Some(address) = ip_literal(&url) {
            config.policy.check(address)?;
        }
        let proxy = config.proxy_for(&url)?;
        let (is_proxied, is_https) = (proxy.is_some(), url.scheme() == "https");
        let client = clients[usize::from(is_proxied)][usize::from(is_https)]
            .get_or_try_init(|| async { client::build(config, proxy, is_https) })
            .await?;
        if let Some(cookies) = &cookies {
            cookies.add_to(&mut headers, &url);
        }
        let mut outgoing = reqwest::Request::new(method.clone(), url.clone());
        *outgoing.headers_mut() = headers;
        *outgoing.body_mut() = body.map(Into::into);
        *outgoing.timeout_mut() = timeout;
        let response = client.execute(outgoing).await.map_err(|it| failure::explain(it, &url, is_proxied))?;
        if let Some(cookies) = &cookies {
            cookies.take_from(response.headers(), &url);
        }
        // Behind a proxy, the server's address is not known.
        let is_public = !is_proxied
            && response.remote_addr().is_some_and(|at| AddressClass::of(at.ip()) == AddressClass::Public);
        let mut response = Response::new(response, method, url, has_left_origin);
        response.is_from_the_internet = is_public;
        Ok(response)
    }

    /// Fetches a document of at most `limit` bytes, as [`follow`](Self::follow) does. A status other than
    /// 2xx is an error.
    pub async fn get(&self, request: Request, limit: usize) -> Result<Vec<u8>> {
        self.follow(request).await?.require_success().await?.bytes(limit).await
    }
}

#[cfg(test)]
mod tests {
    use kitbag_core::ErrorCode;

    use super::*;

    #[tokio::test]
    async fn a_server_on_the_internet_cannot_redirect_to_this_machine() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        for host in ["127.0.0.1", "localhost"] {
            let mut request = Request::get("http://api.example/".parse().unwrap());
            request.is_from_the_internet = true;
            let moved = request.moved_to(format!("http://{host}:{port}/").parse().unwrap()).unwrap();
            assert_eq!(Net::default().send(moved).await.unwrap_err().code(), ErrorCode::AddressRefused);
        }
    }
}
