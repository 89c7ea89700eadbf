//! A named model's key.

use kitbag_core::{CredentialRef, Error, ErrorCode, Remedy, Result};
use kitbag_ports::{ExposeSecret, SecretString};

use super::{ModelKey, ModelName, ModelSettings, NamedModels};

impl NamedModels {
    pub(super) async fn key(
        &self,
        name: &ModelName,
        settings: &ModelSettings,
    ) -> Result<Option<SecretString>> {
        let missing = |cause: String| {
            Error::new(ErrorCode::Disconnected, format!("the model `{name}` has no key: {cause}"))
        };
        let key = match &settings.key {
            ModelKey::None => return Ok(None),
            ModelKey::Env(variable) => {
                // CI systems set the variable to an empty value when the secret is missing.
                let value = std::env::var(variable).ok().filter(|value| !value.trim().is_empty());
                value.map(SecretString::from).ok_or_else(|| {
                    missing(format!("{variable} is not set")).with_hint(format!("set {variable}"))
                })
            }
            ModelKey::Vault => {
                let (stored, origin) =
                    (self.vault.get(&self.owner, &reference(name)?).await?, origin(settings)?);
                let sealed = stored.as_ref().and_then(|stored| stored.secret.expose_secret().split_once(' '));
                sealed.filter(|(bound, _)| *bound == origin).map(|(_, key)| key.into()).ok_or_else(|| {
                    missing(format!("the vault holds none for {origin}"))
                        .with_remedy(Remedy::GiveModelKey(name.to_string()))
                })
            }
        };
        key.map(Some)
    }

    /// Stores the key together with its origin, so that editing the model's URL in the store cannot send the key
    /// elsewhere.
    pub(super) async fn store_key(
        &self,
        name: &ModelName,
        settings: &ModelSettings,
        key: &SecretString,
    ) -> Result<()> {
        let key = key.expose_secret().trim();
        if key.is_empty() || !key.chars().all(|c| c.is_ascii_graphic()) {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                "the key is empty, or has a space or a character outside ASCII",
            )
            .with_hint("give the key alone, without `Bearer`"));
        }
        let sealed = SecretString::from(format!("{} {key}", origin(settings)?));
        self.vault.set(&self.owner, &reference(name)?, &sealed).await.map(drop)
    }

    pub(super) async fn delete_key(&self, name: &ModelName) -> Result<()> {
        self.vault.delete(&self.owner, &reference(name)?).await
    }
}

/// The key's name in the vault. It cannot clash with a tool's secrets, since no tool id has a colon.
fn reference(name: &ModelName) -> Result<CredentialRef> {
    format!("model:{name}").parse()
}

fn origin(settings: &ModelSettings) -> Result<String> {
    Ok(settings.base()?.origin().ascii_serialization())
}
