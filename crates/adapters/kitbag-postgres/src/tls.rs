//! Sets up TLS, and decides which server certificates are accepted.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use kitbag_core::{Error, ErrorCode, Result};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone, Debug)]
pub(crate) enum Trust {
    /// Trusts any certificate: the traffic is encrypted, but the server's identity is not checked.
    Anyone,
    /// Trusts the authorities in a PEM file.
    File { path: PathBuf, checks_name: bool },
    /// Trusts the machine's authorities, and checks the host's name.
    System,
}

pub(crate) fn connector(trust: &Trust) -> Result<MakeRustlsConnect> {
    let failed = |cause: rustls::Error| {
        Error::new(ErrorCode::Store, format!("TLS for PostgreSQL cannot be set up: {cause}"))
            .with_hint("name the server's authority with sslrootcert=FILE")
    };
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds everywhere")]
    let provider = Arc::new(ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier: Arc<dyn ServerCertVerifier> = match trust {
        Trust::Anyone => Arc::new(Verifier { roots: None, checks_name: false, algorithms }),
        Trust::File { path, checks_name } => {
            Arc::new(Verifier { roots: Some(read_roots(path)?), checks_name: *checks_name, algorithms })
        }
        Trust::System => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(failed)?),
    };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let mut config =
        builder.map_err(failed)?.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

fn read_roots(path: &Path) -> Result<RootCertStore> {
    let unusable = |cause: &dyn Display| {
        Error::new(
            ErrorCode::InvalidFile,
            format!("sslrootcert `{}` cannot be used: {cause}", path.display()),
        )
        .with_hint("name a PEM file with the certificate of the server's authority")
    };
    let pem = std::fs::read(path).map_err(|cause| unusable(&cause))?;
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&pem)) {
        roots.add(certificate.map_err(|cause| unusable(&cause))?).map_err(|cause| unusable(&cause))?;
    }
    if roots.is_empty() { Err(unusable(&"it holds no certificate")) } else { Ok(roots) }
}

/// A verifier for the weaker modes. rustls's own always checks both the chain and the name, which only `verify-full` asks for.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, chain, now, self.algorithms.all)?;
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
