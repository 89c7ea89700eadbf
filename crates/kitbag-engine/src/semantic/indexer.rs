//! Embeds the actions that have no vector yet, in one process at a time.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Passages, Result, Visible};
use kitbag_ports::{Presence, PresenceId, Record as _, Shelf, Write};
use tokio::time::Instant;

use super::embed;
use crate::{
    PreparedView, Toolbox, ViewRequest,
    records::Records,
    vectors::{self, ActionVectors, Model, Vector},
};

/// Holds the presence of whoever indexes, under [`HOLDER`].
const INDEXING: Shelf = Shelf("indexing");
const HOLDER: &str = "holder";
const TURN_POLL: Duration = Duration::from_millis(250);
/// How long [`IfBusy::WaitBriefly`] waits. It is enough for a server to load its model and index an edit, which the
/// server starts on as soon as it sees the edit.
const BRIEF_WAIT: Duration = Duration::from_secs(5);
/// How many actions are embedded and stored together, and so the most that an interruption loses.
const BATCH: usize = 32;

/// The progress of indexing the actions that had no vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexProgress {
    /// How many of them have a stored vector now.
    pub done: usize,
    /// How many there are.
    pub total: usize,
}

/// What to do while another process indexes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfBusy {
    Wait,
    WaitBriefly,
}

/// The store keys of a view's vectors.
struct Wanted {
    /// One key prefix for each tool.
    prefixes: Vec<String>,
    /// For each action, its own key and then those of its example queries.
    keys: Vec<Vec<String>>,
}

impl Toolbox {
    /// Indexes the actions of every connected tool, also as each loadout words them, and deletes all other
    /// vectors. It gives the number of actions.
    pub async fn index(&self, mut progress: impl FnMut(IndexProgress) + Send) -> Result<usize> {
        let (model, mut kept) = (self.search_model()?, HashSet::new());
        let mut views = vec![self.prepare(ViewRequest::default()).await?];
        for name in self.loadouts().await?.into_keys() {
            views.push(self.prepare(ViewRequest::named(name)).await?);
        }
        for view in &views {
            view.fill(&model, IfBusy::Wait, &mut progress).await?;
            kept.extend(view.wanted(&model).await?.keys.into_iter().flatten());
        }
        vectors::prune(&self.0.records, &kept).await?;
        Ok(views[0].actions().len())
    }
}

impl PreparedView {
    /// Indexes the view's actions that are not indexed yet, for a program that exits too soon for background indexing.
    /// It fails with `Busy` if there are such actions and another process keeps indexing for five seconds.
    pub async fn index(&self, progress: impl FnMut(IndexProgress) + Send) -> Result<()> {
        self.fill(&self.0.toolbox.search_model()?, IfBusy::WaitBriefly, progress).await
    }

    /// Loads the view's vectors from the store, and says whether all were there.
    pub(super) async fn load(&self, model: &Model) -> Result<bool> {
        if self.0.embedded.under(model).is_some() {
            return Ok(true);
        }
        let wanted = self.wanted(model).await?;
        Ok(self.adopt(model, &wanted, &vectors::read(&self.0.toolbox.0.records, &wanted.prefixes).await?))
    }

    pub(super) async fn fill(
        &self,
        model: &Model,
        if_busy: IfBusy,
        mut progress: impl FnMut(IndexProgress) + Send,
    ) -> Result<()> {
        if self.load(model).await? {
            return Ok(());
        }
        let records = &self.0.toolbox.0.records;
        let _turn = take_turn(records, if_busy).await?;
        let wanted = self.wanted(model).await?;
        let mut known = vectors::read(records, &wanted.prefixes).await?;
        let mut seen = HashSet::new();
        let missing: Vec<(&Vec<String>, &Visible)> = (wanted.keys.iter().zip(self.actions()))
            .filter(|(keys, _)| keys.iter().any(|key| !known.contains_key(key)) && seen.insert(*keys))
            .collect();
        let mut state = IndexProgress { done: 0, total: missing.len() };
        progress(state);
        for batch in missing.chunks(BATCH) {
            let (keys, passages): (Vec<_>, Vec<_>) = (batch.iter())
                .flat_map(|(keys, entry)| keys.iter().zip(Passages::of_action_and_examples(entry)))
                .filter(|(key, _)| !known.contains_key(*key))
                .unzip();
            let mut writes = Vec::new();
            for (key, numbers) in keys.into_iter().zip(embed(model, &passages).await?) {
                let vector = Vector::new(&numbers);
                writes.push(vector.put(key)?);
                known.insert(key.clone(), vector);
            }
            records.write(writes).await?;
            state.done += batch.len();
            progress(state);
        }
        self.adopt(model, &wanted, &known);
        Ok(())
    }

    /// Computes the keys of the view's vectors. That reads every schema, so it runs on a blocking thread.
    async fn wanted(&self, model: &Model) -> Result<Wanted> {
        let (view, model) = (self.clone(), model.clone());
        let work = move || {
            let mut wanted = Wanted { prefixes: Vec::new(), keys: Vec::new() };
            for actions in view.actions_by_tool() {
                let prefix = vectors::prefix(model.id(), actions[0].tool.id());
                let keys = |entry| {
                    Passages::of_action_and_examples(entry).map(|it| vectors::key(&prefix, &it)).collect()
                };
                wanted.keys.extend(actions.iter().map(keys));
                wanted.prefixes.push(prefix);
            }
            wanted
        };
        let ended = |cause| Error::new(ErrorCode::Cancelled, format!("indexing has stopped: {cause}"));
        tokio::task::spawn_blocking(work).await.map_err(ended)
    }

    fn adopt(&self, model: &Model, wanted: &Wanted, known: &HashMap<String, Vector>) -> bool {
        let vectors =
            |keys: &Vec<String>| keys.iter().map(|key| known.get(key).cloned()).collect::<Option<_>>();
        let all = wanted.keys.iter().map(|keys| vectors(keys).map(ActionVectors)).collect();
        let Some(all) = all else { return false };
        *self.0.embedded.ready.lock() = Some((model.id().to_owned(), all));
        true
    }
}

/// Waits until no other process is indexing, and claims that job until the presence is dropped. Each agent has its own
/// server, and without this all would index a new tool at once.
async fn take_turn(records: &Records, if_busy: IfBusy) -> Result<Presence> {
    let (presence, began) = (records.announce().await?, Instant::now());
    loop {
        let expected = records.get(INDEXING, HOLDER).await?;
        let is_taken = match &expected {
            Some(holder) => records.is_present(PresenceId::decode(holder)?).await?,
            None => false,
        };
        let value = Some(presence.id().encode()?);
        let claim = Write::Swap { shelf: INDEXING, key: HOLDER.to_owned(), expected, value };
        if !is_taken && records.try_write(vec![claim]).await? {
            return Ok(presence);
        }
        if if_busy == IfBusy::WaitBriefly && began.elapsed() >= BRIEF_WAIT {
            return Err(busy());
        }
        tokio::time::sleep(TURN_POLL).await;
    }
}

pub(super) fn busy() -> Error {
    Error::new(ErrorCode::Busy, "some actions are still being indexed").with_hint("search again in a moment")
}
