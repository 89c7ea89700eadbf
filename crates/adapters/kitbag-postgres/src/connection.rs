//! The pool, and statements on its connections: their deadlines, their transactions and their errors.

use std::{
    collections::BTreeSet,
    error::Error as _,
    fmt::Display,
    str::FromStr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use deadpool_postgres::{Manager, Object, Pool, PoolError, QueueMode};
use kitbag_core::{Error, ErrorCode, Remedy, Result};
use tokio::{sync::OnceCell, time::timeout};
use tokio_postgres::{
    Row, SimpleQueryMessage,
    error::SqlState,
    types::{FromSql, ToSql},
};

use crate::{PostgresUrl, schema, tls};

/// How much longer than the server's timeout the client waits, so that the server's own error arrives first.
const MARGIN: Duration = Duration::from_secs(2);
const USE_SESSIONS: &str = "connect to PostgreSQL directly, or through a pooler in session mode, such as PgBouncer with `pool_mode = session`";
const CHECK_SERVER: &str = "check that the server is running and can be reached, and try again";

/// The store's generation: how many times an import has replaced all contents. It is kept as a counter of the empty
/// owner, which no real owner can be.
pub(crate) const GENERATION: &str = "(SELECT coalesce(max(number), 0) FROM kitbag.appended WHERE owner = '')";

pub(crate) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub(crate) struct Database {
    pub(crate) url: Arc<PostgresUrl>,
    pool: Pool,
    /// The store's generation when this process first used it.
    generation: Arc<OnceLock<i64>>,
    /// Set once each connection is known to keep its own session on the server.
    has_sessions: Arc<OnceCell<()>>,
}

/// What a transaction locks, so that no other transaction can change it.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    Schema,
    Vault,
    Catalog { owner: &'a str },
    Shelf { owner: &'a str, shelf: &'a str },
}

impl Scope<'_> {
    /// The key of the scope's advisory lock: an FNV-1a hash. A collision only makes two scopes wait for each other.
    fn number(self) -> i32 {
        let parts = match self {
            Self::Schema => ["schema", "", ""],
            Self::Vault => ["vault", "", ""],
            Self::Catalog { owner } => ["catalog", owner, ""],
            Self::Shelf { owner, shelf } => ["shelf", owner, shelf],
        };
        let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        parts.join("\0").bytes().fold(0x811c_9dc5, step).cast_signed()
    }
}

/// The first key of each of Kitbag's advisory locks.
pub(crate) const LOCK_SPACE: i32 = i32::from_be_bytes(*b"kitb");

/// The second keys of the locks of `scopes`, sorted. Every transaction locks in this order, so none can deadlock.
pub(crate) fn lock_numbers(scopes: &[Scope<'_>]) -> Vec<i32> {
    scopes.iter().map(|scope| scope.number()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Statements that begin a transaction and lock `scopes`.
pub(crate) fn beginning(scopes: &[Scope<'_>]) -> String {
    let lock = |number| format!("SELECT pg_advisory_xact_lock({LOCK_SPACE}, {number});");
    format!("BEGIN; {}", lock_numbers(scopes).into_iter().map(lock).collect::<String>())
}

impl Database {
    pub(crate) fn new(url: PostgresUrl) -> Result<Self> {
        let manager = Manager::new(url.config.clone(), tls::connector(&url.trust)?);
        // The extra connection is for presences and locks.
        let pool = Pool::builder(manager).max_size(url.pool_size + 1);
        // The most recently used server process has the warmest plans and caches.
        let pool = pool.queue_mode(QueueMode::Lifo).build();
        let pool = pool.map_err(|cause| Error::new(ErrorCode::Store, cause.to_string()))?;
        Ok(Self { url: Arc::new(url), pool, generation: Arc::default(), has_sessions: Arc::default() })
    }

    pub(crate) async fn connect(&self) -> Result<Connection> {
        self.has_sessions.get_or_try_init(|| Box::pin(self.refuse_pooling_by_transaction())).await?;
        self.take_from_pool().await
    }

    /// Fails if a pooler in transaction mode is in front of the server. Such a pooler gives one connection several
    /// server processes in turn, or two connections the same process. Locks and prepared statements belong to a server
    /// process, so they would be lost or shared.
    async fn refuse_pooling_by_transaction(&self) -> Result<()> {
        const PROCESS: &str = "SELECT pg_backend_pid()";
        let (mut one, mut other) = match tokio::join!(self.take_from_pool(), self.take_from_pool()) {
            (Ok(one), Ok(other)) => (one, other),
            (Err(error), Err(_)) => return Err(error),
            // The server allows no second connection. That error is reported when a second one is really needed.
            _ => return Ok(()),
        };
        let (first, second) = (one.script(PROCESS).await?, one.script(PROCESS).await?);
        if first == second && other.script(PROCESS).await? != second {
            return Ok(());
        }
        let message = format!("cannot use the store at {}: a pooler there is in transaction mode", self.url);
        Err(Error::new(ErrorCode::Store, message).with_hint(USE_SESSIONS))
    }

    async fn take_from_pool(&self) -> Result<Connection> {
        let deadline = self.url.connect_deadline;
        let client = match timeout(deadline, self.pool.get()).await {
            Ok(Ok(client)) => client,
            Ok(Err(PoolError::Backend(cause))) => return Err(explain(&self.url, &cause)),
            Ok(Err(cause)) => return Err(unavailable(&self.url, cause)),
            Err(_) => return Err(unavailable(&self.url, format_args!("no connection in {deadline:?}"))),
        };
        let is_reused = Object::metrics(&client).recycled.is_some();
        let mut connection = Connection {
            client: Some(client),
            url: self.url.clone(),
            is_reused,
            is_answered: true,
            is_lost: false,
            is_poolable: is_reused,
        };
        if !is_reused {
            schema::prepare(&mut connection).await?;
            connection.is_poolable = true;
        }
        Ok(connection)
    }

    /// Runs one statement that is safe to retry. On a connection that has prepared it before, this takes one round trip.
    pub(crate) async fn read(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        loop {
            let mut connection = self.connect().await?;
            match connection.query(sql, parameters).await {
                Err(_) if connection.was_stale() => {}
                outcome => return outcome,
            }
        }
    }

    /// Begins a transaction that locks `scopes`. Dropping the connection rolls the transaction back.
    pub(crate) async fn begin(&self, scopes: &[Scope<'_>]) -> Result<Connection> {
        self.begin_with(&beginning(scopes)).await
    }

    /// Begins a transaction on an owner's catalog. If this process is frozen within it, the server soon ends it, so that
    /// other replicas can still revoke.
    pub(crate) async fn begin_on_catalog(&self, owner: &str) -> Result<Connection> {
        let beginning = beginning(&[Scope::Catalog { owner }]);
        self.begin_with(&format!("{beginning} SET LOCAL idle_in_transaction_session_timeout = '8s';")).await
    }

    /// Takes a live connection, and checks that the store's format and generation have not changed. Returns the
    /// connection and the generation.
    pub(crate) async fn checked_connection(&self) -> Result<(Connection, i64)> {
        let sql = format!("SELECT version, {GENERATION} FROM kitbag.format");
        loop {
            let mut connection = self.connect().await?;
            let rows = match connection.query(&sql, &[]).await {
                Err(_) if connection.was_stale() => continue,
                rows => rows?,
            };
            let row = rows.first().ok_or_else(|| damaged("its format is missing"))?;
            schema::check(&self.url, column::<i32>(row, 0)?.try_into().ok())?;
            let generation = column(row, 1)?;
            self.check_generation(generation)?;
            return Ok((connection, generation));
        }
    }

    /// Begins a transaction with the statements in `beginning`.
    pub(crate) async fn begin_with(&self, beginning: &str) -> Result<Connection> {
        // Since the connection was made, a newer Kitbag may have upgraded the schema, or an import replaced the contents.
        let sql = format!("{beginning} SELECT version || ' ' || {GENERATION} FROM kitbag.format");
        loop {
            let mut connection = self.connect().await?;
            connection.withhold();
            let found = match connection.script(&sql).await {
                Err(_) if connection.was_stale() => continue,
                found => found?.unwrap_or_default(),
            };
            let (version, generation) = found.split_once(' ').unwrap_or_default();
            schema::check(&self.url, version.parse().ok())?;
            self.check_generation(generation.parse().map_err(damaged)?)?;
            return Ok(connection);
        }
    }

    /// Fails if the contents have been replaced since they were first used.
    pub(crate) fn check_generation(&self, found: i64) -> Result<()> {
        if *self.generation.get_or_init(|| found) == found {
            return Ok(());
        }
        let message =
            format!("the store at {} was restored from a backup after this process opened it", self.url);
        Err(Error::new(ErrorCode::Store, message)
            .with_hint("restart this process, or the agent that runs it"))
    }
}

/// A connection taken from the pool. If it is dropped during a statement or a transaction, it is closed and not returned.
pub(crate) struct Connection {
    /// This is `None` only during `drop`.
    client: Option<Object>,
    pub(crate) url: Arc<PostgresUrl>,
    /// The connection came from the pool, and was not newly made.
    is_reused: bool,
    /// The last statement got its answer, and was not cut off by a timeout or a dropped future.
    is_answered: bool,
    /// The last statement failed because the connection or the server is down.
    is_lost: bool,
    /// The connection is set up and holds no transaction or lock, so it may go back to the pool.
    is_poolable: bool,
}

impl Connection {
    /// Keeps the connection from going back to the pool, until a transaction ends on it.
    pub(crate) fn withhold(&mut self) {
        self.is_poolable = false;
    }

    pub(crate) fn is_open(&self) -> bool {
        self.is_answered && !self.is_lost && self.client.as_ref().is_some_and(|client| !client.is_closed())
    }

    /// Whether the connection had died while it was in the pool, so that a retry on another may succeed.
    fn was_stale(&self) -> bool {
        self.is_reused && self.is_lost
    }

    pub(crate) async fn query(&mut self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        let deadline = self.url.statement_deadline + MARGIN;
        let client = self.start()?;
        let work = async { client.query(&client.prepare_cached(sql).await?, parameters).await };
        let outcome = timeout(deadline, work).await;
        self.settle(outcome.ok())
    }

    /// Runs several statements in one round trip, and gives the first column of the last row.
    pub(crate) async fn script(&mut self, sql: &str) -> Result<Option<String>> {
        let deadline = self.url.statement_deadline + MARGIN;
        let outcome = timeout(deadline, self.start()?.simple_query(sql)).await;
        let last = self.settle(outcome.ok())?.into_iter().rev().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        Ok(last.and_then(|row| Some(row.try_get(0).ok()??.to_owned())))
    }

    /// Commits the transaction if `outcome` is good, and otherwise rolls it back.
    pub(crate) async fn end<T>(mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_ok() {
            self.script("COMMIT").await?;
            self.is_poolable = true;
        } else if self.is_open() {
            self.is_poolable = self.script("ROLLBACK").await.is_ok();
        }
        outcome
    }

    fn start(&mut self) -> Result<&Object> {
        let was_answered = std::mem::replace(&mut self.is_answered, false);
        let client = self.client.as_ref().filter(|_| was_answered);
        client.ok_or_else(|| unavailable(&self.url, "an earlier statement was cut off"))
    }

    fn settle<T>(&mut self, outcome: Option<Result<T, tokio_postgres::Error>>) -> Result<T> {
        let deadline = self.url.statement_deadline;
        let outcome =
            outcome.ok_or_else(|| unavailable(&self.url, format_args!("no answer in {deadline:?}")))?;
        self.is_answered = true;
        outcome.map_err(|cause| {
            self.is_lost = is_outage(&cause);
            explain(&self.url, &cause)
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !(self.is_poolable && self.is_open()) {
            drop(self.client.take().map(Object::take));
        }
    }
}

pub(crate) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T> {
    row.try_get(index).map_err(damaged)
}

/// A text column, parsed as an id or a name.
pub(crate) fn parsed<T: FromStr<Err: Display>>(row: &Row, index: usize) -> Result<T> {
    column::<&str>(row, index)?.parse().map_err(damaged)
}

/// A `bigint` column that holds a `u64`.
pub(crate) fn unsigned(row: &Row, index: usize) -> Result<u64> {
    column(row, index).map(i64::cast_unsigned)
}

/// A record's key, which is stored as bytes so that keys sort bytewise.
pub(crate) fn record_key(row: &Row, index: usize) -> Result<String> {
    String::from_utf8(column(row, index)?).map_err(damaged)
}

/// Converts a number to a `bigint`. It saturates, since the maximum is still greater than any stored number.
pub(crate) fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn damaged(cause: impl Display) -> Error {
    Error::new(ErrorCode::Store, format!("something stored in PostgreSQL cannot be read: {cause}"))
        .with_hint("upgrade Kitbag if a newer one wrote it, or restore the schema `kitbag` from a backup")
}

pub(crate) fn unavailable(url: &PostgresUrl, cause: impl Display) -> Error {
    Error::new(ErrorCode::Store, format!("the store at {url} is unavailable: {cause}"))
        .with_hint(CHECK_SERVER)
}

/// Describes `error` with its cause. The driver's own text names only the step that failed.
pub(crate) fn causes(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn is_outage(error: &tokio_postgres::Error) -> bool {
    match error.code() {
        // The server is stopping or starting, or the connection failed.
        Some(state) => state.code().starts_with("57P") || state.code().starts_with("08"),
        None => error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>()),
    }
}

fn explain(url: &PostgresUrl, error: &tokio_postgres::Error) -> Error {
    let mut cause = causes(error);
    let hint = match error.code().cloned() {
        // rustls keeps this cause only as the text of webpki's error.
        None if cause.contains("UnsupportedCertVersion") => {
            cause = "its certificate is of X.509 version 1, and TLS here needs version 3".to_owned();
            "issue the server's certificate again with an extension, such as a subjectAltName, which makes it version 3"
        }
        // A busy pooler in transaction mode can pass the check at the start by chance.
        Some(SqlState::DUPLICATE_PSTATEMENT | SqlState::INVALID_SQL_STATEMENT_NAME) => USE_SESSIONS,
        None if cause.contains("TLS") => "check the URL's host, sslmode and sslrootcert against the server",
        None if cause.contains("password") => "put the password in the URL, or in PGPASSWORD",
        Some(SqlState::DATA_CORRUPTED) if cause.contains("checksum") => {
            return Error::new(ErrorCode::Store, format!("the store at {url} is damaged: {cause}"))
                .with_remedy(Remedy::RecoverStore);
        }
        Some(SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED) => return damaged(cause),
        _ if is_outage(error) => return unavailable(url, cause),
        Some(SqlState::INVALID_PASSWORD | SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => {
            "check the user and the password, and the server's pg_hba.conf"
        }
        Some(SqlState::INVALID_CATALOG_NAME) => "create the database, with this user as its owner",
        Some(SqlState::INSUFFICIENT_PRIVILEGE) => {
            "make this user the owner of the database, or of its schema `kitbag`"
        }
        Some(SqlState::TOO_MANY_CONNECTIONS) => {
            "lower the URL's pool_size, or raise the server's max_connections"
        }
        Some(SqlState::QUERY_CANCELED) => "try again, or raise the URL's statement_timeout",
        Some(SqlState::READ_ONLY_SQL_TRANSACTION) => "name the primary server, not a standby",
        _ => "see the server's log, and try again",
    };
    Error::new(ErrorCode::Store, format!("cannot use the store at {url}: {cause}")).with_hint(hint)
}
