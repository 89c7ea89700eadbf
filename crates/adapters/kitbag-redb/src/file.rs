//! The two handles on the file: one that reads from the start, and one that writes once it is needed.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use kitbag_core::Result;
use redb::{
    Builder, ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadTransaction, ReadableDatabase,
    StorageBackend, WriteTransaction, backends::InMemoryBackend,
};

use crate::{
    create::create,
    fault::{Fault, contain},
    format,
    heads::Heads,
    journals::Journals,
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
    /// It follows the last whole commit, and so needs no repair when a writer is killed.
    reader: ReadOnlyDatabase,
    /// Opening it writes to the disk and waits for other writers, which most processes never need to.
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
            Ok(Self { reader, journals, path, generation, heads: Heads::default(), writer: Mutex::default() })
        };
        contain(open).map_err(|fault| fault.explain(path))
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&ReadTransaction) -> Result<T, Fault>) -> Result<T> {
        contain(|| read(&self.reader.begin_read()?)).map_err(|fault| fault.explain(&self.path))
    }

    pub(crate) fn begin_read(&self) -> Result<ReadTransaction, Fault> {
        Ok(self.reader.begin_read()?)
    }

    pub(crate) fn open_writer(&self) -> Result<Database, Fault> {
        check_format(&self.reader)?;
        Ok(builder().open(&self.path)?)
    }

    pub(crate) fn begin_write(&self, writer: &Database) -> Result<WriteTransaction, Fault> {
        let transaction = writer.begin_write()?;
        format::check_generation(&transaction.open_table(format::META)?, self.generation)?;
        Ok(transaction)
    }

    /// Commits what `write` does, or nothing if it fails. It blocks while another process writes.
    pub(crate) fn write<T>(&self, write: impl FnOnce(&WriteTransaction) -> Result<T, Fault>) -> Result<T> {
        let mut slot = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let attempt = || {
            let writer = slot.take().map_or_else(|| self.open_writer(), Ok)?;
            let transaction = self.begin_write(&writer)?;
            let outcome = write(&transaction);
            if outcome.is_ok() {
                transaction.commit()?;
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
        // Closing reads and writes pages. If it fails, every commit is safe and the next open repairs.
        let writer = self.writer.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        _ = contain(|| Ok(writer.map(Database::close).transpose()?));
    }
}

fn check_format(database: &impl ReadableDatabase) -> Result<(), Fault> {
    format::checked_meta(&database.begin_read()?).map(drop)
}

fn open_reader(path: &Path) -> Result<ReadOnlyDatabase, Fault> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() && metadata.len() > 0 => {}
        Ok(_) => return Err(Fault::Foreign),
        Err(_) => create(path)?,
    }
    let reader = match builder().open_read_only(path) {
        Err(DatabaseError::RepairAborted) => {
            check_format_on_a_copy(path)?;
            // Opening to write repairs, and holding it open keeps the file readable whoever dies next.
            let _repairer = builder().open(path)?;
            builder().open_read_only(path)?
        }
        opened => opened?,
    };
    check_format(&reader).map(|()| reader)
}

/// A file whose writer was killed cannot be read before it is repaired, and one that is not this Kitbag's
/// must not be written to. So a copy is repaired first.
fn check_format_on_a_copy(path: &Path) -> Result<(), Fault> {
    let verdict = contain(|| {
        let (bytes, copy) = (fs::read(path)?, InMemoryBackend::new());
        copy.set_len(bytes.len() as u64).and_then(|()| copy.write(0, &bytes)).map_err(io::Error::other)?;
        drop(bytes);
        check_format(&Builder::new().set_cache_size(CACHE_BYTES).create_with_backend(copy)?)
    });
    match verdict {
        Err(fault @ (Fault::NewerFormat(_) | Fault::Foreign)) => Err(fault),
        // A copy can be torn by a process that repairs the file meanwhile, so damage is the file's to show.
        _ => Ok(()),
    }
}
