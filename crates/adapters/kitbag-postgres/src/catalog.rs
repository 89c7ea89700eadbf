//! Stores catalogs. Each entry's row has the range of revisions, `since` to `until`, in which it is valid.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use kitbag_core::{Change, Error, OwnerId, Result, Revision, Tool, ToolId};
use kitbag_ports::{
    CatalogStore, Commit, Manifest, Record, RevisionInfo, ToolStamp, async_trait, pruned_revision,
    stale_commit, unknown_revision,
};
use serde::de::DeserializeOwned;
use tokio_postgres::Row;

use crate::{
    PostgresStore,
    connection::{Connection, GENERATION, Parameters, bigint, column, damaged, parsed, unsigned},
    schema,
};

// The kinds of entry, as they are stored.
pub(crate) const TOOL: &str = "tool";
pub(crate) const STAMP: &str = "stamp";
pub(crate) const CONNECTION: &str = "connection";
pub(crate) const LOADOUT: &str = "loadout";

static HEAD: LazyLock<String> = LazyLock::new(|| {
    let head = "(SELECT coalesce(max(revision), 0) FROM kitbag.revisions WHERE owner = $1)";
    format!("SELECT {head}, version, {GENERATION} FROM kitbag.format")
});

pub(crate) fn decode<T: DeserializeOwned>(row: &Row, index: usize) -> Result<T> {
    serde_json::from_str(column(row, index)?).map_err(damaged)
}

pub(crate) fn unknown_kind(kind: &str) -> Error {
    damaged(format_args!("an entry has the unknown kind {kind:?}"))
}

/// The head and the schema's format, from the rows of [`HEAD`].
fn head_in(rows: &[Row]) -> Result<(Revision, Option<u32>)> {
    let Some(row) = rows.first() else { return Ok((Revision(0), None)) };
    Ok((Revision(unsigned(row, 0)?), column::<i32>(row, 1)?.try_into().ok()))
}

/// Where an owner's history may begin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    AtTheFirst,
    /// At any revision, as the history of a pruned store does when it is imported.
    Anywhere,
}

/// Writes the revision after `commit.base`. `transaction` must have exclusive access to the owner's catalog.
pub(crate) async fn write(
    transaction: &mut Connection,
    owner: &OwnerId,
    commit: &Commit,
    start: Start,
) -> Result<Revision> {
    let (owner, base) = (owner.as_str(), commit.base);
    let (head, _) = head_in(&transaction.query(&HEAD, &[&owner]).await?)?;
    if head != base && (head != Revision(0) || start == Start::AtTheFirst) {
        return Err(stale_commit(base, head));
    }
    // Of several changes to one thing, the last counts.
    let mut entries = BTreeMap::new();
    for change in &commit.changes {
        let (kind, name, value) = match change {
            Change::PutTool(tool) => {
                entries.insert((TOOL, tool.id().as_str()), Some(tool.encode()?));
                (STAMP, tool.id().as_str(), Some(ToolStamp::new(tool, base.next()).encode()?))
            }
            Change::RemoveTool(id) => {
                entries.insert((TOOL, id.as_str()), None);
                (STAMP, id.as_str(), None)
            }
            Change::PutConnection(id, connection) => (CONNECTION, id.as_str(), Some(connection.encode()?)),
            Change::PutLoadout(name, loadout) => (LOADOUT, name.as_str(), Some(loadout.encode()?)),
            Change::RemoveLoadout(name) => (LOADOUT, name.as_str(), None),
        };
        entries.insert((kind, name), value);
    }
    let (kinds, names): (Vec<_>, Vec<_>) = entries.keys().copied().unzip();
    let values: Vec<_> = entries.values().map(|value| value.as_ref().map(|text| text.as_str())).collect();
    let (revision, info) = (bigint(base.next().0), commit.info().encode()?);

    let close = "UPDATE kitbag.entries e SET until = $2 FROM unnest($3::text[], $4::text[]) AS c (kind, name)
        WHERE e.owner = $1 AND e.kind = c.kind AND e.name = c.name AND e.until > $2";
    transaction.query(close, &[&owner, &revision, &kinds, &names]).await?;
    let open = "WITH line AS (INSERT INTO kitbag.revisions VALUES ($1, $2, $6))
        INSERT INTO kitbag.entries (owner, since, kind, name, value, checksum)
        SELECT $1, $2, *, kitbag.checksum(value) FROM unnest($3::text[], $4::text[], $5::text[]) AS c (kind, name, value)
        WHERE value IS NOT NULL";
    transaction.query(open, &[&owner, &revision, &kinds, &names, &values, &info.as_str()]).await?;
    Ok(base.next())
}

/// Adds the entry in `row`, whose columns are kind, name and value, to `manifest`.
fn put_entry(manifest: &mut Manifest, row: &Row) -> Result<()> {
    match column::<&str>(row, 0)? {
        STAMP => _ = manifest.tools.insert(parsed(row, 1)?, decode(row, 2)?),
        CONNECTION => _ = manifest.connections.insert(parsed(row, 1)?, decode(row, 2)?),
        LOADOUT => _ = manifest.loadouts.insert(parsed(row, 1)?, decode(row, 2)?),
        kind => return Err(unknown_kind(kind)),
    }
    Ok(())
}

impl PostgresStore {
    /// Runs a query of the owner's entries at a revision. A revision never changes, so that needs no transaction.
    async fn read_at(
        &self,
        owner: &OwnerId,
        at: Revision,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>> {
        let head = self.head(owner).await?;
        if at > head {
            return Err(unknown_revision(at, head));
        }
        let rows = self.database.read(sql, parameters).await?;
        // Check for pruning after the read, since the revision could be pruned during it.
        if at < head && at > Revision(0) {
            let sql = "SELECT min(revision) FROM kitbag.revisions WHERE owner = $1";
            for row in self.database.read(sql, &[&owner.as_str()]).await? {
                let oldest = Revision(unsigned(&row, 0)?);
                if at < oldest {
                    return Err(pruned_revision(at, oldest));
                }
            }
        }
        Ok(rows)
    }
}

#[async_trait]
impl CatalogStore for PostgresStore {
    async fn head(&self, owner: &OwnerId) -> Result<Revision> {
        let rows = self.read_shared(&HEAD, &[owner.as_str()]).await?;
        let (head, version) = head_in(&rows)?;
        schema::check(&self.database.url, version)?;
        if let Some(row) = rows.first() {
            self.database.check_generation(column(row, 2)?)?;
        }
        Ok(head)
    }

    async fn commit(&self, owner: &OwnerId, commit: Commit) -> Result<Revision> {
        let mut transaction = self.database.begin_on_catalog(owner.as_str()).await?;
        let outcome = write(&mut transaction, owner, &commit, Start::AtTheFirst).await;
        let revision = transaction.end(outcome).await?;
        // The commit stands even if its copy cannot be written.
        _ = self.update_copy(owner).await;
        Ok(revision)
    }

    async fn prune(&self, owner: &OwnerId, oldest: Revision) -> Result<()> {
        let sql = "WITH kept AS (SELECT FROM kitbag.revisions WHERE owner = $1 AND revision = $2), lines AS (
                DELETE FROM kitbag.revisions WHERE owner = $1 AND revision < $2 AND EXISTS (TABLE kept)
            )
            DELETE FROM kitbag.entries WHERE owner = $1 AND until <= $2 AND EXISTS (TABLE kept)";
        let mut transaction = self.database.begin_on_catalog(owner.as_str()).await?;
        let outcome = transaction.query(sql, &[&owner.as_str(), &bigint(oldest.0)]).await;
        transaction.end(outcome.map(drop)).await
    }

    async fn manifest(&self, owner: &OwnerId, at: Revision) -> Result<Manifest> {
        let sql = "SELECT kind, name, kitbag.checked(value, checksum) FROM kitbag.entries
            WHERE owner = $1 AND since <= $2 AND until > $2 AND kind <> $3";
        let mut manifest = Manifest::default();
        manifest.revision = at;
        for row in self.read_at(owner, at, sql, &[&owner.as_str(), &bigint(at.0), &TOOL]).await? {
            put_entry(&mut manifest, &row)?;
        }
        Ok(manifest)
    }

    async fn manifest_after(&self, owner: &OwnerId, known: &Manifest, at: Revision) -> Result<Manifest> {
        // Entries that have ended come first, without values. The `UNION` adds a row with an empty kind if the known
        // revision has been pruned. Some changes may then be missing, so the whole manifest is read instead.
        let sql = "SELECT kind, name, CASE WHEN until > $3 THEN kitbag.checked(value, checksum) END AS value
                FROM kitbag.entries WHERE owner = $1 AND kind <> $4
                AND (since <= $2 AND until > $2 AND until <= $3 OR since > $2 AND since <= $3 AND until > $3)
            UNION ALL SELECT '', '', NULL WHERE NOT EXISTS (SELECT FROM kitbag.revisions WHERE owner = $1 AND revision = $2)
            ORDER BY value NULLS FIRST";
        if known.revision == Revision(0) || known.revision > at {
            return self.manifest(owner, at).await;
        }
        let mut manifest = known.clone();
        manifest.revision = at;
        let parameters: Parameters<'_> = &[&owner.as_str(), &bigint(known.revision.0), &bigint(at.0), &TOOL];
        for row in self.read_at(owner, at, sql, parameters).await? {
            let name: &str = column(&row, 1)?;
            match (column(&row, 0)?, column::<Option<&str>>(&row, 2)?) {
                (_, Some(_)) => put_entry(&mut manifest, &row)?,
                (STAMP, None) => _ = manifest.tools.remove(name),
                (CONNECTION, None) => _ = manifest.connections.remove(name),
                (LOADOUT, None) => _ = manifest.loadouts.remove(name),
                _ => return self.manifest(owner, at).await,
            }
        }
        Ok(manifest)
    }

    async fn tool(&self, owner: &OwnerId, id: &ToolId, at: Revision) -> Result<Option<Arc<Tool>>> {
        let sql = "SELECT kitbag.checked(value, checksum) FROM kitbag.entries
            WHERE owner = $1 AND since <= $2 AND until > $2 AND kind = $3 AND name = $4";
        let rows =
            self.read_at(owner, at, sql, &[&owner.as_str(), &bigint(at.0), &TOOL, &id.as_str()]).await?;
        rows.first().map(|row| decode(row, 0)).transpose()
    }

    async fn history(
        &self,
        owner: &OwnerId,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<Vec<RevisionInfo>> {
        let sql = "SELECT info FROM kitbag.revisions WHERE owner = $1 AND revision < $2 ORDER BY revision DESC LIMIT $3";
        let before = before.map_or(i64::MAX, |before| bigint(before.0));
        let rows = self.database.read(sql, &[&owner.as_str(), &before, &bigint(limit)]).await?;
        rows.iter().map(|row| decode(row, 0)).collect()
    }
}
