//! Seals and opens one entry.

use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{ExposeSecret, SecretString, SecretVersion};
use zeroize::Zeroizing;

use crate::{Address, Sealed, VaultKey, key::fill_random};

/// Long enough that random nonces never repeat.
const NONCE_BYTES: usize = 24;

pub(crate) fn seal(
    key: &VaultKey,
    address: &Address,
    version: SecretVersion,
    secret: &SecretString,
) -> Result<Sealed> {
    let mut nonce = [0; NONCE_BYTES];
    fill_random(&mut nonce)?;
    let payload = Payload { msg: secret.expose_secret().as_bytes(), aad: &associated(address, version) };
    let ciphertext = XChaCha20Poly1305::new(key.bytes().into())
        .encrypt((&nonce).into(), payload)
        .map_err(|_| Error::new(ErrorCode::Vault, "the secret cannot be encrypted"))?;
    Ok(Sealed { version, bytes: [&nonce[..], &ciphertext].concat() })
}

pub(crate) fn open(key: &VaultKey, address: &Address, sealed: &Sealed) -> Result<SecretString> {
    let damaged = || {
        Error::new(ErrorCode::Vault, format!("the vault's entry `{}` is damaged", address.reference))
            .with_hint("restore the vault from a backup, or disconnect that tool and connect it again")
    };
    let (nonce, msg) = sealed.bytes.split_first_chunk::<NONCE_BYTES>().ok_or_else(damaged)?;
    let payload = Payload { msg, aad: &associated(address, sealed.version) };
    let plain = XChaCha20Poly1305::new(key.bytes().into()).decrypt(nonce.into(), payload);
    let plain = Zeroizing::new(plain.map_err(|_| damaged())?);
    Ok(str::from_utf8(&plain).map_err(|_| damaged())?.into())
}

/// The associated data, which binds an entry to its address and version, so that a copy elsewhere does not decrypt.
fn associated(address: &Address, version: SecretVersion) -> Vec<u8> {
    [b"kitbag vault 1\0", &version.0.to_be_bytes()[..], &address.to_bytes()].concat()
}
