//! Fills the store with the contents of another, in one transaction.

use std::{fmt, sync::Arc};

use kitbag_core::{JsonText, OwnerId, Result};
use kitbag_ports::{
    JournalId, async_trait,
    transfer::{Existing, Import, Part},
};
use redb::{Database, ReadableDatabase, ReadableTableMetadata, WriteTransaction};

use crate::{
    catalog::{self, Rows, Start},
    checksum::Row,
    copy,
    fault::{Fault, contain},
    file::StoreFile,
    format::{self, APPENDED, COMMITS, GENERATION, HISTORY, META, RECORDS},
    journals::Journals,
    write_lock::WriteLock,
};

/// An import in progress. Nobody sees any of its contents before [`finish`](Self::finish).
#[must_use = "nothing is stored before `finish`"]
pub struct RedbImport {
    // The transaction comes first, so that it is dropped before its database, and that before the lock.
    transaction: WriteTransaction,
    writer: Database,
    lock: WriteLock,
    file: Arc<StoreFile>,
    journals: Journals,
}

impl RedbImport {
    pub(crate) fn begin(file: &Arc<StoreFile>, existing: Existing) -> Result<Self> {
        let generation = file.generation + 1;
        let begin = || {
            let lock = WriteLock::take(&file.path)?;
            let writer = file.open_writer(&lock)?;
            let transaction = file.begin_write(&writer)?;
            if existing == Existing::Refuse && !is_empty(&transaction)? {
                return Err(Fault::NotEmpty);
            }
            clear(&transaction)?;
            let mut meta = transaction.open_table(META)?;
            meta.insert(GENERATION, generation)?;
            catalog::count_commit(&mut meta, &file.path)?;
            drop(meta);
            Ok(Self {
                transaction,
                writer,
                lock,
                file: file.clone(),
                journals: Journals::beside(&file.path, generation),
            })
        };
        let import = contain(begin).map_err(|fault| fault.explain(&file.path))?;
        // An import that did not finish may have left journals of this generation.
        import.journals.clear()?;
        Ok(import)
    }

    /// The store's [generation](crate::RedbStore::generation) once this import has finished.
    pub fn generation(&self) -> u64 {
        self.file.generation + 1
    }

    /// Commits the import. Handles that were opened before it refuse further work.
    pub fn finish(self) -> Result<()> {
        // The file comes first so that it is dropped after the lock, since closing the file takes that lock again.
        let Self { file, lock: _lock, writer, transaction, .. } = self;
        contain(|| Ok(transaction.commit()?)).map_err(|fault| fault.explain(&file.path))?;
        // The import is durable now, so a failure to tidy up does not fail it.
        _ = std::fs::remove_dir_all(copy::beside(&file.path).folder());
        _ = contain(|| copy::renew_all(&file.path, &writer.begin_read()?));
        _ = contain(|| Ok(writer.close()?));
        _ = file.journals.clear();
        Ok(())
    }

    fn add_journals(&self, owner: &OwnerId, entries: &[(String, JsonText)]) -> Result<()> {
        for (key, entry) in entries {
            if let Some(journal) = JournalId::of_record(key) {
                self.journals.append(owner, journal, entry)?;
            }
        }
        Ok(())
    }

    fn write(&self, part: &Part) -> Result<(), Fault> {
        match part {
            Part::Revision { owner, commit } => {
                Rows::encode(commit)?.write(&self.transaction, owner, &self.file.path, Start::Anywhere)?;
            }
            Part::Records { owner, shelf, records } => {
                let mut table = self.transaction.open_table(RECORDS)?;
                for (key, value) in records {
                    let row = (owner.as_str(), shelf.as_str(), key.as_bytes());
                    table.insert(row, &*Row::Record(row).seal_text(value.as_str()))?;
                }
            }
            Part::Appended { owner, shelf, number } => {
                self.transaction.open_table(APPENDED)?.insert((owner.as_str(), shelf.as_str()), number)?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Import for RedbImport {
    async fn add(&mut self, part: Part) -> Result<()> {
        match &part {
            Part::Records { owner, shelf, records } if shelf == JournalId::SHELF.0 => {
                self.add_journals(owner, records)
            }
            _ => contain(|| self.write(&part)).map_err(|fault| fault.explain(&self.file.path)),
        }
    }
}

impl fmt::Debug for RedbImport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedbImport").field(&self.file.path).finish()
    }
}

fn is_empty(transaction: &WriteTransaction) -> Result<bool, Fault> {
    Ok(transaction.open_table(HISTORY)?.is_empty()? && transaction.open_table(RECORDS)?.is_empty()?)
}

/// Resets the store to a new one, except for the count of commits, which must never repeat.
fn clear(transaction: &WriteTransaction) -> Result<(), Fault> {
    let mut meta = transaction.open_table(META)?;
    meta.retain(|key, _| key == COMMITS)?;
    drop(meta);
    let tables: Vec<_> = transaction.list_tables()?.collect();
    for table in tables {
        if redb::TableHandle::name(&table) != redb::TableHandle::name(&META) {
            transaction.delete_table(table)?;
        }
    }
    format::initialize(transaction)
}
