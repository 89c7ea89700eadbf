//! Keeps a copy of the catalogs in a folder of this machine, checks the database against it, and recovers from it.
//!
//! Each machine's copy follows its own edits and checks. Only a copy of the newest revision is recovered from, since an
//! older one could bring back a grant that has been taken away.

use std::{io, path::Path};

use kitbag_copy::{Copies, Kind, Label, Recovered, checksum};
use kitbag_core::{Digest, Error, ErrorCode, OwnerId, Remedy, Result, Revision};
use tokio_postgres::Row;

use crate::{
    PostgresStore,
    catalog::{self, CONNECTION, LOADOUT, STAMP, Start, TOOL, unknown_kind},
    connection::{Connection, GENERATION, bigint, column, parsed, unsigned},
};

const FAILS_CHECKSUM: &str = "checksum <> kitbag.checksum(value)";

impl PostgresStore {
    /// Keeps a copy of each owner's newest catalog under `folder`, to [recover](Self::recover) from.
    #[must_use]
    pub fn with_copy_in(mut self, folder: &Path) -> Self {
        let database = Digest::of([self.url().to_string()]);
        self.copies = Some(Copies::in_folder(folder.join(&database.as_str()[..32])));
        self
    }

    /// Brings an owner's copy up to date. The catalog's lock keeps other writers of the copy out.
    pub(crate) async fn update_copy(&self, owner: &OwnerId) -> Result<()> {
        let Some(copies) = self.copies.clone() else { return Ok(()) };
        let mut transaction = self.database.begin_on_catalog(owner.as_str()).await?;
        let outcome = update(&mut transaction, copies, owner).await;
        transaction.end(outcome).await
    }

    /// Has the server read every value, and fails if any is damaged. It also brings the copy of the catalogs up to date.
    pub async fn check(&self) -> Result<()> {
        for table in ["entries", "records"] {
            let sql = format!("SELECT count(kitbag.checked(value, checksum)) FROM kitbag.{table}");
            self.database.read(&sql, &[]).await?;
        }
        for owner in self.owners().await? {
            match self.update_copy(&owner).await {
                // A folder that cannot be written is no damage to the store.
                Err(error) if error.code() == ErrorCode::Io => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn owners(&self) -> Result<Vec<OwnerId>> {
        let rows = self.database.read("SELECT DISTINCT owner FROM kitbag.revisions", &[]).await?;
        rows.iter().map(|row| parsed(row, 0)).collect()
    }

    /// Rebuilds each damaged or missing catalog from its copy, and deletes the damaged records. Other processes need no
    /// restart.
    pub async fn recover(&self) -> Result<Recovered> {
        let catalogs = match self.copies.as_ref().filter(|copies| copies.folder().is_dir()) {
            Some(copies) => copies.read_all().map_err(unusable)?,
            None => Vec::new(),
        };
        let (mut recovered, mut has_mended) = (Recovered::default(), false);
        for (label, commit) in &catalogs {
            let mut transaction = self.database.begin_on_catalog(label.owner.as_str()).await?;
            let mending = async {
                if !can_mend(&mut transaction, label, commit.changes.len()).await? {
                    return Ok(false);
                }
                for table in ["entries", "revisions"] {
                    let sql = format!("DELETE FROM kitbag.{table} WHERE owner = $1");
                    transaction.query(&sql, &[&label.owner.as_str()]).await?;
                }
                catalog::write(&mut transaction, &label.owner, commit, Start::Anywhere).await.map(|_| true)
            };
            let outcome = mending.await;
            if transaction.end(outcome).await? {
                recovered.count(commit);
                has_mended = true;
                _ = self.update_copy(&label.owner).await;
            }
        }
        let mut transaction = self.database.begin(&[]).await?;
        let sql = format!(
            "WITH lost AS (DELETE FROM kitbag.records WHERE {FAILS_CHECKSUM} RETURNING 1)
            SELECT (SELECT count(*) FROM lost), (SELECT count(*) FROM kitbag.records),
                (SELECT min(owner) FROM kitbag.entries WHERE {FAILS_CHECKSUM})"
        );
        let outcome = transaction.query(&sql, &[]).await;
        for row in transaction.end(outcome).await? {
            let (lost, all) = (column::<i64>(&row, 0)?, column::<i64>(&row, 1)?);
            if let Some(owner) = column::<Option<&str>>(&row, 2)? {
                let message = format!("this machine has no copy of the newest catalog of `{owner}`");
                return Err(Error::new(ErrorCode::Store, message)
                    .with_remedy_in(Remedy::RecoverStore, |step| {
                        format!("on the machine that made its last edit, {step}; or restore a backup")
                    }));
            }
            (recovered.records, recovered.has_all_records) = ((all - lost) as usize, lost == 0 && all > 0);
            has_mended |= lost > 0;
        }
        if !has_mended {
            return Err(Error::new(ErrorCode::Usage, format!("the store at {} is not damaged", self.url()))
                .with_hint("nothing has to be recovered"));
        }
        Ok(recovered)
    }
}

fn unusable(error: io::Error) -> Error {
    Error::new(ErrorCode::Io, format!("the copy of the catalog cannot be used: {error}"))
        .with_hint("use another machine's copy, or restore a backup")
}

/// The labels of an owner's newest revision and of the one before, as far as those exist.
async fn newest_labels(transaction: &mut Connection, owner: &OwnerId) -> Result<Vec<Label>> {
    let sql = format!(
        "SELECT revision, info, {GENERATION} FROM kitbag.revisions WHERE owner = $1 ORDER BY revision DESC LIMIT 2"
    );
    let label = |row: &Row| {
        Ok(Label {
            owner: owner.clone(),
            revision: Revision(unsigned(row, 0)?),
            history: checksum(column::<&str>(row, 1)?.as_bytes()),
            generation: unsigned(row, 2)?,
        })
    };
    transaction.query(&sql, &[&owner.as_str()]).await?.iter().map(label).collect()
}

/// Whether `copy`, which has `entries` entries, should replace the owner's catalog. It should if the catalog is
/// missing, or is at the copy's revision and is damaged.
async fn can_mend(transaction: &mut Connection, copy: &Label, entries: usize) -> Result<bool> {
    let Some(newest) = newest_labels(transaction, &copy.owner).await?.into_iter().next() else {
        return Ok(true);
    };
    let sql = format!(
        "SELECT bool_or({FAILS_CHECKSUM}) OR count(*) FILTER (WHERE until > $2 AND kind <> '{STAMP}') <> $3
        FROM kitbag.entries WHERE owner = $1"
    );
    let rows =
        transaction.query(&sql, &[&copy.owner.as_str(), &bigint(copy.revision.0), &bigint(entries)]).await?;
    match rows.first() {
        Some(row) if newest == *copy => Ok(column::<Option<bool>>(row, 0)? == Some(true)),
        _ => Ok(false),
    }
}

async fn update(transaction: &mut Connection, copies: Copies, owner: &OwnerId) -> Result<()> {
    let labels = newest_labels(transaction, owner).await?;
    let Some(newest) = labels.first().filter(|newest| !copies.is_at(newest)).cloned() else { return Ok(()) };
    let is_one_behind = labels.get(1).is_some_and(|before| copies.is_at(before));
    // The entries that the revision ended come first, without values.
    let sql = format!(
        "SELECT kind, name, CASE WHEN until > $2 THEN kitbag.checked(value, checksum) END FROM kitbag.entries
        WHERE owner = $1 AND kind <> '{STAMP}' AND (until > $2 AND (since = $2 OR NOT $3) OR until = $2 AND $3)
        ORDER BY until"
    );
    let rows =
        transaction.query(&sql, &[&owner.as_str(), &bigint(newest.revision.0), &is_one_behind]).await?;
    let write = move || {
        let mut entries = Vec::new();
        for row in &rows {
            let kind = match column(row, 0)? {
                TOOL => Kind::Tool,
                CONNECTION => Kind::Connection,
                LOADOUT => Kind::Loadout,
                kind => return Err(unknown_kind(kind)),
            };
            entries.push((kind, column(row, 1)?, column::<Option<&str>>(row, 2)?.map(str::as_bytes)));
        }
        let entries = entries.into_iter();
        if is_one_behind { copies.follow(&newest, entries) } else { copies.renew(&newest, entries) }
            .map_err(unusable)
    };
    tokio::task::spawn_blocking(write).await.map_err(|error| unusable(error.into()))?
}
