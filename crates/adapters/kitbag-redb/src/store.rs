//! Implements the store's ports on the file, and decides which work runs inline and which on a blocking thread.

use std::{fmt, path::Path, sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, JsonText, OwnerId, Result, Revision, Tool, ToolId};
use kitbag_ports::{
    CatalogStore, Commit, JournalId, Manifest, Presence, PresenceId, RecordStore, RevisionInfo, Scan, Shelf,
    Write, async_trait,
    transfer::Existing,
    wake::{self, WakeUps},
};
use tokio::{runtime::Handle, sync::oneshot};

use crate::{
    Recovered, RedbImport, RedbSnapshot,
    catalog::{self, Rows, Start},
    check::check,
    copy,
    fault::{Fault, contain},
    file::StoreFile,
    presence,
    prune::prune,
    queue::{self, Request},
    records,
    recover::recover,
    write_lock::WriteLock,
};

/// Nothing tells one process that another has written, so a worker looks this often.
const WAKE_UP_POLL: Duration = Duration::from_millis(400);

/// A store in one redb file. Clones share their handles on it.
#[derive(Clone)]
pub struct RedbStore(Arc<StoreFile>);

impl RedbStore {
    /// Opens the store at `path`, and creates it and its folders, for this user alone, if there is none.
    ///
    /// It writes nothing and waits for no writer, unless the store has to be created, or repaired after a
    /// crash. A file that is not a store, or has a newer format, is refused and left as it is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        StoreFile::open(path.as_ref()).map(|file| Self(Arc::new(file)))
    }

    /// Replaces the damaged or missing store at `path` with a new one. The new store has each owner's newest catalog,
    /// from the copy beside the store, and the records that can still be read. Handles that were opened before refuse
    /// further work.
    pub fn recover(path: impl AsRef<Path>) -> Result<Recovered> {
        let path = path.as_ref();
        contain(|| recover(&std::path::absolute(path)?)).map_err(|fault| fault.explain(path))
    }

    /// Reads everything, and fails if any of it is damaged, or if a stuck process holds the write lock. It also brings
    /// the copy of the catalogs up to date.
    pub async fn check(&self) -> Result<()> {
        self.aside(|file| {
            let checking = || {
                check(&file.path)?;
                match WriteLock::take(&file.path) {
                    Ok(_lock) => copy::renew_all(&file.path, &file.begin_read()?),
                    // A read-only store cannot be locked, but that is not damage.
                    Err(Fault::Redb(_)) => Ok(()),
                    Err(fault) => Err(fault),
                }
            };
            contain(checking).map_err(|fault| fault.explain(&file.path))
        })
        .await
    }

    /// Takes a snapshot of every owner's data.
    pub fn snapshot(&self) -> Result<RedbSnapshot> {
        RedbSnapshot::take(&self.0)
    }

    /// Begins to fill the store with the contents of another. Other writers wait until the import ends.
    pub fn import(&self, existing: Existing) -> Result<RedbImport> {
        RedbImport::begin(&self.0, existing)
    }

    /// How many imports the store had had when this handle was opened.
    pub fn generation(&self) -> u64 {
        self.0.generation
    }

    /// Runs `work` on a blocking thread, or inline if there is no tokio runtime.
    async fn aside<T: Send + 'static>(
        &self,
        work: impl FnOnce(&StoreFile) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Ok(runtime) = Handle::try_current() else { return work(&self.0) };
        let file = self.0.clone();
        runtime.spawn_blocking(move || work(&file)).await.map_err(cut_off)?
    }
}

fn cut_off(cause: impl fmt::Display) -> Error {
    Error::new(ErrorCode::Store, format!("work on the store was cut off: {cause}")).with_hint("try again")
}

impl fmt::Debug for RedbStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedbStore").field(&self.0.path).finish()
    }
}

#[async_trait]
impl CatalogStore for RedbStore {
    async fn head(&self, owner: &OwnerId) -> Result<Revision> {
        // This runs inline, since the read is quicker than a hand-over to another thread.
        let read = || {
            self.0.read(|transaction| {
                self.0.check_in_place()?;
                catalog::head_and_commits(transaction, owner, self.0.generation)
            })
        };
        self.0.heads.get(&self.0.path, owner, read)
    }

    async fn commit(&self, owner: &OwnerId, commit: Commit) -> Result<Revision> {
        let owner = owner.clone();
        self.aside(move |file| {
            let rows = Rows::encode(&commit).map_err(|fault| fault.explain(&file.path))?;
            file.write_and_copy(
                |transaction| rows.write(transaction, &owner, &file.path, Start::AtTheFirst),
                |newest, head| copy::follow(&file.path, newest, &owner, &rows, *head),
            )
        })
        .await
    }

    async fn prune(&self, owner: &OwnerId, oldest: Revision) -> Result<()> {
        let owner = owner.clone();
        self.aside(move |file| file.write(|transaction| prune(transaction, &owner, oldest))).await
    }

    async fn manifest(&self, owner: &OwnerId, at: Revision) -> Result<Manifest> {
        let owner = owner.clone();
        self.aside(move |file| file.read(|transaction| catalog::manifest(transaction, &owner, at))).await
    }

    async fn manifest_after(&self, owner: &OwnerId, known: &Manifest, at: Revision) -> Result<Manifest> {
        let (owner, known) = (owner.clone(), known.clone());
        self.aside(move |file| {
            file.read(|transaction| catalog::manifest_after(transaction, &owner, known, at))
        })
        .await
    }

    async fn tool(&self, owner: &OwnerId, id: &ToolId, at: Revision) -> Result<Option<Arc<Tool>>> {
        let (owner, id) = (owner.clone(), id.clone());
        self.aside(move |file| file.read(|transaction| catalog::tool(transaction, &owner, &id, at))).await
    }

    async fn history(
        &self,
        owner: &OwnerId,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<Vec<RevisionInfo>> {
        let owner = owner.clone();
        self.aside(move |file| file.read(|transaction| catalog::history(transaction, &owner, before, limit)))
            .await
    }
}

#[async_trait]
impl RecordStore for RedbStore {
    async fn record(&self, owner: &OwnerId, shelf: Shelf, key: &str) -> Result<Option<JsonText>> {
        // This runs inline, since one look-up is quicker than a hand-over to another thread.
        self.0.read(|transaction| records::get(transaction, owner, shelf, key))
    }

    async fn records(&self, owner: &OwnerId, shelf: Shelf, scan: &Scan) -> Result<Vec<(String, JsonText)>> {
        let (owner, scan) = (owner.clone(), scan.clone());
        self.aside(move |file| file.read(|transaction| records::scan(transaction, &owner, shelf.0, &scan)))
            .await
    }

    async fn write(&self, owner: &OwnerId, writes: Vec<Write>) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        writes.iter().try_for_each(Write::check_key)?;
        let (answer, answered) = oneshot::channel();
        if let Some(committer) = queue::push(&self.0, Request { owner: owner.clone(), writes, answer }) {
            match Handle::try_current() {
                Ok(runtime) => drop(runtime.spawn_blocking(move || committer.run())),
                Err(_) => committer.run(),
            }
        }
        answered.await.map_err(cut_off)?
    }

    async fn announce(&self) -> Result<Presence> {
        self.aside(|file| presence::announce(&file.path)).await
    }

    async fn is_present(&self, id: PresenceId) -> Result<bool> {
        self.aside(move |file| presence::is_present(&file.path, id)).await
    }

    fn wake_ups(&self) -> Option<&dyn WakeUps> {
        Some(self)
    }

    async fn append_to_journal(&self, owner: &OwnerId, journal: JournalId, entry: &JsonText) -> Result<()> {
        // This runs inline, since one write without a flush is quicker than a hand-over to another thread.
        self.0.journals.append(owner, journal, entry)
    }

    async fn journals(&self, owner: &OwnerId) -> Result<Vec<JournalId>> {
        self.0.journals.list(owner)
    }

    async fn read_journal(&self, owner: &OwnerId, journal: JournalId) -> Result<Vec<JsonText>> {
        let owner = owner.clone();
        self.aside(move |file| file.journals.read(&owner, journal)).await
    }

    async fn delete_journal(&self, owner: &OwnerId, journal: JournalId) -> Result<()> {
        let owner = owner.clone();
        self.aside(move |file| file.journals.delete(&owner, journal)).await
    }
}

#[async_trait]
impl WakeUps for RedbStore {
    async fn earliest(&self) -> Result<Vec<(OwnerId, String)>> {
        self.aside(|file| file.read(|transaction| records::least_keys(transaction, wake::SHELF))).await
    }

    async fn written(&self) {
        tokio::time::sleep(WAKE_UP_POLL).await;
    }
}
