//! Batches statements: the requests that arrive while one statement runs are sent together in the next.
//!
//! No caller gets the result of a statement that was sent before it asked, so each sees all that was committed by then.

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kitbag_core::Result;
use tokio::sync::oneshot;

use crate::connection::{Database, unavailable};

/// A statement that can serve many callers at once. Callers whose statements compare equal share a batch.
pub(crate) trait Statement: Eq + Hash + Send + Sync + 'static {
    /// What each caller adds to the batch.
    type Item: Send + 'static;
    /// The result, which all callers of a batch share.
    type Answer: Clone + Send + 'static;
    /// State that one batch passes to the next, if the next follows at once.
    type Kept: Default + Send;

    /// How many of the `waiting` items go in the next batch. This must be at least one.
    fn batch_length<'a>(waiting: impl Iterator<Item = &'a Self::Item>) -> usize {
        waiting.count()
    }

    fn run(
        &self,
        database: &Database,
        items: Vec<Self::Item>,
        kept: &mut Self::Kept,
    ) -> impl Future<Output = Result<Self::Answer>> + Send;
}

/// An item, and the channel on which its caller gets the item's index in the batch and the batch's result.
type Waiter<S> = (<S as Statement>::Item, oneshot::Sender<Result<(usize, <S as Statement>::Answer)>>);
type Waiting<S> = HashMap<Arc<S>, VecDeque<Waiter<S>>>;

/// The statements that have an active [`Runner`], each with the callers that wait for its next batch.
pub(crate) struct Batches<S: Statement>(Arc<Mutex<Waiting<S>>>);

impl<S: Statement> Default for Batches<S> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<S: Statement> Clone for Batches<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Statement> Batches<S> {
    /// Adds `item` to the next batch of `statement`. Returns the item's index in that batch, and the batch's result.
    pub(crate) async fn join(
        &self,
        database: &Database,
        statement: S,
        item: S::Item,
    ) -> Result<(usize, S::Answer)> {
        let (statement, (answer, answered)) = (Arc::new(statement), oneshot::channel());
        let is_first = {
            let mut waiting = self.waiting();
            let is_first = !waiting.contains_key(&statement);
            waiting.entry(statement.clone()).or_default().push_back((item, answer));
            is_first
        };
        if is_first {
            // The runner is a separate task, so that it goes on even if this caller is dropped or is not polled.
            tokio::spawn(Runner { batches: self.clone(), statement, is_done: false }.run(database.clone()));
        }
        answered.await.map_err(|_| unavailable(&database.url, "the statement was cut off"))?
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting<S>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs batches of one statement until no caller is left waiting.
struct Runner<S: Statement> {
    batches: Batches<S>,
    statement: Arc<S>,
    is_done: bool,
}

impl<S: Statement> Runner<S> {
    async fn run(mut self, database: Database) {
        let mut kept = S::Kept::default();
        while let Some(batch) = self.next_batch() {
            let (items, mut callers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            let outcome = self.statement.run(&database, items, &mut kept).await;
            if outcome.is_err() {
                // Fail the queued callers too. They have waited through this failure, and would otherwise wait for a second.
                let others = self.batches.waiting().get_mut(&self.statement).map(std::mem::take);
                callers.extend(others.into_iter().flatten().map(|(_, caller)| caller));
            }
            for (place, caller) in callers.into_iter().enumerate() {
                _ = caller.send(outcome.clone().map(|answer| (place, answer)));
            }
        }
    }

    /// Takes the next batch from the queue. If the queue is empty, marks the runner as done.
    fn next_batch(&mut self) -> Option<Vec<Waiter<S>>> {
        let mut waiting = self.batches.waiting();
        let Some(queue) = waiting.get_mut(&self.statement).filter(|queue| !queue.is_empty()) else {
            waiting.remove(&self.statement);
            self.is_done = true;
            return None;
        };
        let length = S::batch_length(queue.iter().map(|(item, _)| item));
        Some(queue.drain(..length).collect())
    }
}

impl<S: Statement> Drop for Runner<S> {
    /// A runtime that shuts down drops its tasks. The waiting callers then fail, and a later caller starts a new runner.
    fn drop(&mut self) {
        if !self.is_done {
            self.batches.waiting().remove(&self.statement);
        }
    }
}
