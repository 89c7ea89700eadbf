//! Proxies and private authorities.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    path::Path,
    sync::Arc,
};

use kitbag_core::ErrorCode;
use kitbag_net::{Net, NetConfig, parse_url};
use kitbag_testkit::http::{HttpServer, Reply};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::PrivateKeyDer,
    sign::{CertifiedKey, SingleCertAndKey},
};

use crate::get;

fn config(vars: &[(&str, &str)]) -> NetConfig {
    NetConfig::from_vars(|name| vars.iter().find(|var| var.0 == name).map(|var| var.1.to_owned())).unwrap()
}

fn skip_head(stream: impl Read) {
    BufReader::new(stream).lines().map_while(Result::ok).find(String::is_empty);
}

/// Serves HTTPS with a certificate from a new authority, writes the authority to `ca_file`, and returns the port.
/// With `is_proxy`, the server first accepts a `CONNECT`, and then answers the tunnelled request itself.
fn serve_tls(ca_file: &Path, is_proxy: bool) -> u16 {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    std::fs::write(ca_file, authority.pem()).unwrap();
    let mut leaf = CertificateParams::new(["localhost".to_owned(), "service.test".to_owned()]).unwrap();
    leaf.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
    let key = KeyPair::generate().unwrap();
    let chain = vec![leaf.signed_by(&key, &authority).unwrap().der().clone()];
    let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
    #[allow(deprecated, reason = "the client has no other provider")]
    let tls = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let tls = Arc::new(
        tls.with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            if is_proxy {
                skip_head(&mut stream);
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            }
            let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(&tls)).unwrap(), stream);
            skip_head(&mut stream);
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nsealed");
        }
    });
    port
}

#[test]
fn the_variables_choose_the_proxy() {
    let config = config(&[
        ("http_proxy", "plain:1"),
        ("HTTP_PROXY", "other:1"),
        ("ALL_PROXY", "http://all:1"),
        ("NO_PROXY", ".corp.test, 10.0.0.0/8"),
    ]);
    let proxy = |url| config.proxy_for(&parse_url(url).unwrap()).unwrap().map(String::from);
    assert_eq!(proxy("http://a.test").unwrap(), "http://plain:1/");
    assert_eq!(proxy("https://notcorp.test").unwrap(), "http://all:1/");
    for direct in
        ["https://a.corp.test", "http://corp.test:81", "http://10.1.2.3", "http://[::1]", "http://localhost"]
    {
        assert_eq!(proxy(direct), None, "{direct}");
    }
}

#[test]
fn an_unusable_proxy_is_refused_without_its_password() {
    let config = config(&[("ALL_PROXY", "socks5://me:hunter2@proxy:1")]);
    let error = config.proxy_for(&parse_url("https://a.test").unwrap()).unwrap_err();
    assert!(!format!("{error:?} {config:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_proxy_gets_everything_but_loopback() {
    let proxy = HttpServer::start(|_| Reply::json(200, "1"));
    let local = HttpServer::start(|_| Reply::json(200, "2"));
    let net = Net::new(config(&[("HTTP_PROXY", &format!("http://me:pw@{}", proxy.address()))]));
    assert_eq!(net.get(get("http://service.test/a"), 9).await.unwrap(), b"1");
    assert_eq!(net.get(get(&local.url("/")), 9).await.unwrap(), b"2");
    let [request] = &proxy.requests()[..] else { panic!("the proxy gets one request") };
    assert_eq!(request.target, "http://service.test/a");
    assert_eq!(request.header("proxy-authorization"), Some("Basic bWU6cHc="));
    assert_eq!(local.requests()[0].header("proxy-authorization"), None);
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_when_it_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let url = format!("https://localhost:{}/", serve_tls(file.path(), false));
    let error = Net::default().send(get(&url)).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::NotSent);
    assert!(error.hint().unwrap().contains("KITBAG_CA_FILE"), "{error:?}");
    for name in ["KITBAG_CA_FILE", "SSL_CERT_FILE"] {
        let net = Net::new(config(&[(name, file.path().to_str().unwrap())]));
        assert_eq!(net.get(get(&url), 9).await.unwrap(), b"sealed");
    }
}

#[tokio::test]
async fn https_is_tunnelled_through_a_proxy() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let proxy = format!("127.0.0.1:{}", serve_tls(file.path(), true));
    let net = Net::new(NetConfig::default().with_proxy(proxy).with_ca_file(file.path()));
    assert_eq!(net.get(get("https://service.test/"), 9).await.unwrap(), b"sealed");
}

#[tokio::test]
async fn a_bad_ca_file_fails_only_what_needs_tls() {
    let (file, server) = (tempfile::NamedTempFile::new().unwrap(), HttpServer::start(|_| Reply::status(204)));
    let net = Net::new(NetConfig::default().with_ca_file(file.path()));
    assert_eq!(net.send(get(&server.url("/"))).await.unwrap().status(), 204);
    let error = net.send(get(&format!("https://{}/", server.address()))).await.unwrap_err();
    assert!(error.message().contains("holds no certificate"), "{error}");
}

#[tokio::test]
async fn a_certificate_of_version_1_is_named_as_the_cause() {
    let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let ca_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&ca_file, issued.cert.pem()).unwrap();
    // rcgen writes only version 3, whose number is 2.
    let mut der = issued.cert.der().to_vec();
    let version = der.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap() + 4;
    der[version] = 0;
    #[allow(deprecated, reason = "the client has no other provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let key = PrivateKeyDer::try_from(issued.signing_key.serialize_der()).unwrap();
    let key = CertifiedKey::new(vec![der.into()], provider.key_provider.load_private_key(key).unwrap());
    let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls = tls.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://localhost:{}", listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        skip_head(StreamOwned::new(
            ServerConnection::new(Arc::new(tls)).unwrap(),
            listener.accept().unwrap().0,
        ));
    });
    let error =
        Net::new(NetConfig::default().with_ca_file(ca_file.path())).send(get(&url)).await.unwrap_err();
    assert!(
        error.message().contains("X.509 version 1") && error.hint().unwrap().contains("version 3"),
        "{error}"
    );
}
