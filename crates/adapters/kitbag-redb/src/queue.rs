//! Group commit for records: the writes that arrive during one commit go together in the next.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kitbag_core::{Error, OwnerId, Result};
use kitbag_ports::Write;
use tokio::sync::oneshot;

use crate::{fault::Fault, file::StoreFile, records};

pub(crate) struct Request {
    pub(crate) owner: OwnerId,
    pub(crate) writes: Vec<Write>,
    pub(crate) answer: oneshot::Sender<Result<()>>,
}

/// The waiting requests. This is `None` unless a [`Committer`] is at work.
#[derive(Default)]
pub(crate) struct Queue(Mutex<Option<Vec<Request>>>);

impl Queue {
    fn waiting(&self) -> MutexGuard<'_, Option<Vec<Request>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The next batch. If there is none, the committer's work is over.
    fn take(&self) -> Option<Vec<Request>> {
        let mut waiting = self.waiting();
        let batch = waiting.take().filter(|batch| !batch.is_empty())?;
        *waiting = Some(Vec::new());
        Some(batch)
    }
}

/// Commits batches of the waiting requests. At most one exists for a file at a time.
#[must_use = "nothing is written until it runs"]
pub(crate) struct Committer(Option<Arc<StoreFile>>);

/// Queues `request`. If nobody is committing, the caller has to run the committer that this gives.
pub(crate) fn push(file: &Arc<StoreFile>, request: Request) -> Option<Committer> {
    let mut waiting = file.queue.waiting();
    let is_idle = waiting.is_none();
    waiting.get_or_insert_default().push(request);
    is_idle.then(|| Committer(Some(file.clone())))
}

impl Committer {
    /// Blocks until the queue is empty.
    pub(crate) fn run(mut self) {
        let mut next = self.0.as_ref().and_then(|file| file.queue.take());
        while let (Some(file), Some(batch)) = (&self.0, next) {
            let outcomes = commit(file, &batch);
            next = file.queue.take();
            if next.is_none() {
                // Let go of the file before answering. The last caller may then end the process, so the file has to be
                // closed by that caller and not by this thread.
                self.0 = None;
            }
            for (request, outcome) in batch.into_iter().zip(outcomes) {
                _ = request.answer.send(outcome);
            }
        }
    }
}

impl Drop for Committer {
    /// A runtime that shuts down drops work that has not begun. The requests then fail, and a later one starts a new committer.
    fn drop(&mut self) {
        if let Some(file) = &self.0 {
            *file.queue.waiting() = None;
        }
    }
}

fn commit(file: &StoreFile, batch: &[Request]) -> Vec<Result<(), Error>> {
    let committed = file.write(|transaction| {
        let made = records::write_each(transaction, batch.iter().map(|it| (&it.owner, &*it.writes)))?;
        // With nothing to store, there is no need to wait for the disk.
        if made.contains(&true) { Ok(made) } else { Err(Fault::RecordChanged) }
    });
    let outcome = |is_made| if is_made { Ok(()) } else { Err(Fault::RecordChanged.explain(&file.path)) };
    match committed {
        Ok(made) => made.into_iter().map(outcome).collect(),
        Err(error) => vec![Err(error); batch.len()],
    }
}
