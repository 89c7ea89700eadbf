//! How clients reach a team server: on loopback, over its own TLS, or through a proxy.

use std::{net::SocketAddr, sync::Arc};

use axum::http::Uri;
use kitbag_core::{Error, ErrorCode, Remedy, Result};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

/// How clients reach the server. The default is plain HTTP, which is for loopback alone.
#[derive(Clone, Default)]
#[must_use]
pub struct Front {
    pub(super) tls: Option<TlsAcceptor>,
    pub(super) is_proxied: bool,
    /// The origins of the public URLs, in lower case and without a default port.
    pub(super) origins: Vec<String>,
}

impl Front {
    /// Serves HTTPS with a certificate chain and its key, both in PEM.
    pub fn with_tls(self, chain: &[u8], key: &[u8]) -> Result<Self> {
        let unusable = |message: String| {
            Error::new(ErrorCode::InvalidFile, message)
                .with_hint("give the server's certificate and its unencrypted private key, both in PEM")
        };
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| unusable("the TLS certificate is not one in PEM".to_owned()))?;
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| unusable("the TLS key is not a private key in PEM".to_owned()))?;
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds in seconds everywhere"
        )]
        let provider = Arc::new(ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| match error.to_string() {
                // rustls keeps this cause only as the text of webpki's error.
                cause if cause.contains("UnsupportedCertVersion") => unusable(
                    "the TLS certificate is of X.509 version 1, and has to be of version 3".to_owned(),
                )
                .with_hint("issue it again with an extension, such as a subjectAltName"),
                cause => unusable(format!("the TLS certificate and key cannot be used: {cause}")),
            })?;
        config.alpn_protocols = vec![b"http/1.1".as_slice().into()];
        Ok(Self { tls: Some(Arc::new(config).into()), ..self })
    }

    /// States that a proxy provides TLS, and that nothing else can reach the server.
    pub fn behind_tls_proxy(self) -> Self {
        Self { is_proxied: true, ..self }
    }

    /// Names a URL under which clients reach the server, such as `https://tools.example.com`.
    pub fn with_public_url(mut self, url: &str) -> Result<Self> {
        let parts = url.to_ascii_lowercase().parse::<Uri>().ok().filter(|uri| uri.path() == "/");
        let origin = parts.and_then(|uri| {
            let (scheme, authority) = (uri.scheme_str()?, uri.authority()?.as_str());
            let port =
                [("http", ":80"), ("https", ":443")].into_iter().find(|(known, _)| *known == scheme)?.1;
            let host = authority.strip_suffix(port).unwrap_or(authority);
            (!host.contains('@')).then(|| format!("{scheme}://{host}"))
        });
        self.origins.push(origin.ok_or_else(|| {
            Error::new(ErrorCode::Usage, "the public URL is not a scheme and a host alone")
                .with_hint("write it as https://tools.example.com")
        })?);
        Ok(self)
    }

    pub(super) fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Checks that `address` is safe to serve on. Tokens and secrets cross the connection, so beyond loopback it needs TLS.
    pub(super) fn admit(&self, address: SocketAddr) -> Result<()> {
        if address.ip().is_loopback() || self.tls.is_some() || self.is_proxied {
            return Ok(());
        }
        Err(Error::new(ErrorCode::Usage, format!("{address} is not on loopback, so serving there needs TLS"))
            .with_remedy(Remedy::ProvideTls))
    }

    /// Checks that the server knows its own URL. Sign-in redirects browsers there, so it must not come from a request's
    /// headers.
    pub(super) fn admit_sign_in(&self, address: SocketAddr) -> Result<()> {
        let is_known = match self.origins.first() {
            Some(origin) => origin.parse().is_ok_and(|url: kitbag_core::HttpUrl| url.is_confidential()),
            None => address.ip().is_loopback() && !self.is_proxied,
        };
        if is_known {
            return Ok(());
        }
        Err(Error::new(ErrorCode::Usage, "signing people in needs the server's public URL, with HTTPS")
            .with_remedy(Remedy::GivePublicUrl))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_beyond_loopback_needs_tls_or_a_proxy() {
        for address in ["0.0.0.0:80", "[::]:80", "192.0.2.1:80"].map(|text| text.parse().unwrap()) {
            let refusal = Front::default().admit(address).unwrap_err();
            assert_eq!(refusal.remedy(), Some(&Remedy::ProvideTls));
            assert!(Front::default().behind_tls_proxy().admit(address).is_ok());
        }
        for address in ["127.0.0.1:80", "[::1]:80"] {
            assert!(Front::default().admit(address.parse().unwrap()).is_ok());
        }
    }

    #[test]
    fn a_public_url_is_kept_as_a_browser_writes_its_origin() {
        let origins = |url| Front::default().with_public_url(url).map(|front| front.origins);
        assert_eq!(origins("HTTPS://Tools.Example:443/").unwrap(), ["https://tools.example"]);
        assert_eq!(origins("https://tools.example:8443").unwrap(), ["https://tools.example:8443"]);
        for wrong in ["tools.example", "ftp://tools.example", "https://tools.example/mcp", "https://a@b", ""]
        {
            assert!(origins(wrong).is_err(), "{wrong}");
        }
    }
}
