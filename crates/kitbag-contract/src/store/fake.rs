//! A store in memory that keeps its records as JSON text.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use kitbag_core::{Change, Error, ErrorCode, LoadoutName, OwnerId, Result, Revision, Tool, ToolId};
use kitbag_ports::{
    CatalogStore, Commit, Manifest, RevisionInfo, ToolStamp, async_trait, pruned_revision, stale_commit,
    unknown_revision,
};
use serde::{Serialize, de::DeserializeOwned};

use super::fake_records::Records;
use crate::run::lock;

/// A store for tests. Clones share their state, as handles of one real store do.
///
/// Each record is written as JSON and parsed for each read, so what would not survive a real store does
/// not survive this one. Each commit lets other tasks run first, so that races show.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    catalogs: Arc<Mutex<HashMap<OwnerId, Vec<Arc<Snapshot>>>>>,
    /// For each catalog that has been pruned, the oldest revision that is left.
    oldest: Arc<Mutex<HashMap<OwnerId, Revision>>>,
    pub(super) records: Arc<Mutex<Records>>,
}

type Json = Arc<str>;

#[derive(Clone, Debug, Default)]
struct Snapshot {
    info: Json,
    tools: BTreeMap<ToolId, (ToolStamp, Json)>,
    connections: BTreeMap<ToolId, Json>,
    loadouts: BTreeMap<LoadoutName, Json>,
}

fn encode<T: Serialize + DeserializeOwned + PartialEq>(record: &T) -> Result<Json> {
    let json = serde_json::to_string(record).map_err(|error| unfit(&error))?;
    if decode::<T>(&json)? == *record { Ok(json.into()) } else { Err(unfit(&"it reads back changed")) }
}

fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| unfit(&error))
}

fn decode_all<K: Ord + Clone, T: DeserializeOwned>(records: &BTreeMap<K, Json>) -> Result<BTreeMap<K, T>> {
    records.iter().map(|(key, json)| Ok((key.clone(), decode(json)?))).collect()
}

fn unfit(cause: &dyn std::fmt::Display) -> Error {
    Error::new(ErrorCode::Store, format!("a record does not survive JSON: {cause}"))
        .with_hint("make its `Serialize` and `Deserialize` agree")
}

impl Snapshot {
    fn apply(&mut self, change: Change, revision: Revision) -> Result<()> {
        match change {
            Change::PutTool(tool) => {
                self.tools.insert(tool.id().clone(), (ToolStamp::new(&tool, revision), encode(&tool)?));
            }
            Change::RemoveTool(id) => drop(self.tools.remove(&id)),
            Change::PutConnection(id, connection) => drop(self.connections.insert(id, encode(&connection)?)),
            Change::PutLoadout(name, loadout) => drop(self.loadouts.insert(name, encode(&loadout)?)),
            Change::RemoveLoadout(name) => drop(self.loadouts.remove(&name)),
        }
        Ok(())
    }
}

impl MemoryStore {
    fn snapshot(&self, owner: &OwnerId, at: Revision) -> Result<Arc<Snapshot>> {
        let Some(index) = at.0.checked_sub(1) else { return Ok(Arc::default()) };
        if let Some(oldest) = lock(&self.oldest).get(owner).filter(|oldest| at < **oldest) {
            return Err(pruned_revision(at, *oldest));
        }
        let owners = lock(&self.catalogs);
        let line = owners.get(owner).map_or(&[][..], Vec::as_slice);
        let snapshot = usize::try_from(index).ok().and_then(|index| line.get(index));
        snapshot.cloned().ok_or_else(|| unknown_revision(at, Revision(line.len() as u64)))
    }
}

#[async_trait]
impl CatalogStore for MemoryStore {
    async fn head(&self, owner: &OwnerId) -> Result<Revision> {
        Ok(Revision(lock(&self.catalogs).get(owner).map_or(0, Vec::len) as u64))
    }

    async fn commit(&self, owner: &OwnerId, commit: Commit) -> Result<Revision> {
        tokio::task::yield_now().await;
        let mut owners = lock(&self.catalogs);
        let line = owners.entry(owner.clone()).or_default();
        if commit.base.0 != line.len() as u64 {
            return Err(stale_commit(commit.base, Revision(line.len() as u64)));
        }
        let info = commit.info();
        let mut next = line.last().map(|head| Snapshot::clone(head)).unwrap_or_default();
        next.info = encode(&info)?;
        for change in commit.changes {
            next.apply(change, info.revision)?;
        }
        line.push(Arc::new(next));
        Ok(info.revision)
    }

    async fn prune(&self, owner: &OwnerId, oldest: Revision) -> Result<()> {
        if self.snapshot(owner, oldest).is_ok() && oldest > Revision(0) {
            lock(&self.oldest).insert(owner.clone(), oldest);
        }
        Ok(())
    }

    async fn manifest(&self, owner: &OwnerId, at: Revision) -> Result<Manifest> {
        let snapshot = self.snapshot(owner, at)?;
        let mut manifest = Manifest::default();
        manifest.revision = at;
        manifest.tools = snapshot.tools.iter().map(|(id, (stamp, _))| (id.clone(), *stamp)).collect();
        manifest.connections = decode_all(&snapshot.connections)?;
        manifest.loadouts = decode_all(&snapshot.loadouts)?;
        Ok(manifest)
    }

    async fn tool(&self, owner: &OwnerId, id: &ToolId, at: Revision) -> Result<Option<Arc<Tool>>> {
        self.snapshot(owner, at)?.tools.get(id).map(|(_, json)| decode(json)).transpose()
    }

    async fn history(
        &self,
        owner: &OwnerId,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<Vec<RevisionInfo>> {
        let owners = lock(&self.catalogs);
        let line = owners.get(owner).map_or(&[][..], Vec::as_slice);
        let older = before.map_or(u64::MAX, |before| before.0.saturating_sub(1)).min(line.len() as u64);
        let pruned = lock(&self.oldest).get(owner).map_or(0, |oldest| oldest.0 - 1).min(older);
        line[pruned as usize..older as usize]
            .iter()
            .rev()
            .take(limit)
            .map(|snapshot| decode(&snapshot.info))
            .collect()
    }
}
