//! Lets callers share statements: what is asked while one runs goes together in the next.
//!
//! Nobody gets the answer of a statement that was sent before they asked, so each sees all that was committed by then.

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kitbag_core::Result;
use tokio::sync::oneshot;

use crate::connection::{Database, unavailable};

/// A statement that can serve many callers at once. Those who give equal ones share it.
pub(crate) trait Statement: Eq + Hash + Send + Sync + 'static {
    /// What each caller adds to it.
    type Item: Send + 'static;
    /// What all of its callers get.
    type Answer: Clone + Send + 'static;
    /// What one batch leaves for the next, if that follows at once.
    type Kept: Default + Send;

    /// How many of the `waiting` go in the next batch. It has to be at least one.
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

/// An item, and the way to give its caller its place in the batch and the batch's answer.
type Waiter<S> = (<S as Statement>::Item, oneshot::Sender<Result<(usize, <S as Statement>::Answer)>>);
type Waiting<S> = HashMap<Arc<S>, VecDeque<Waiter<S>>>;

/// Each statement that has a [`Runner`] at work, with those who wait for its next batch.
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
    /// Adds `item` to the next batch of `statement`. It gives the item's place there, and that batch's answer.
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
            // A task of its own goes on even if this caller is dropped, or is not polled.
            tokio::spawn(Runner { batches: self.clone(), statement, is_done: false }.run(database.clone()));
        }
        answered.await.map_err(|_| unavailable(&database.url, "the statement was cut off"))?
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting<S>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The duty to answer all who wait for one statement.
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
                // These have waited for that failure, and would otherwise wait for one of their own.
                let others = self.batches.waiting().get_mut(&self.statement).map(std::mem::take);
                callers.extend(others.into_iter().flatten().map(|(_, caller)| caller));
            }
            for (place, caller) in callers.into_iter().enumerate() {
                _ = caller.send(outcome.clone().map(|answer| (place, answer)));
            }
        }
    }

    /// If nobody waits, the runner's work is over.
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
    /// A runtime that shuts down drops its tasks. Those who wait then fail, and later ones start anew.
    fn drop(&mut self) {
        if !self.is_done {
            self.batches.waiting().remove(&self.statement);
        }
    }
}
