//! The two handles on the file: a reader, which is opened at once, and a writer, which is opened at the first write.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use kitbag_core::Result;
use redb::{
    Builder, ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadTransaction, ReadableDatabase,
    WriteTransaction,
};

use crate::{
    backend::Backend,
    copy,
    create::create,
    fault::{Fault, contain},
    format,
    heads::Heads,
    journals::Journals,
    overlay::Overlay,
    queue::Queue,
    recover::identity,
    upgrade::upgrade,
    write_lock::WriteLock,
};

/// The engine keeps the tools that it has parsed, so only the trees' upper pages are read twice.
const CACHE_BYTES: usize = 2 << 20;

pub(crate) fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
    builder
}

pub(crate) struct StoreFile {
    pub(crate) path: PathBuf,
    /// The generation of the contents when the file was opened.
    pub(crate) generation: u64,
    pub(crate) heads: Heads,
    pub(crate) journals: Journals,
    pub(crate) queue: Queue,
    /// The [`identity`] of the file that was opened.
    identity: Option<u64>,
    /// The reader sees the last complete commit, and so needs no repair when a writer is killed.
    reader: ReadOnlyDatabase,
    /// Opened lazily: opening a writer writes to the disk and waits for other writers, and most processes never write.
    writer: Mutex<Option<Database>>,
}

impl StoreFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let open = || {
            // The writer is opened later, when the working folder may be another.
            let path = std::path::absolute(path)?;
            let reader = open_reader(&path)?;
            let generation = format::generation(&format::checked_meta(&reader.begin_read()?)?)?;
            let journals = Journals::beside(&path, generation);
            let (identity, (heads, queue, writer)) = (identity(&path), Default::default());
            Ok(Self { reader, journals, path, generation, identity, heads, queue, writer })
        };
        contain(open).map_err(|fault| fault.explain(path))
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&ReadTransaction) -> Result<T, Fault>) -> Result<T> {
        contain(|| read(&self.reader.begin_read()?)).map_err(|fault| fault.explain(&self.path))
    }

    pub(crate) fn begin_read(&self) -> Result<ReadTransaction, Fault> {
        Ok(self.reader.begin_read()?)
    }

    /// Fails if another file has taken this one's place, since other processes' revocations would no longer show.
    pub(crate) fn check_in_place(&self) -> Result<(), Fault> {
        if identity(&self.path).is_some_and(|now| Some(now) != self.identity) {
            Err(Fault::Replaced)
        } else {
            Ok(())
        }
    }

    pub(crate) fn open_writer(&self, _: &WriteLock) -> Result<Database, Fault> {
        self.check_in_place()?;
        check_format(&self.reader)?;
        Ok(builder().create_with_backend(Backend::to_write(&self.path)?)?)
    }

    pub(crate) fn begin_write(&self, writer: &Database) -> Result<WriteTransaction, Fault> {
        self.check_in_place()?;
        let transaction = writer.begin_write()?;
        let meta = transaction.open_table(format::META)?;
        format::check(&meta)?;
        format::check_generation(&meta, self.generation)?;
        drop(meta);
        Ok(transaction)
    }

    /// Commits what `write` does, or nothing if it fails. It blocks while another process writes.
    pub(crate) fn write<T>(&self, write: impl FnOnce(&WriteTransaction) -> Result<T, Fault>) -> Result<T> {
        self.write_and_copy(write, |_, _| Ok(()))
    }

    /// Like [`write`](Self::write), but then calls `copy` to update the [copy](copy) before anyone else can write.
    pub(crate) fn write_and_copy<T>(
        &self,
        write: impl FnOnce(&WriteTransaction) -> Result<T, Fault>,
        copy: impl FnOnce(&ReadTransaction, &T) -> Result<(), Fault>,
    ) -> Result<T> {
        let mut slot = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let attempt = || {
            let lock = WriteLock::take(&self.path)?;
            let writer = match slot.take() {
                Some(writer) => writer,
                None => self.open_writer(&lock)?,
            };
            let transaction = self.begin_write(&writer)?;
            let is_upgraded = upgrade(&transaction)?;
            let outcome = write(&transaction);
            if let Ok(made) = &outcome {
                transaction.commit()?;
                // The commit stands even if its copy cannot be written.
                _ = contain(|| match writer.begin_read()? {
                    newest if is_upgraded => copy::renew_all(&self.path, &newest),
                    newest => copy(&newest, made),
                });
            } else {
                transaction.abort()?;
            }
            // A handle that met a full disk refuses all later work, so only a sound one is kept.
            if matches!(outcome, Ok(_) | Err(Fault::Conflict { .. } | Fault::RecordChanged)) {
                *slot = Some(writer);
            }
            outcome
        };
        contain(attempt).map_err(|fault| fault.explain(&self.path))
    }
}

impl Drop for StoreFile {
    fn drop(&mut self) {
        let Some(writer) = self.writer.get_mut().unwrap_or_else(PoisonError::into_inner).take() else {
            return;
        };
        // Closing writes pages. If it fails or is skipped, every commit is still safe, and the next open repairs the file.
        match WriteLock::take(&self.path) {
            Err(Fault::Stuck { .. }) => std::mem::forget(writer),
            _lock => _ = contain(|| Ok(writer.close()?)),
        }
    }
}

fn check_format(database: &impl ReadableDatabase) -> Result<(), Fault> {
    format::checked_meta(&database.begin_read()?).map(drop)
}

pub(crate) fn open_reader(path: &Path) -> Result<ReadOnlyDatabase, Fault> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() && metadata.len() > 0 => {}
        Ok(_) => return Err(Fault::Foreign),
        Err(_) => create(path)?,
    }
    let reader = match builder().open_read_only_with_backend(Backend::to_read(path)?) {
        Err(DatabaseError::RepairAborted) => {
            let _lock = WriteLock::take(path)?;
            check_format_after_repair(path)?;
            // Opening to write repairs, and holding it open keeps the file readable whoever dies next.
            let _repairer = builder().create_with_backend(Backend::to_write(path)?)?;
            builder().open_read_only_with_backend(Backend::to_read(path)?)?
        }
        opened => opened?,
    };
    check_format(&reader)?;
    Ok(reader)
}

/// Opens the file as a repair would leave it, without changing the file.
pub(crate) fn repaired_view(path: &Path) -> Result<Database, Fault> {
    Ok(Builder::new().set_cache_size(CACHE_BYTES).create_with_backend(Overlay::on(path)?)?)
}

/// Checks the format of a file that needs repair. Such a file cannot be read as it is, but a foreign or newer one must
/// not be written to, so the check runs on a repaired view.
fn check_format_after_repair(path: &Path) -> Result<(), Fault> {
    match contain(|| check_format(&repaired_view(path)?)) {
        Err(fault @ (Fault::NewerFormat(_) | Fault::Foreign)) => Err(fault),
        // Any damage is reported when the file itself is opened.
        _ => Ok(()),
    }
}
