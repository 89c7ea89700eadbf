//! Signing people in: with the real `oidc-provider`, and with a scripted one for other providers' quirks and for faults.

use std::sync::{Arc, Mutex};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use kitbag_contract::identity::REDIRECT_URI;
use kitbag_core::{ErrorCode, Result};
use kitbag_net::Net;
use kitbag_oauth::{OpenIdProvider, OpenIdSettings};
use kitbag_ports::{Identity, IdentityProvider, Timestamp};
use kitbag_testkit::http::{HttpServer, Reply};
use ring::{
    hmac,
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use serde_json::{Value, json};

use crate::form;

mod needs_node {
    use kitbag_contract::IdentityHarness;
    use kitbag_testkit::oauth::Issuer;

    use super::*;

    struct Real(Issuer);

    impl IdentityHarness for Real {
        fn open(&self) -> Arc<dyn IdentityProvider> {
            let mut settings = OpenIdSettings::new(self.0.url(), "basic");
            settings.client_secret = self.0.client_secret("basic").map(Into::into);
            Arc::new(OpenIdProvider::new(settings, Net::default()).unwrap())
        }

        fn visit(&self, page: &str, name: Option<&str>) -> String {
            name.map_or_else(|| self.0.deny(page), |name| self.0.approve_as(name, page))
        }

        fn set_groups(&self, name: &str, groups: &[&str]) {
            self.0.set_groups(name, groups);
        }

        fn disable(&self, name: &str) {
            self.0.disable(name);
        }
    }

    kitbag_contract::identity_provider_contract!(#[ignore = "needs node"] real: Real(Issuer::start()));
}

fn new_key() -> EcdsaKeyPair {
    let (curve, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
    EcdsaKeyPair::from_pkcs8(curve, EcdsaKeyPair::generate_pkcs8(curve, &random).unwrap().as_ref(), &random)
        .unwrap()
}

fn signed(algorithm: &str, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let parts = [&json!({ "alg": algorithm, "kid": "k" }), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let message = parts.join(".");
    format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(sign(message.as_bytes())))
}

fn signed_by(key: &EcdsaKeyPair, claims: &Value) -> String {
    signed("ES256", claims, |message| key.sign(&SystemRandom::new(), message).unwrap().as_ref().to_vec())
}

/// A scripted provider. Like Entra's keys, its key names no algorithm.
struct Scripted {
    server: HttpServer,
    key: EcdsaKeyPair,
    id_token: Arc<Mutex<String>>,
}

impl Scripted {
    /// The members of `described` override those of the discovery document. `ORIGIN` in them stands for the server's origin.
    fn start(described: Value) -> Self {
        let (key, id_token) = (new_key(), Arc::new(Mutex::new(String::new())));
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        let issued = Arc::clone(&id_token);
        let server = HttpServer::start(move |request| {
            let origin = format!("http://{}", request.header("host").unwrap());
            let answer = match request.path() {
                "/keys" => {
                    json!({ "keys": [{ "kty": "new" }, { "kty": "EC", "crv": "P-256", "kid": "k", "x": x, "y": y }] })
                }
                "/token" => {
                    json!({ "access_token": "a", "token_type": "Bearer", "id_token": *issued.lock().unwrap() })
                }
                _ => {
                    let usual = json!({
                        "issuer": origin, "authorization_endpoint": format!("{origin}/auth"),
                        "token_endpoint": format!("{origin}/token"), "jwks_uri": format!("{origin}/keys"),
                        "id_token_signing_alg_values_supported": ["ES256", "HS256", "none"],
                    });
                    overlaid(
                        usual,
                        &serde_json::from_str(&described.to_string().replace("ORIGIN", &origin)).unwrap(),
                    )
                }
            };
            Reply::json(200, answer)
        });
        Self { server, key, id_token }
    }

    fn provider(&self) -> OpenIdProvider {
        OpenIdProvider::new(OpenIdSettings::new(self.server.url(""), "kitbag"), Net::default()).unwrap()
    }

    /// Applies `changes` to the usual claims, has `write` make an ID token of them, and signs in with it.
    async fn sign_in_with(&self, changes: &Value, write: impl Fn(&Value) -> String) -> Result<Identity> {
        let provider = self.provider();
        let start = provider.begin(REDIRECT_URI).await?;
        let usual = json!({
            "iss": self.server.url(""), "aud": "kitbag", "sub": "7", "nonce": form(&start.url)["nonce"],
            "exp": Timestamp::now().as_second() + 600,
        });
        *self.id_token.lock().unwrap() = write(&overlaid(usual, changes));
        let returned = format!("{REDIRECT_URI}?code=c&state={}", start.state);
        Ok(provider.finish(&start.pending, &returned.into()).await?.0)
    }

    async fn sign_in(&self, changes: Value) -> Result<Identity> {
        self.sign_in_with(&changes, |claims| signed_by(&self.key, claims)).await
    }
}

/// A null in `changes` takes a member out.
fn overlaid(mut object: Value, changes: &Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    object
}

#[tokio::test]
async fn an_id_token_is_refused_unless_it_is_the_providers_for_this_client_and_this_sign_in() {
    let scripted = Scripted::start(json!({}));
    scripted.sign_in(json!({})).await.unwrap();
    let own = scripted.server.url("");
    for (changes, why) in [
        (json!({ "aud": "other" }), "for another client"),
        (json!({ "aud": ["kitbag", "other"] }), "for another client"),
        (json!({ "azp": "other" }), "for another client"),
        (json!({ "aud": null }), "has no `aud`"),
        (json!({ "iss": "https://other.invalid" }), "from another issuer"),
        (json!({ "iss": [own, "https://other.invalid"] }), "for another client"),
        (json!({ "iss": null }), "has no `iss`"),
        (json!({ "exp": 1_000_000_000 }), "has expired"),
        (json!({ "exp": null }), "has no `exp`"),
        (json!({ "nonce": "other" }), "of another sign-in"),
        (json!({ "nonce": null }), "of another sign-in"),
        (json!({ "sub": "" }), "names nobody"),
    ] {
        let error = scripted.sign_in(changes.clone()).await.unwrap_err();
        assert!(
            error.code() == ErrorCode::Unauthorized && error.message().contains(why),
            "{changes}: {error}"
        );
    }

    let (strangers, public) =
        (new_key(), hmac::Key::new(hmac::HMAC_SHA256, scripted.key.public_key().as_ref()));
    let forgeries: [&dyn Fn(&Value) -> String; 3] = [
        &|claims| signed("none", claims, |_| Vec::new()),
        &|claims| signed("HS256", claims, |message| hmac::sign(&public, message).as_ref().to_vec()),
        &|claims| signed_by(&strangers, claims),
    ];
    for forge in forgeries {
        let error = scripted.sign_in_with(&json!({}), forge).await.unwrap_err();
        assert!(error.message().contains("is not signed with"), "{error}");
    }
}

#[tokio::test]
async fn entras_roles_count_and_its_addresses_only_if_the_tenant_owns_their_domain() {
    let entra = Scripted::start(json!({}));
    let typed_in = json!({ "email": "boss@example.test", "roles": ["Ops"], "groups": ["5f3a"] });
    let identity = entra.sign_in(typed_in).await.unwrap();
    assert_eq!(
        (identity.verified_email, Vec::from_iter(identity.groups)),
        (None, vec!["5f3a".to_owned(), "Ops".to_owned()])
    );

    let owned = entra.sign_in(json!({ "email": "ada@example.test", "xms_edov": true })).await.unwrap();
    assert_eq!(owned.verified_email.as_deref(), Some("ada@example.test"));
    assert!(
        entra.sign_in(json!({ "_claim_names": { "groups": "src1" } })).await.unwrap().has_unlisted_groups
    );

    let error =
        Scripted::start(json!({ "issuer": "ORIGIN/{tenantid}/v2.0" })).provider().check().await.unwrap_err();
    assert!(error.code() == ErrorCode::Usage && error.message().contains("every tenant"), "{error}");
}

#[tokio::test]
async fn googles_domain_is_a_group_and_no_scope_is_asked_for_that_it_lacks() {
    let google = Scripted::start(json!({ "scopes_supported": ["openid", "email", "profile"] }));
    assert_eq!(
        form(&google.provider().begin(REDIRECT_URI).await.unwrap().url)["scope"],
        "openid email profile"
    );
    for (word, is_verified) in
        [(json!("true"), true), (json!(true), true), (json!("false"), false), (json!(null), false)]
    {
        let claims = json!({ "email": "ada@example.test", "email_verified": word, "hd": "example.test", "azp": "kitbag" });
        let identity = google.sign_in(claims).await.unwrap();
        assert_eq!(identity.verified_email.is_some(), is_verified, "{word}");
        assert_eq!(Vec::from_iter(identity.groups), ["example.test"]);
    }
}
