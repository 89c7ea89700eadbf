//! Everything in the database as it was at one moment, for a backup.

use std::{collections::VecDeque, fmt};

use kitbag_core::{Change, Result, Revision};
use kitbag_ports::{
    Commit, RevisionInfo, async_trait,
    transfer::{BATCH_BYTES, Export, Part},
};
use kitbag_vault::{Contents, Selection};
use tokio_postgres::Row;

use crate::{
    PostgresStore,
    catalog::{CONNECTION, LOADOUT, STAMP, TOOL, decode, unknown_kind},
    ciphertext,
    connection::{Connection, bigint, column, parsed, record_key, unsigned},
    records::value_in,
};

/// The lock waits for any import that replaces all contents, and the snapshot is taken only after that.
const BEGIN: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK TABLE kitbag.format IN ACCESS SHARE MODE;";

// The rows of one revision come in this order.
const ENDED: i32 = 0;
const PUT: i32 = 1;
const HISTORY: i32 = 2;

/// The records after a key. It leaves out those that would begin past the byte budget in `$4`.
const RECORDS: &str = "SELECT kitbag.checked(value, checksum), owner, shelf, key FROM (
        SELECT *, sum(octet_length(value)) OVER (ORDER BY owner, shelf, key) - octet_length(value) AS before
        FROM (SELECT * FROM kitbag.records WHERE (owner, shelf, key) > ($1, $2, $3)
            ORDER BY owner, shelf, key LIMIT 1000) AS page
    ) AS sized WHERE before < $4 ORDER BY owner, shelf, key";

/// A database at one moment. Later writes neither wait for it nor show in it.
pub struct PostgresSnapshot {
    transaction: Connection,
    stage: Stage,
    /// Parts that have been read and not yet handed out.
    ready: VecDeque<Part>,
}

enum Stage {
    /// Reading revisions. Holds the changes read so far of the revision whose rows are not all read yet.
    Revisions(Vec<Change>),
    /// Reading records. Holds the owner, shelf and key of the last record that was read.
    Records(String, String, Vec<u8>),
    Done,
}

impl PostgresStore {
    /// Takes a snapshot of every owner's data, and of the vault at the same moment.
    pub async fn snapshot(&self) -> Result<(PostgresSnapshot, Option<Contents>)> {
        let mut transaction = self.database.begin_with(BEGIN).await?;
        let vault = ciphertext::read(&mut transaction, Selection::All).await?;
        let cursor = format!(
            "DECLARE revisions NO SCROLL CURSOR FOR
                SELECT owner, until, {ENDED}, kind, name, '' FROM kitbag.entries
                    WHERE until < {} AND kind IN ('{TOOL}', '{LOADOUT}')
                UNION ALL SELECT owner, since, {PUT}, kind, name, kitbag.checked(value, checksum) FROM kitbag.entries
                    WHERE kind <> '{STAMP}'
                UNION ALL SELECT owner, revision, {HISTORY}, '', '', info FROM kitbag.revisions
                ORDER BY 1, 2, 3",
            i64::MAX
        );
        transaction.script(&cursor).await?;
        let counters =
            transaction.query("SELECT owner, shelf, number FROM kitbag.appended WHERE owner <> ''", &[]);
        let ready = counters.await?.iter().map(appended).collect::<Result<_>>()?;
        Ok((PostgresSnapshot { transaction, stage: Stage::Revisions(Vec::new()), ready }, vault))
    }
}

impl PostgresSnapshot {
    /// Reads a few more rows into `ready`, or moves on to the next stage.
    async fn read_on(&mut self) -> Result<()> {
        match &mut self.stage {
            Stage::Revisions(changes) => {
                // Few at a time, since a tool can take megabytes.
                let rows = self.transaction.query("FETCH 16 FROM revisions", &[]).await?;
                for row in &rows {
                    match column(row, 2)? {
                        HISTORY => self.ready.push_back(revision(row, std::mem::take(changes))?),
                        step => changes.push(change(row, step)?),
                    }
                }
                if rows.is_empty() {
                    self.stage = Stage::Records(String::new(), String::new(), Vec::new());
                }
            }
            Stage::Records(owner, shelf, key) => {
                let rows =
                    self.transaction.query(RECORDS, &[&*owner, &*shelf, &*key, &bigint(BATCH_BYTES)]).await?;
                for rows in rows.chunk_by(|one, next| shelf_of(one) == shelf_of(next)) {
                    self.ready.push_back(records(rows)?);
                }
                self.stage = match rows.last() {
                    Some(last) => Stage::Records(column(last, 1)?, column(last, 2)?, column(last, 3)?),
                    None => Stage::Done,
                };
            }
            Stage::Done => {}
        }
        Ok(())
    }
}

#[async_trait]
impl Export for PostgresSnapshot {
    async fn next(&mut self) -> Result<Option<Part>> {
        while self.ready.is_empty() && !matches!(self.stage, Stage::Done) {
            self.read_on().await?;
        }
        Ok(self.ready.pop_front())
    }
}

impl fmt::Debug for PostgresSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresSnapshot").field(&self.transaction.url).finish()
    }
}

/// The change in one row. A replaced entry gives a removal and then a put, and the put wins.
fn change(row: &Row, step: i32) -> Result<Change> {
    Ok(match (step, column::<&str>(row, 3)?) {
        (ENDED, TOOL) => Change::RemoveTool(parsed(row, 4)?),
        (ENDED, LOADOUT) => Change::RemoveLoadout(parsed(row, 4)?),
        (_, TOOL) => Change::PutTool(decode(row, 5)?),
        (_, LOADOUT) => Change::PutLoadout(parsed(row, 4)?, decode(row, 5)?),
        (_, CONNECTION) => Change::PutConnection(parsed(row, 4)?, decode(row, 5)?),
        (_, kind) => return Err(unknown_kind(kind)),
    })
}

fn revision(row: &Row, changes: Vec<Change>) -> Result<Part> {
    let RevisionInfo { revision, time, summary, .. } = decode(row, 5)?;
    let mut commit = Commit::new(Revision(revision.0.saturating_sub(1)), summary, changes);
    commit.time = time;
    Ok(Part::Revision { owner: parsed(row, 0)?, commit })
}

fn shelf_of(row: &Row) -> Result<(&str, &str)> {
    Ok((column(row, 1)?, column(row, 2)?))
}

/// Makes one part of `rows`, which must all be of one shelf and must not be empty.
fn records(rows: &[Row]) -> Result<Part> {
    let record = |row| Ok((record_key(row, 3)?, value_in(row)?));
    let records = rows.iter().map(record).collect::<Result<_>>()?;
    Ok(Part::Records { owner: parsed(&rows[0], 1)?, shelf: column(&rows[0], 2)?, records })
}

fn appended(row: &Row) -> Result<Part> {
    let number = unsigned(row, 2)?;
    Ok(Part::Appended { owner: parsed(row, 0)?, shelf: column(row, 1)?, number })
}
