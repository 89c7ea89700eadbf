//! Kitbag's secrets, encrypted at rest.
//!
//! A [`Vault`] is a `CredentialStore`. It seals each secret with XChaCha20-Poly1305 under a key from a
//! [`KeySource`], and keeps the result in a [`CiphertextStore`]. Owners, references and lengths are not
//! hidden, so listing and deleting need no key.
//!
//! ```
//! use kitbag_core::OwnerId;
//! use kitbag_ports::{CredentialStore, ExposeSecret};
//! use kitbag_vault::{FileStore, KeyFile, Vault};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> kitbag_core::Result<()> {
//! # let scratch = tempfile::tempdir().unwrap();
//! # let folder = scratch.path();
//! let keys = KeyFile::create(folder.join("key")).await?;
//! let vault = Vault::new(keys, FileStore::new(folder.join("vault")));
//! let (owner, reference) = (OwnerId::local(), "github/token".parse()?);
//! vault.set(&owner, &reference, &"hunter2".into()).await?;
//! vault.rotate().await?;
//! let stored = vault.get(&owner, &reference).await?.expect("it was stored");
//! assert_eq!(stored.secret.expose_secret(), "hunter2");
//! # Ok(())
//! # }
//! ```

mod cipher;
mod disk;
mod file_store;
mod format;
mod key;
mod key_cache;
mod key_file;
mod source;
mod store;
mod upkeep;
mod vault;

pub use file_store::FileStore;
pub use key::{KeyId, VaultKey};
pub use key_file::KeyFile;
pub use source::{ExplicitKey, KeySource};
pub use store::{Address, Change, CiphertextStore, Contents, Edit, LockScope, Sealed, Selection};
pub use upkeep::{Health, Secrets};
pub use vault::{MAX_SECRET_BYTES, Vault};
