//! The handle on a database, and its status.

use std::{fmt, sync::Arc};

use kitbag_core::Result;
use tokio_postgres::Row;

use crate::{
    PostgresUrl,
    batches::Batches,
    commit::Commit,
    connection::{Database, column, damaged},
    holds::Holds,
    schema,
    statements::{Append, LookUp, SameRead},
};

/// A `StateStore`, and a vault's `CiphertextStore`, in one database. Clones share their connections.
///
/// Its connections belong to the tokio runtime that first uses them.
#[derive(Clone)]
pub struct PostgresStore {
    pub(crate) database: Database,
    pub(crate) holds: Arc<Holds>,
    pub(crate) commits: Batches<Commit>,
    pub(crate) look_ups: Batches<LookUp>,
    pub(crate) appends: Batches<Append>,
    reads: Batches<SameRead>,
    pub(crate) copies: Option<kitbag_copy::Copies>,
    /// Notifications of new wake-ups. This is set up when a worker first waits for one.
    pub(crate) notifications: Arc<tokio::sync::Mutex<Option<tokio::sync::mpsc::Receiver<()>>>>,
}

/// What [`PostgresStore::status`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// PostgreSQL's version.
    pub server: String,
    /// Whether the connection has TLS.
    pub is_encrypted: bool,
    /// The format of the schema.
    pub format: u32,
}

impl PostgresStore {
    /// The store at `url`. It reads the file that `sslrootcert` names, and does not connect yet.
    pub fn new(url: PostgresUrl) -> Result<Self> {
        let database = Database::new(url)?;
        Ok(Self {
            holds: Arc::new(Holds::new(database.clone())),
            commits: Batches::default(),
            look_ups: Batches::default(),
            appends: Batches::default(),
            reads: Batches::default(),
            copies: None,
            notifications: Arc::default(),
            database,
        })
    }

    /// Runs a read that other callers may be asking for too.
    pub(crate) async fn read_shared(&self, sql: &str, parameters: &[&str]) -> Result<Arc<[Row]>> {
        let read = SameRead {
            sql: sql.to_owned(),
            parameters: parameters.iter().map(|&it| it.to_owned()).collect(),
        };
        Ok(self.reads.join(&self.database, read, ()).await?.1)
    }

    /// The database's URL.
    pub fn url(&self) -> &PostgresUrl {
        &self.database.url
    }

    /// Asks the server for its version, the connection's encryption and the schema's format.
    pub async fn status(&self) -> Result<Status> {
        let sql = "SELECT current_setting('server_version'),
            EXISTS (SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl), version FROM kitbag.format";
        let rows = self.database.read(sql, &[]).await?;
        let row = rows.first().ok_or_else(|| damaged("its format is missing"))?;
        schema::check(self.url(), column::<i32>(row, 2)?.try_into().ok())?;
        Ok(Status { server: column(row, 0)?, is_encrypted: column(row, 1)?, format: schema::VERSION })
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresStore").field(self.url()).finish()
    }
}
