//! Client authentication by a signed JWT (RFC 7523).

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::Timestamp;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair},
};
use rustls_pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::json;

use crate::{browser::nonce, record::Secret};

/// Long enough to allow for clock skew, and short enough for issuers to accept.
const LIFETIME_SECONDS: i64 = 300;

pub(crate) enum SigningKey {
    Es256(EcdsaKeyPair),
    Rs256(RsaKeyPair),
}

impl SigningKey {
    pub(crate) fn parse(pem: &Secret) -> Result<Self> {
        let key = match PrivateKeyDer::from_pem_slice(pem.expose().as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(key)) => {
                RsaKeyPair::from_der(key.secret_pkcs1_der()).map(Self::Rs256).ok()
            }
            Ok(PrivateKeyDer::Pkcs8(key)) => {
                let der = key.secret_pkcs8_der();
                EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der, &SystemRandom::new())
                    .map(Self::Es256)
                    .or_else(|_| RsaKeyPair::from_pkcs8(der).map(Self::Rs256))
                    .ok()
            }
            _ => None,
        };
        key.ok_or_else(unusable)
    }

    /// An assertion that `client` makes to `audience`, good for one request.
    pub(crate) fn assert(&self, client: &str, audience: &str) -> Result<String> {
        let algorithm = match self {
            Self::Es256(_) => "ES256",
            Self::Rs256(_) => "RS256",
        };
        let now = Timestamp::now().as_second();
        let header = json!({"alg": algorithm, "typ": "JWT"});
        let claims = json!({
            "iss": client, "sub": client, "aud": audience,
            "jti": nonce()?.expose(), "iat": now, "exp": now + LIFETIME_SECONDS,
        });
        let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let random = SystemRandom::new();
        let signature = match self {
            Self::Es256(key) => {
                key.sign(&random, signed.as_bytes()).map(|signature| signature.as_ref().to_vec())
            }
            Self::Rs256(key) => {
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &random, signed.as_bytes(), &mut signature).map(|()| signature)
            }
        };
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.map_err(|_| unusable())?)))
    }
}

fn unusable() -> Error {
    Error::new(
        ErrorCode::InvalidInput,
        "the client's secret is not a P-256 or RSA private key in PKCS #8 PEM",
    )
    .with_hint("convert it with `openssl pkcs8 -topk8 -nocrypt`; an RSA key needs 2048 to 4096 bits")
}
