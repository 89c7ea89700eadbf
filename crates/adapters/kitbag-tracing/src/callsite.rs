//! Callsites for fields whose keys are known only at run time.
//!
//! `tracing` needs an event's keys in `'static` metadata. Keys are constants of the program, so there are few distinct
//! lists of them, and the metadata for each list is created once and leaked.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock, PoisonError},
};

use kitbag_ports::Level;
use tracing::{
    Metadata,
    callsite::{Callsite, Identifier},
    field::FieldSet,
    metadata::Kind,
    subscriber::Interest,
};

pub(crate) const TARGET: &str = "kitbag";

/// The field that `tracing` keeps the message in.
pub(crate) const MESSAGE: &str = "message";

/// The name under which a field that is itself called `message` is sent.
pub(crate) const MESSAGE_FIELD: &str = "field.message";

struct Site(OnceLock<Metadata<'static>>);

impl Callsite for Site {
    // Ignored: interest is combined over all the dispatchers of a process, and a logger asks its own dispatcher each
    // time.
    fn set_interest(&self, _: Interest) {}

    fn metadata(&self) -> &Metadata<'_> {
        self.0.wait()
    }
}

pub(crate) fn tracing_level(level: Level) -> tracing::Level {
    match level {
        Level::Trace => tracing::Level::TRACE,
        Level::Debug => tracing::Level::DEBUG,
        Level::Info => tracing::Level::INFO,
        Level::Warn => tracing::Level::WARN,
        Level::Error => tracing::Level::ERROR,
    }
}

/// The metadata of an event with a message and then these keys.
pub(crate) fn with_keys(level: Level, keys: Vec<&'static str>) -> &'static Metadata<'static> {
    type Known = BTreeMap<(Level, Vec<&'static str>), &'static Metadata<'static>>;
    static KNOWN: Mutex<Known> = Mutex::new(BTreeMap::new());

    let mut new = None;
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let metadata = *known.entry((level, keys)).or_insert_with_key(|(_, keys)| {
        let site: &'static Site = new.insert(&*Box::leak(Box::new(Site(OnceLock::new()))));
        let keys = keys.iter().map(|&key| if key == MESSAGE { MESSAGE_FIELD } else { key });
        let fields =
            FieldSet::new([MESSAGE].into_iter().chain(keys).collect::<Vec<_>>().leak(), Identifier(site));
        let level = tracing_level(level);
        site.0.get_or_init(|| Metadata::new("event", TARGET, level, None, None, None, fields, Kind::EVENT))
    });
    // Release the lock first, since registering runs subscribers, which may log.
    drop(known);
    if let Some(site) = new {
        tracing::callsite::register(site);
    }
    metadata
}

/// The metadata of an event with a message alone, which is found without a lock.
pub(crate) fn bare(level: Level) -> &'static Metadata<'static> {
    static BARE: [OnceLock<&Metadata<'static>>; 5] = [const { OnceLock::new() }; 5];
    BARE[level as usize].get_or_init(|| with_keys(level, Vec::new()))
}
