//! The vault's key, its form as text, and its id.

use std::{fmt, str::FromStr};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_ports::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

const KEY_BYTES: usize = 32;
const KEY_DIGITS: usize = 2 * KEY_BYTES;

/// A key of 256 bits, written as 64 hex digits. It is wiped when dropped, and printing it shows nothing.
#[derive(Clone)]
pub struct VaultKey(Box<Zeroizing<[u8; KEY_BYTES]>>);

/// Identifies a key without revealing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyId(pub [u8; 16]);

impl VaultKey {
    /// A new key from the system's random numbers.
    pub fn generate() -> Result<Self> {
        let mut key = Self(Box::default());
        fill_random(&mut key.0[..])?;
        Ok(key)
    }

    /// The 64 hex digits.
    pub fn to_hex(&self) -> SecretString {
        base16ct::lower::encode_string(self.bytes()).into()
    }

    /// The id that a vault stores to say that it is sealed with this key.
    pub fn id(&self) -> KeyId {
        let digest = Sha256::new_with_prefix("kitbag vault key id").chain_update(self.bytes()).finalize();
        KeyId(std::array::from_fn(|index| digest[index]))
    }

    /// Several keys as one line of text, for a source to keep.
    pub fn join(keys: &[Self]) -> SecretString {
        // The exact size, so that no reallocation leaves a copy behind.
        let mut text = String::with_capacity((keys.len() * (KEY_DIGITS + 1)).saturating_sub(1));
        for key in keys {
            if !text.is_empty() {
                text.push(' ');
            }
            text.push_str(key.to_hex().expose_secret());
        }
        text.into()
    }

    /// Reads one key or more, with white space between them.
    pub fn split(text: &str) -> Result<Vec<Self>> {
        if text.trim().is_empty() {
            return Err(malformed("is empty"));
        }
        text.split_whitespace().map(str::parse).collect()
    }

    pub(crate) fn bytes(&self) -> &[u8; KEY_BYTES] {
        &self.0
    }
}

impl FromStr for VaultKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let length = text.chars().count();
        if length != KEY_DIGITS {
            return Err(malformed(format_args!("has a length of {length}")));
        }
        let mut key = Self(Box::default());
        base16ct::mixed::decode(text, &mut key.0[..]).map_err(|_| malformed("has other characters"))?;
        Ok(key)
    }
}

impl fmt::Debug for VaultKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("VaultKey([REDACTED])")
    }
}

pub(crate) fn malformed(flaw: impl fmt::Display) -> Error {
    Error::new(ErrorCode::Vault, format!("a vault key is {KEY_DIGITS} hex digits, and this one {flaw}"))
        .with_remedy_in(Remedy::GenerateVaultKey, |step| {
            format!("give the whole key; for a new vault, {step}")
        })
}

pub(crate) fn fill_random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes)
        .map_err(|error| Error::new(ErrorCode::Io, format!("the system gave no random number: {error}")))
}
