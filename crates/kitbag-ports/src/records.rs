//! Small records that processes share, outside any revision.

use std::{
    fmt,
    num::NonZeroU32,
    sync::atomic::{AtomicU64, Ordering},
};

use async_trait::async_trait;
use kitbag_core::{Error, ErrorCode, JsonText, OwnerId, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Keeps each owner's working records, such as the health of running tools, as JSON by shelf and key.
///
/// The engine gives each shelf its meaning, so a store need not change when Kitbag gains a kind of record.
/// Owners and shelves share nothing. What one handle has written, the next read of every other handle sees.
#[async_trait]
pub trait RecordStore: Send + Sync + 'static {
    /// One record, exactly as it was written.
    async fn record(&self, owner: &OwnerId, shelf: Shelf, key: &str) -> Result<Option<JsonText>>;

    /// The records that `scan` selects, with their keys, in the order of the keys' bytes.
    async fn records(&self, owner: &OwnerId, shelf: Shelf, scan: &Scan) -> Result<Vec<(String, JsonText)>>;

    /// Makes all the writes, in order, durably and as one, or none of them.
    ///
    /// It fails with `ErrorCode::Conflict` if a [`Write::Swap`] finds something other than what it expects.
    async fn write(&self, owner: &OwnerId, writes: Vec<Write>) -> Result<()>;

    /// Announces this process to the others, for as long as the presence is held and the process lives.
    async fn announce(&self) -> Result<Presence>;

    /// Whether a presence is still held. It is false as soon as its process has died, however it died.
    async fn is_present(&self, id: PresenceId) -> Result<bool>;

    /// The store's [`WakeUps`](crate::wake::WakeUps), through which workers find the runs that are due. Without them,
    /// a run goes on only when it is resumed.
    fn wake_ups(&self) -> Option<&dyn crate::wake::WakeUps> {
        None
    }

    /// Appends an entry to a journal, and creates the journal if it does not exist.
    ///
    /// The entry has to survive a crash of this process, but need not survive a crash of the machine. Every call that
    /// can change something waits for this, so a store that can append without a flush should do so. By default the
    /// four journal methods keep each entry as a record.
    async fn append_to_journal(&self, owner: &OwnerId, journal: JournalId, entry: &JsonText) -> Result<()> {
        let (shelf, key) = journal.next_record();
        self.write(owner, vec![Write::Set { shelf, key, value: Some(entry.clone()) }]).await
    }

    /// The ids of the owner's journals, in order.
    async fn journals(&self, owner: &OwnerId) -> Result<Vec<JournalId>> {
        let (mut journals, mut after) = (Vec::new(), None);
        while let Some((key, _)) =
            self.records(owner, JournalId::SHELF, &Scan::default().after(after).limit(1)).await?.pop()
        {
            let name = key.split('/').next().unwrap_or_default();
            journals.extend(JournalId::named(name));
            after = Some(format!("{name}/~"));
        }
        Ok(journals)
    }

    /// The entries of a journal, oldest first. One that was cut off while it was written is left out.
    async fn read_journal(&self, owner: &OwnerId, journal: JournalId) -> Result<Vec<JsonText>> {
        let entries = self.records(owner, JournalId::SHELF, &Scan::of(format!("{journal}/"))).await?;
        Ok(entries.into_iter().map(|(_, entry)| entry).collect())
    }

    /// Deletes a journal. Deleting what is absent is no error.
    async fn delete_journal(&self, owner: &OwnerId, journal: JournalId) -> Result<()> {
        let entries = self.records(owner, JournalId::SHELF, &Scan::of(format!("{journal}/"))).await?;
        let deletions =
            entries.into_iter().map(|(key, _)| Write::Set { shelf: JournalId::SHELF, key, value: None });
        self.write(owner, deletions.collect()).await
    }
}

/// Names a journal: entries that one process appends, and that others read if it dies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JournalId {
    /// The only process that appends to it.
    pub writer: PresenceId,
    /// The journal's sequence number among that process's journals.
    pub number: u64,
}

impl JournalId {
    /// Where the default journal methods keep entries.
    pub const SHELF: Shelf = Shelf("journals");

    /// The journal that displays as `name`.
    pub fn named(name: &str) -> Option<Self> {
        let (writer, number) = name.split_once('-')?;
        Some(Self { writer: PresenceId(writer.parse().ok()?), number: number.parse().ok()? })
    }

    /// The shelf and key for the journal's next entry. A store that overrides only [`RecordStore::append_to_journal`]
    /// writes there, so that the other default methods find the entry.
    pub fn next_record(self) -> (Shelf, String) {
        static ENTRIES: AtomicU64 = AtomicU64::new(0);
        (Self::SHELF, self.record_key(ENTRIES.fetch_add(1, Ordering::Relaxed)))
    }

    /// The key of an entry on [`Self::SHELF`]. Later entries have higher numbers.
    pub fn record_key(self, entry: u64) -> String {
        format!("{self}/{entry:020}")
    }

    /// The journal that a key on [`Self::SHELF`] belongs to.
    pub fn of_record(key: &str) -> Option<Self> {
        Self::named(key.split_once('/')?.0)
    }
}

impl fmt::Display for JournalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:020}-{:020}", self.writer.0, self.number)
    }
}

/// Converts a value to and from the JSON of a record. Every type that is `Serialize` and `DeserializeOwned` has this trait.
pub trait Record: Serialize + DeserializeOwned {
    /// The value as JSON text.
    fn encode(&self) -> Result<JsonText> {
        let text = serde_json::value::to_raw_value(self).map(JsonText::from);
        text.map_err(|error| Error::new(ErrorCode::Store, format!("a record cannot be encoded: {error}")))
    }

    /// Parses the text of a stored record.
    fn decode(text: &JsonText) -> Result<Self> {
        serde_json::from_str(text.as_str()).map_err(|error| {
            Error::new(ErrorCode::Store, format!("a stored record cannot be read: {error}"))
                .with_hint("a newer Kitbag may have written it; upgrade this one")
        })
    }
}

impl<T: Serialize + DeserializeOwned> Record for T {}

/// One kind of record: a short name of lower-case ASCII letters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shelf(pub &'static str);

/// Which records of a shelf to read. The default is all, from the least key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scan {
    /// Only keys that start with this.
    pub prefix: String,
    /// Only keys that come after this one in the scan's direction.
    pub after: Option<String>,
    /// From the greatest key down.
    pub backwards: bool,
    /// At most this many.
    pub limit: Option<usize>,
}

impl Scan {
    /// The keys that start with `prefix`.
    pub fn of(prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..Self::default() }
    }

    /// Starts after `key`, if there is one.
    #[must_use]
    pub fn after(self, key: Option<String>) -> Self {
        Self { after: key, ..self }
    }

    /// Goes from the greatest key down.
    #[must_use]
    pub fn backwards(self) -> Self {
        Self { backwards: true, ..self }
    }

    /// Stops after `limit` records.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }
}

/// One change of a shelf. A store refuses a key of more than 1,024 bytes, or with NUL.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Write {
    /// Puts `value` under `key`, or with `None` deletes what is there.
    Set { shelf: Shelf, key: String, value: Option<JsonText> },
    /// Like `Set`, but only if the record is `expected`, to the byte, or is absent if that is `None`.
    Swap { shelf: Shelf, key: String, expected: Option<JsonText>, value: Option<JsonText> },
    /// Takes the shelf's next `count` numbers, and puts `value` under the last, written as 20 digits. Numbers
    /// start at 1, rise in the order in which writes take effect, and are not used again after a deletion.
    Append { shelf: Shelf, value: JsonText, count: NonZeroU32 },
    /// Deletes every record whose key is less than `key`.
    DeleteBefore { shelf: Shelf, key: String },
}

impl Write {
    /// Fails if this would store a key that no store takes.
    pub fn check_key(&self) -> Result<()> {
        const MAX_KEY_BYTES: usize = 1024;
        match self {
            Self::Set { key, .. } | Self::Swap { key, .. }
                if key.len() > MAX_KEY_BYTES || key.contains('\0') =>
            {
                let message = format!("a record's key is over {MAX_KEY_BYTES} bytes or holds NUL");
                Err(Error::new(ErrorCode::Store, message).with_hint("use a shorter key, without NUL"))
            }
            _ => Ok(()),
        }
    }
}

/// The error for a [`Write::Swap`] that did not find the record that it expected.
pub fn changed_record() -> Error {
    Error::new(ErrorCode::Conflict, "a record was changed by another writer").with_hint("try again")
}

/// Names one [`Presence`]. A store never gives the same id to two presences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PresenceId(pub u64);

/// Tells other processes that this one is alive, until it is dropped.
#[must_use = "the presence ends when this is dropped"]
pub struct Presence {
    id: PresenceId,
    _guard: Box<dyn Send + Sync>,
}

impl Presence {
    /// A presence that lasts as long as `guard`.
    pub fn new(id: PresenceId, guard: impl Send + Sync + 'static) -> Self {
        Self { id, _guard: Box::new(guard) }
    }

    /// The id that other processes pass to [`RecordStore::is_present`].
    pub fn id(&self) -> PresenceId {
        self.id
    }
}
