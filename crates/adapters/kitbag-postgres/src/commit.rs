//! Group commit for records: the writes that arrive during one commit go together in the next.

use std::sync::Arc;

use kitbag_core::{JsonText, OwnerId, Result};
use kitbag_ports::{Write, wake};

use crate::{
    batches::Statement,
    connection::{Connection, Database, LOCK_SPACE, Scope, column, lock_numbers, unavailable},
    schema, wake_ups,
};

/// Each request may become a subtransaction, and PostgreSQL tracks only so many of those before it slows other sessions.
const REQUESTS_AT_ONCE: usize = 60;
/// A batch ends once it has this many bytes of values.
const BYTES_AT_ONCE: usize = 4 << 20;

pub(crate) struct Request {
    pub(crate) owner: OwnerId,
    pub(crate) writes: Vec<Write>,
}

/// Applies each request atomically. The result has the indexes of the requests that conflict.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Commit;

impl Statement for Commit {
    type Item = Request;
    type Answer = Arc<[usize]>;
    /// The last batch's connection, which is known to be alive, with the store's generation.
    type Kept = Option<(Connection, i64)>;

    fn batch_length<'a>(waiting: impl Iterator<Item = &'a Request>) -> usize {
        let (mut length, mut bytes) = (0, 0);
        for request in waiting.take(REQUESTS_AT_ONCE) {
            length += 1;
            bytes +=
                request.writes.iter().map(|write| Step::of(write).value.map_or(0, str::len)).sum::<usize>();
            if bytes >= BYTES_AT_ONCE {
                break;
            }
        }
        length
    }

    async fn run(
        &self,
        database: &Database,
        batch: Vec<Request>,
        kept: &mut Self::Kept,
    ) -> Result<Arc<[usize]>> {
        Ok(commit(database, &batch, kept).await?.into_iter().map(|place| place as usize).collect())
    }
}

/// One write, as the function `kitbag.write` takes it.
struct Step<'a> {
    kind: &'static str,
    shelf: &'static str,
    key: &'a [u8],
    expected: Option<&'a str>,
    value: Option<&'a str>,
    count: i64,
}

impl<'a> Step<'a> {
    fn of(write: &'a Write) -> Self {
        let text = |value: &'a Option<JsonText>| value.as_ref().map(JsonText::as_str);
        let (kind, shelf, key, expected, value, count) = match write {
            Write::Set { shelf, key, value } => ("set", shelf, &**key, None, text(value), 0),
            Write::Swap { shelf, key, expected, value } => {
                ("swap", shelf, &**key, text(expected), text(value), 0)
            }
            Write::Append { shelf, value, count } => {
                ("append", shelf, "", None, Some(value.as_str()), count.get())
            }
            Write::DeleteBefore { shelf, key } => ("delete before", shelf, &**key, None, None, 0),
        };
        Self { kind, shelf: shelf.0, key: key.as_bytes(), expected, value, count: count.into() }
    }
}

/// Writes a batch, and returns the indexes of the requests that conflict. The batch locks its shelves, so appended
/// numbers follow the order of commits.
async fn commit(
    database: &Database,
    batch: &[Request],
    kept: &mut Option<(Connection, i64)>,
) -> Result<Vec<i32>> {
    let (mut requests, mut owners, mut steps) = (Vec::new(), Vec::new(), Vec::new());
    for (number, request) in (0_i32..).zip(batch) {
        for write in &request.writes {
            requests.push(number);
            owners.push(request.owner.as_str());
            steps.push(Step::of(write));
        }
    }
    let scopes = owners.iter().zip(&steps).map(|(owner, step)| Scope::Shelf { owner, shelf: step.shelf });
    let locks = lock_numbers(&scopes.collect::<Vec<_>>());
    let (kinds, shelves, keys): (Vec<_>, Vec<_>, Vec<_>) =
        steps.iter().map(|it| (it.kind, it.shelf, it.key)).collect();
    let (expected, values, counts): (Vec<_>, Vec<_>, Vec<_>) =
        steps.iter().map(|it| (it.expected, it.value, it.count)).collect();

    // Checking the connection also detects one that died in the pool. That has to happen now, since a write that has
    // been sent cannot be retried.
    let (mut connection, generation) = match kept.take() {
        Some(kept) => kept,
        None => database.checked_connection().await?,
    };
    let wakes = steps.iter().any(|step| step.shelf == wake::SHELF.0 && step.value.is_some());
    let notice = if wakes { format!(", pg_notify('{}', '')", wake_ups::CHANNEL) } else { String::new() };
    let sql = format!("SELECT kitbag.write($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12){notice}");
    let format = schema::VERSION.cast_signed();
    let rows = connection
        .query(
            &sql,
            &[
                &format,
                &generation,
                &LOCK_SPACE,
                &locks,
                &requests,
                &owners,
                &kinds,
                &shelves,
                &keys,
                &expected,
                &values,
                &counts,
            ],
        )
        .await?;
    match rows.first().map(|row| column(row, 0)).transpose()?.flatten() {
        Some(conflicts) => {
            *kept = Some((connection, generation));
            Ok(conflicts)
        }
        None => {
            // The format or the generation has changed. Checking again gives the error that says which.
            drop(connection);
            database.checked_connection().await?;
            Err(unavailable(&database.url, "it is being replaced"))
        }
    }
}
