//! Each sslmode, against a server whose certificate is from a private authority.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use super::*;

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(rcgen::DnType::CommonName, "Test authority");
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn each_sslmode_checks_what_libpq_checks() {
    let (issuer, key, folder) = (authority(), KeyPair::generate().unwrap(), tempfile::tempdir().unwrap());
    let certificate =
        CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &issuer).unwrap();
    let cluster = TestPostgres::start_with_tls(&certificate.pem(), &key.serialize_pem());
    let [right, wrong, empty] =
        [("right", issuer.pem()), ("wrong", authority().pem()), ("empty", String::new())].map(
            |(name, pem)| {
                std::fs::write(folder.path().join(name), pem).unwrap();
                format!("sslrootcert={}", folder.path().join(name).display())
            },
        );
    let url = cluster.database();
    let misnamed = format!("{}?hostaddr=127.0.0.1", url.replace("127.0.0.1", "localhost"));

    for (url, is_encrypted) in [
        (url.clone(), Some(true)),
        (format!("{url}?sslmode=disable"), Some(false)),
        (format!("{url}?sslmode=require&channel_binding=require"), Some(true)),
        (format!("{url}?sslmode=require&{wrong}"), None),
        (format!("{url}?sslmode=verify-ca&{wrong}"), None),
        (format!("{misnamed}&sslmode=verify-ca&{right}"), Some(true)),
        (format!("{misnamed}&sslmode=verify-full&{right}"), None),
        (format!("{url}?sslmode=verify-full&{right}"), Some(true)),
        (format!("{url}?sslmode=verify-full&{wrong}"), None),
        (format!("{url}?sslmode=verify-full"), None),
    ] {
        match open(&url).status().await {
            Ok(status) => assert_eq!(Some(status.is_encrypted), is_encrypted, "{url}"),
            Err(error) => {
                assert!(is_encrypted.is_none() && error.message().contains("certificate"), "{url}: {error}")
            }
        }
    }
    let error = PostgresStore::new(format!("{url}?{empty}").parse().unwrap()).unwrap_err();
    assert!(error.message().contains("no certificate"), "{error}");
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_certificate_of_version_1_is_named_as_the_cause() {
    let cluster = TestPostgres::start_with_tls(kitbag_testkit::VERSION_1_PEM, kitbag_testkit::VERSION_1_PEM);
    let error = open(&cluster.database()).status().await.unwrap_err();
    assert!(error.message().contains("X.509 version 1"), "{error}");
    assert!(error.hint().unwrap().contains("subjectAltName"), "{error}");
}
