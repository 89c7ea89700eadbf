//! Lets callers who ask the same question share one statement, as all calls do with their token and the newest revision.
//!
//! Nobody gets the answer of a statement that was sent before they asked, so each sees all that was committed by then.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kitbag_core::Result;
use tokio::sync::oneshot;
use tokio_postgres::{Row, types::ToSql};

use crate::connection::{Database, unavailable};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Parameter {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<&str> for Parameter {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Parameter {
    fn as_sql(&self) -> &(dyn ToSql + Sync) {
        match self {
            Self::Text(text) => text,
            Self::Bytes(bytes) => bytes,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Question {
    sql: String,
    parameters: Vec<Parameter>,
}

type Asker = oneshot::Sender<Result<Arc<[Row]>>>;

/// Each question that has a [`Reader`] at work, with those who wait for its next statement.
#[derive(Clone, Default)]
pub(crate) struct SharedReads(Arc<Mutex<HashMap<Arc<Question>, Vec<Asker>>>>);

impl SharedReads {
    pub(crate) async fn read(
        &self,
        database: &Database,
        sql: &str,
        parameters: Vec<Parameter>,
    ) -> Result<Arc<[Row]>> {
        let (question, (asker, answer)) =
            (Arc::new(Question { sql: sql.to_owned(), parameters }), oneshot::channel());
        let is_first = {
            let mut waiting = self.waiting();
            let is_first = !waiting.contains_key(&question);
            waiting.entry(question.clone()).or_default().push(asker);
            is_first
        };
        if is_first {
            // A task of its own goes on even if this caller is dropped, or is not polled.
            tokio::spawn(Reader { reads: self.clone(), question, is_done: false }.run(database.clone()));
        }
        answer.await.map_err(|_| unavailable(&database.url, "the read was cut off"))?
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<Arc<Question>, Vec<Asker>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The duty to answer all who ask one question.
struct Reader {
    reads: SharedReads,
    question: Arc<Question>,
    is_done: bool,
}

impl Reader {
    async fn run(mut self, database: Database) {
        let question = self.question.clone();
        let parameters: Vec<_> = question.parameters.iter().map(Parameter::as_sql).collect();
        while let Some(mut askers) = self.next_askers() {
            let rows = database.read(&question.sql, &parameters).await.map(Arc::from);
            if rows.is_err() {
                // These have waited for that failure, and would otherwise wait for one of their own.
                askers
                    .extend(self.reads.waiting().get_mut(&question).map(std::mem::take).unwrap_or_default());
            }
            askers.into_iter().for_each(|asker| _ = asker.send(rows.clone()));
        }
    }

    /// If nobody waits, the reader's work is over.
    fn next_askers(&mut self) -> Option<Vec<Asker>> {
        let mut waiting = self.reads.waiting();
        let askers = waiting.get_mut(&self.question).map(std::mem::take).filter(|askers| !askers.is_empty());
        if askers.is_none() {
            waiting.remove(&self.question);
            self.is_done = true;
        }
        askers
    }
}

impl Drop for Reader {
    /// A runtime that shuts down drops its tasks. Those who wait then fail, and later ones start anew.
    fn drop(&mut self) {
        if !self.is_done {
            self.reads.waiting().remove(&self.question);
        }
    }
}
