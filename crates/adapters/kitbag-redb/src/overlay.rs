//! A view of a file that can be repaired without changing the file. Only the pages that are written are in memory.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use redb::{BackendError, StorageBackend};

const PAGE: u64 = 4096;

#[derive(Debug)]
pub(crate) struct Overlay(Mutex<Pages>);

#[derive(Debug)]
struct Pages {
    file: File,
    /// How much of the file still shows. Past that are zeros.
    shown: u64,
    len: u64,
    /// The pages that have been written, by offset.
    written: BTreeMap<u64, Vec<u8>>,
}

impl Overlay {
    pub(crate) fn on(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let len = file.metadata()?.len();
        Ok(Self(Mutex::new(Pages { file, shown: len, len, written: BTreeMap::new() })))
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pages {
    fn page(&mut self, start: u64) -> io::Result<Vec<u8>> {
        if let Some(page) = self.written.get(&start) {
            return Ok(page.clone());
        }
        let mut page = vec![0; PAGE as usize];
        self.file.seek(SeekFrom::Start(start))?;
        self.file.read_exact(&mut page[..self.shown.saturating_sub(start).min(PAGE) as usize])?;
        Ok(page)
    }

    /// Calls `visit` for each page that the `len` bytes from `offset` touch. It gets the page's offset, the range of
    /// the page that is touched, and where that range starts among the `len` bytes.
    fn visit(
        &mut self,
        offset: u64,
        len: usize,
        mut visit: impl FnMut(&mut Self, u64, std::ops::Range<usize>, usize) -> io::Result<()>,
    ) -> io::Result<()> {
        let end = offset
            .checked_add(len as u64)
            .filter(|end| *end <= self.len)
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        (offset - offset % PAGE..end).step_by(PAGE as usize).try_for_each(|start| {
            let (from, to) = (start.max(offset), (start + PAGE).min(end));
            visit(self, start, (from - start) as usize..(to - start) as usize, (from - offset) as usize)
        })
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.pages().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.pages().visit(offset, out.len(), |pages, start, within, at| {
            out[at..at + within.len()].copy_from_slice(&pages.page(start)?[within]);
            Ok(())
        })?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let mut pages = self.pages();
        (pages.len, pages.shown) = (len, pages.shown.min(len));
        pages.written.split_off(&len);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.pages().visit(offset, data.len(), |pages, start, within, at| {
            let mut page = pages.page(start)?;
            page[within.clone()].copy_from_slice(&data[at..at + within.len()]);
            pages.written.insert(start, page);
            Ok(())
        })?)
    }
}
