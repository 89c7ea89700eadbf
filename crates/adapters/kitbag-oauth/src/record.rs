//! What is remembered between the steps of a login, as versioned JSON.
//!
//! These records are stored. A field may be added with a default; any other change needs a new version, and
//! a reader for the old one.

use kitbag_core::{ClientAuth, Error, ErrorCode, GrantType, Result};
use kitbag_ports::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

/// Version 2 adds `public_only`. Only a login with that flag is written as version 2, so that a reader of version 1
/// refuses it and does not ignore the flag.
const VERSION: u32 = 2;
/// In version 1, this prefix before the JSON marks a login that is limited to public addresses.
const PUBLIC_ONLY_PREFIX: &str = "public-only:";

/// Text that is written to a record, and never to a log.
#[derive(Clone, Debug)]
pub(crate) struct Secret(SecretString);

impl Secret {
    pub(crate) fn new(text: impl Into<SecretString>) -> Self {
        Self(text.into())
    }

    pub(crate) fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.expose())
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

/// The OAuth client that Kitbag uses with one issuer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Client {
    pub(crate) id: String,
    pub(crate) auth: ClientAuth,
    pub(crate) secret: Option<Secret>,
    /// Present if Kitbag registered the client itself.
    pub(crate) registered: Option<Registered>,
}

/// What a dynamically registered client is good for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Registered {
    pub(crate) redirect_uri: String,
    /// The scopes that it may ask for, if they are limited.
    pub(crate) scopes: Option<Vec<String>>,
    /// When the client's secret expires, in Unix seconds.
    pub(crate) expires_at: Option<i64>,
}

/// What every token request of one login has in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Terms {
    /// `None` if only the endpoints were given.
    pub(crate) issuer: Option<String>,
    pub(crate) token_url: String,
    pub(crate) grant: GrantType,
    pub(crate) client: Client,
    pub(crate) resource: Option<String>,
    /// The scopes that were asked for.
    pub(crate) scopes: Vec<String>,
    /// The login's requests may reach no loopback or private address.
    #[serde(default)]
    pub(crate) public_only: bool,
}

/// A login that waits for the browser.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) terms: Terms,
    pub(crate) redirect_uri: String,
    pub(crate) state: Secret,
    pub(crate) verifier: Secret,
    /// The issuer has promised to name itself in the redirect.
    pub(crate) expects_iss: bool,
}

/// A finished login.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Renewal {
    pub(crate) terms: Terms,
    pub(crate) refresh_token: Option<Secret>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    login: T,
}

/// A record of a login, finished or not.
pub(crate) trait Login: Serialize + DeserializeOwned {
    fn terms(&mut self) -> &mut Terms;
}

impl Login for Pending {
    fn terms(&mut self) -> &mut Terms {
        &mut self.terms
    }
}

impl Login for Renewal {
    fn terms(&mut self) -> &mut Terms {
        &mut self.terms
    }
}

pub(crate) fn encode(mut login: impl Login) -> Result<SecretString> {
    let version = if login.terms().public_only { VERSION } else { 1 };
    to_json(&Versioned { version, login })
}

pub(crate) fn decode<T: Login>(text: &SecretString) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let after_prefix = text.expose_secret().strip_prefix(PUBLIC_ONLY_PREFIX);
    let json = after_prefix.unwrap_or(text.expose_secret());
    let Header { version } = from_json(json)?;
    if version > VERSION {
        let message = format!("the login has format {version}, and this Kitbag reads up to {VERSION}");
        return Err(Error::new(ErrorCode::NewerFormat, message).with_hint("upgrade Kitbag, or log in again"));
    }
    let Versioned::<T> { mut login, .. } = from_json(json)?;
    login.terms().public_only |= after_prefix.is_some();
    Ok(login)
}

pub(crate) fn to_json(record: &impl Serialize) -> Result<SecretString> {
    serde_json::to_string(record).map(Into::into).map_err(|_| damaged())
}

/// Serde's error is dropped, since it can quote the text, which holds secrets.
pub(crate) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| damaged())
}

fn damaged() -> Error {
    Error::new(ErrorCode::Unauthorized, "the record of the login cannot be read").with_hint("log in again")
}
