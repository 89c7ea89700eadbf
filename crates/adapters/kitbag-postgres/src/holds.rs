//! Presences and locks, both called holds: rows that are valid for as long as their process's connection lives.
//!
//! One task, the keeper, has one connection for all the holds of a store. On it the keeper takes an advisory lock,
//! which the server frees as soon as the process dies. Each row names that lock. When the connection is lost, the
//! keeper reconnects and writes its rows again. A restart of the server frees every lock at once, so rows from before
//! the restart stay valid for a short grace period, in which their keepers can reconnect.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use kitbag_core::Result;
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

use crate::connection::{Connection, Database, column, unavailable};

/// How long a row from before a restart of the server stays valid, once its holder is found missing.
const GRACE: Duration = Duration::from_secs(10);
/// How often a keeper that has rows checks its connection, or tries to reconnect.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The shortest and the longest pause between tries for a name that is taken.
const POLLS: Range<Duration> = Duration::from_millis(5)..Duration::from_millis(200);

/// The holds that this process has dropped, and whose rows are not yet deleted. `Drop` cannot wait for the server, but
/// the process must see the hold as released at once, through any handle on the store.
static DROPPED: Mutex<BTreeSet<i64>> = Mutex::new(BTreeSet::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The hasher's keys are random, so ids need no counter that processes share.
fn random() -> i64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now())).cast_signed()
}

/// A statement that deletes the rows matching `filter` whose holders are gone, and says whether any matching row is
/// left. `$1` is the calling connection's own advisory lock, which would look free to that connection.
fn reap_statement(filter: &str) -> String {
    format!(
        "WITH lost AS MATERIALIZED (
            SELECT id, keeper, missed,
                epoch = pg_postmaster_start_time() OR (missed < now() - interval '{} s') IS TRUE AS is_over
            FROM kitbag.holds
            WHERE {filter} AND keeper IS DISTINCT FROM $1 AND pg_try_advisory_xact_lock_shared(keeper)
        ), ended AS (
            DELETE FROM kitbag.holds h USING lost WHERE h.id = lost.id AND h.keeper = lost.keeper AND is_over
        ), noted AS (
            UPDATE kitbag.holds h SET missed = now() FROM lost
            WHERE h.id = lost.id AND h.keeper = lost.keeper AND NOT is_over AND lost.missed IS NULL
        )
        SELECT EXISTS (SELECT FROM kitbag.holds WHERE {filter} AND id NOT IN (SELECT id FROM lost WHERE is_over))",
        GRACE.as_secs()
    )
}

enum Order {
    /// Takes a hold. The answer is whether its name was free.
    Take {
        id: i64,
        name: Option<String>,
        answer: oneshot::Sender<Result<bool>>,
    },
    Release(i64),
}

/// A hold of this process. Dropping it releases it.
pub(crate) struct Hold {
    pub(crate) id: i64,
    orders: mpsc::UnboundedSender<Order>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut dropped = lock(&DROPPED);
        if self.orders.send(Order::Release(self.id)).is_ok() {
            dropped.insert(self.id);
        }
    }
}

pub(crate) struct Holds {
    database: Database,
    orders: Mutex<Option<mpsc::UnboundedSender<Order>>>,
}

impl Holds {
    pub(crate) fn new(database: Database) -> Self {
        Self { database, orders: Mutex::default() }
    }

    /// Takes a hold. A named hold is exclusive, so this waits until no other hold has that name.
    pub(crate) async fn take(&self, name: Option<&str>) -> Result<Hold> {
        // The `Hold` is made first, so that a caller who gives up releases whatever the keeper goes on to take.
        let hold = Hold { id: random(), orders: self.orders() };
        let (url, mut pause) = (&self.database.url, POLLS.start);
        loop {
            let (answer, answered) = oneshot::channel();
            _ = hold.orders.send(Order::Take { id: hold.id, name: name.map(str::to_owned), answer });
            let answer = timeout(url.connect_deadline.saturating_add(url.statement_deadline), answered).await;
            let Ok(Ok(is_taken)) = answer else { return Err(unavailable(url, "no answer in time")) };
            if is_taken? {
                return Ok(hold);
            }
            sleep(pause).await;
            pause = (pause * 2).min(POLLS.end);
        }
    }

    pub(crate) async fn is_held(&self, id: i64) -> Result<bool> {
        if lock(&DROPPED).contains(&id) {
            return Ok(false);
        }
        let rows = self.database.read(&reap_statement("id = $2"), &[&None::<i64>, &id]).await?;
        rows.first().map_or(Ok(false), |row| column(row, 0))
    }

    /// The channel to the keeper, which is started when it is first needed.
    fn orders(&self) -> mpsc::UnboundedSender<Order> {
        let mut slot = lock(&self.orders);
        if let Some(orders) = slot.as_ref().filter(|orders| !orders.is_closed()) {
            return orders.clone();
        }
        let (orders, inbox) = mpsc::unbounded_channel();
        let database = self.database.clone();
        tokio::spawn(
            Keeper { database, session: None, held: BTreeMap::new(), released: Vec::new() }.run(inbox),
        );
        slot.insert(orders).clone()
    }
}

struct Session {
    connection: Connection,
    /// The key of the session's advisory lock. Each session has a new key, since the server may not yet know that the
    /// previous session is gone.
    keeper: i64,
}

struct Keeper {
    database: Database,
    session: Option<Session>,
    held: BTreeMap<i64, Option<String>>,
    /// Released holds whose rows are yet to be deleted.
    released: Vec<i64>,
}

impl Keeper {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Order>) {
        loop {
            let has_rows = !self.held.is_empty() || !self.released.is_empty();
            let order =
                if has_rows { timeout(CHECK_INTERVAL, inbox.recv()).await } else { Ok(inbox.recv().await) };
            match order {
                Ok(None) => return,
                Ok(Some(Order::Take { answer, .. })) if answer.is_closed() => {}
                Ok(Some(Order::Take { id, name, answer })) => _ = answer.send(self.take(id, name).await),
                Ok(Some(Order::Release(id))) => {
                    self.held.remove(&id);
                    self.released.push(id);
                    if inbox.is_empty() {
                        _ = self.catch_up().await;
                    }
                }
                Err(_) => _ = self.catch_up().await,
            }
        }
    }

    async fn take(&mut self, id: i64, name: Option<String>) -> Result<bool> {
        let Session { connection, keeper } = self.catch_up().await?;
        if name.is_some() {
            connection.query(&reap_statement("name = $2"), &[&*keeper, &name]).await?;
        }
        let sql = "INSERT INTO kitbag.holds (id, name, keeper) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id";
        let is_taken = !connection.query(sql, &[&id, &name, &*keeper]).await?.is_empty();
        if is_taken {
            self.held.insert(id, name);
        }
        Ok(is_taken)
    }

    /// Makes the table agree with what this process holds, on a new connection if the last one is lost.
    async fn catch_up(&mut self) -> Result<&mut Session> {
        let session = match self.session.take().filter(|session| session.connection.is_open()) {
            Some(session) => session,
            None => Self::open(&self.database, &self.held).await?,
        };
        let session = self.session.insert(session);
        if !self.released.is_empty() {
            session
                .connection
                .query("DELETE FROM kitbag.holds WHERE id = ANY ($1)", &[&self.released])
                .await?;
            forget(&mut self.released);
        }
        Ok(session)
    }

    async fn open(database: &Database, held: &BTreeMap<i64, Option<String>>) -> Result<Session> {
        let (mut connection, keeper) = (database.connect().await?, random());
        connection.withhold();
        connection.query("SELECT pg_advisory_lock($1)", &[&keeper]).await?;
        if !held.is_empty() {
            let (ids, names): (Vec<_>, Vec<_>) = held.iter().map(|(id, name)| (*id, name.as_deref())).unzip();
            let renew =
                "UPDATE kitbag.holds SET keeper = $1, epoch = DEFAULT, missed = NULL WHERE id = ANY ($2)";
            connection.query(renew, &[&keeper, &ids]).await?;
            // Restore the rows that others deleted as dead meanwhile, unless another holder has the name now.
            let restore = "INSERT INTO kitbag.holds (keeper, id, name)
                SELECT $1, * FROM unnest($2::bigint[], $3::text[]) ON CONFLICT DO NOTHING";
            connection.query(restore, &[&keeper, &ids, &names]).await?;
        }
        // This only clears up after processes that have ended, so it may fail.
        _ = connection.query(&reap_statement("true"), &[&keeper]).await;
        Ok(Session { connection, keeper })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        forget(&mut self.released);
    }
}

fn forget(released: &mut Vec<i64>) {
    let mut dropped = lock(&DROPPED);
    for id in released.drain(..) {
        dropped.remove(&id);
    }
}
