//! Seals what a tool's calls leave in the store: results, keyed answers and the input of approvals.
//!
//! Each tool has a key of its own among the secrets. So rotating or moving the vault changes no record, and once
//! the tool is removed, not even a stale page of the store can be read.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, aead::Aead};
use kitbag_core::{CredentialRef, Error, ErrorCode, JsonText, Result, Revision};
use kitbag_ports::{ExposeSecret, SecretString};
use tokio::time::Instant;

use super::{Secrets, random_bytes};

/// A sealed record is a JSON string with this prefix. No unsealed record is a string.
const MARK: &str = "\"sealed:";
/// Takes the place of a tool's id for the key of [`Secrets::seal_for_outside`]. No tool's id has a dot.
const FOR_OUTSIDE: &str = "people.browsers";
const KEY_BYTES: usize = 32;
const NONCE_BYTES: usize = 24;
/// How long a vault that failed is left alone. A keychain that hangs would otherwise hold up each call.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// How long a key is reused for sealing before it is read again. Only a reset of the vault deletes a key without making
/// a revision.
const REUSED_FOR: Duration = Duration::from_secs(1);

/// A tool's key as it was lately read, so that calls in flight do not each read the vault.
pub(super) struct RecentKey {
    /// `None` if no vault has been set up.
    cipher: Option<XChaCha20Poly1305>,
    /// The newest revision before the key was read. In a later revision, the id may belong to another tool.
    revision: Revision,
    read_at: Instant,
}

/// The tool's id within an action's id. A tool's own id is returned as it is.
pub(crate) fn tool_of(id: &str) -> &str {
    id.split('.').next().unwrap_or_default()
}

impl Secrets {
    /// Encrypts `text` for the store. It stays unencrypted only if this process has no key to the vault, since run-once
    /// keys and approvals have to work without one.
    pub(crate) async fn seal(&self, tool: &str, text: &JsonText) -> Result<JsonText> {
        let has_failed = self.sealing_failed_at.lock().is_some_and(|time| time.elapsed() < RETRY_AFTER);
        if has_failed || self.store.is_none() {
            return Ok(text.clone());
        }
        let cipher = match self.recent_cipher(tool).await {
            Err(error) if error.code() == ErrorCode::Vault => {
                *self.sealing_failed_at.lock() = Some(Instant::now());
                None
            }
            cipher => cipher?,
        };
        let Some(cipher) = cipher else { return Ok(text.clone()) };
        JsonText::parse(format!("{MARK}{}\"", BASE64_STANDARD.encode(encrypt(&cipher, text)?)))
    }

    /// What was given to [`Self::seal`], or `None` if its key has been deleted with the tool.
    pub(crate) async fn unseal(&self, tool: &str, stored: &JsonText) -> Result<Option<JsonText>> {
        let Some(encoded) = stored.as_str().strip_prefix(MARK) else { return Ok(Some(stored.clone())) };
        let Some(cipher) = self.cipher(tool).await? else { return Ok(None) };
        Ok(BASE64_STANDARD
            .decode(encoded.trim_end_matches('"'))
            .ok()
            .and_then(|bytes| decrypt(&cipher, &bytes)))
    }

    /// `text` in a form that is safe in a URL, and that nobody outside can read or alter. It never stays in the clear.
    pub(crate) async fn seal_for_outside(&self, text: &JsonText) -> Result<String> {
        let cipher = self.cipher_or_new(FOR_OUTSIDE, true).await?;
        let cipher = cipher.ok_or_else(|| Error::new(ErrorCode::Vault, "the vault has no key"))?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode(encrypt(&cipher, text)?))
    }

    /// What was given to [`Self::seal_for_outside`], or `None` if `sealed` is anything else.
    pub(crate) async fn unseal_from_outside(&self, sealed: &str) -> Result<Option<JsonText>> {
        let Ok(bytes) = BASE64_URL_SAFE_NO_PAD.decode(sealed) else { return Ok(None) };
        Ok(self.cipher(FOR_OUTSIDE).await?.and_then(|cipher| decrypt(&cipher, &bytes)))
    }

    async fn recent_cipher(&self, tool: &str) -> Result<Option<XChaCha20Poly1305>> {
        let (revision, read_at) = (self.state.known().revision, Instant::now());
        let is_fresh = |key: &RecentKey| key.revision == revision && key.read_at.elapsed() < REUSED_FOR;
        if let Some(key) = self.recent_keys.lock().get(tool).filter(|key| is_fresh(key)) {
            return Ok(key.cipher.clone());
        }
        let cipher = self.cipher_or_new(tool, false).await?;
        let mut keys = self.recent_keys.lock();
        keys.retain(|_, key| is_fresh(key));
        keys.insert(tool.to_owned(), RecentKey { cipher: cipher.clone(), revision, read_at });
        Ok(cipher)
    }

    async fn cipher(&self, tool: &str) -> Result<Option<XChaCha20Poly1305>> {
        let Some(stored) = self.read(&CredentialRef::record_key(tool)?).await? else {
            return Ok(None);
        };
        let key = BASE64_STANDARD.decode(stored.expose_secret()).unwrap_or_default();
        let cipher = XChaCha20Poly1305::new_from_slice(&key);
        cipher.map(Some).map_err(|_| {
            Error::new(ErrorCode::Vault, format!("the key for the records of `{tool}` is damaged"))
        })
    }

    /// The tool's cipher, with a new key if it has none. It is `None` if no vault has been set up, unless `sets_up`
    /// allows setting one up.
    async fn cipher_or_new(&self, tool: &str, sets_up: bool) -> Result<Option<XChaCha20Poly1305>> {
        loop {
            let known = self.cipher(tool).await?;
            if known.is_some() || !(sets_up || self.store()?.is_set_up().await) {
                return Ok(known);
            }
            let key = SecretString::from(BASE64_STANDARD.encode(random_bytes::<KEY_BYTES>()?));
            match self
                .store()?
                .compare_and_swap(&self.owner, &CredentialRef::record_key(tool)?, None, &key)
                .await
            {
                Err(error) if error.code() != ErrorCode::Conflict => return Err(error),
                _ => {}
            }
        }
    }
}

fn encrypt(cipher: &XChaCha20Poly1305, text: &JsonText) -> Result<Vec<u8>> {
    let nonce = random_bytes::<NONCE_BYTES>()?;
    let ciphertext = cipher.encrypt((&nonce).into(), text.as_str().as_bytes());
    let ciphertext = ciphertext.map_err(|_| Error::new(ErrorCode::Vault, "a record cannot be encrypted"))?;
    Ok([&nonce[..], &ciphertext].concat())
}

fn decrypt(cipher: &XChaCha20Poly1305, bytes: &[u8]) -> Option<JsonText> {
    let (nonce, ciphertext) = bytes.split_first_chunk::<NONCE_BYTES>()?;
    JsonText::parse(String::from_utf8(cipher.decrypt(nonce.into(), ciphertext).ok()?).ok()?).ok()
}
