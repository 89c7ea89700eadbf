//! Builds a reqwest client, with or without a proxy and TLS.

#![allow(clippy::disallowed_methods, reason = "this is the one home of HTTP clients")]

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Result};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::Verifier;
use url::Url;

use crate::{AddressPolicy, NetConfig, config::is_localhost};

/// Node and uvicorn close an idle connection after 5 s. If a request races with that close, we cannot tell whether it
/// ran, so we drop idle connections sooner.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// The limit on HTTP/2 response headers. The default of 16 KiB is far below the limit for HTTP/1.1, and some servers
/// send more.
const HEADER_BYTES: u32 = 256 << 10;

pub(crate) fn build(config: &NetConfig, proxy: Option<Url>, is_https: bool) -> Result<reqwest::Client> {
    let needs_roots = is_https || proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https");
    let mut tls = tls(config, needs_roots)?;
    if is_https {
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    }
    // By default reqwest sends a request again only if HTTP/2 says that the server did not begin it.
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("kitbag/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(config.connect_timeout)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .http2_max_header_list_size(HEADER_BYTES)
        // Another crate in the program can turn these features on. `Body` does the decoding.
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate()
        .no_proxy();
    let builder = match proxy {
        // No address policy applies here: this client connects only to the proxy, which the operator chose.
        Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy).map_err(|it| unusable(it.without_url()))?),
        None => builder.dns_resolver(Resolver(config.policy.clone())),
    };
    builder.build().map_err(|error| unusable(error.without_url()))
}

fn tls(config: &NetConfig, needs_roots: bool) -> Result<ClientConfig> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds everywhere")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .map_err(unusable)?;
    if !needs_roots {
        return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    }
    let extra = config.ca_files.iter().map(|file| authorities(file)).collect::<Result<Vec<_>>>()?;
    let verifier = Verifier::new_with_extra_roots(extra.concat(), provider).map_err(unusable)?;
    // rustls calls every verifier but its own dangerous. This verifier runs the operating system's usual checks.
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

fn authorities(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let cause = match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if !found.is_empty() => return Ok(found),
        Ok(_) => "it holds no certificate".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::new(ErrorCode::NotSent, format!("cannot read the CA file {}: {cause}", file.display()))
        .with_hint("set `KITBAG_CA_FILE` or `SSL_CERT_FILE` to a PEM file, or unset it"))
}

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::NotSent, format!("cannot set up the HTTP client: {cause}"))
        .with_hint("install the system's CA certificates, or set `KITBAG_CA_FILE` to a PEM file")
}

/// A DNS resolver that returns only allowed addresses, so the address that was checked is the one that is dialled.
struct Resolver(AddressPolicy);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.0.clone();
        Box::pin(async move {
            let mut found: Vec<IpAddr> = match is_localhost(name.as_str()) {
                true => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
                false => tokio::net::lookup_host((name.as_str(), 0)).await?.map(|it| it.ip()).collect(),
            };
            let first = found.first().copied();
            found.retain(|address| policy.allows(*address));
            if let Some(first) = first.filter(|_| found.is_empty()) {
                policy.check(first)?;
            }
            Ok(Box::new(found.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
