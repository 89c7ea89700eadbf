//! Kitbag's state and vault in PostgreSQL, for processes on many machines.
//!
//! Nothing connects until it is needed. The first connection makes or upgrades the schema `kitbag`, and a
//! newer format is refused untouched. While the server is away, work fails with `ErrorCode::Store`;
//! afterwards the same handles work again.
//!
//! ```
//! use kitbag_postgres::PostgresStore;
//! use kitbag_vault::{KeyFile, Vault};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> kitbag_core::Result<()> {
//! let store = PostgresStore::new("postgres://kitbag@db.example/kitbag?sslmode=verify-full".parse()?)?;
//! let vault = Vault::new(KeyFile::new("/run/secrets/kitbag-key"), store.clone());
//! assert!(store.url().to_string().starts_with("postgres://kitbag@db.example"));
//! # Ok(())
//! # }
//! ```

mod batches;
mod catalog;
mod ciphertext;
mod commit;
mod connection;
mod holds;
mod import;
mod records;
mod recovery;
mod schema;
mod snapshot;
mod statements;
mod store;
mod tls;
mod url;
mod wake_ups;

pub use import::PostgresImport;
pub use snapshot::PostgresSnapshot;
pub use store::{PostgresStore, Status};
pub use url::PostgresUrl;
