//! The runs and sessions that a run or a session has begun, so that they end with it.

use futures_util::future::BoxFuture;
use kitbag_core::{ErrorCode, Result};
use kitbag_ports::{Record, Shelf, Write, wake::Job};

use super::questions;
use crate::Toolbox;

/// Unfinished children, keyed by `<parent>/<child>`.
const CHILDREN: Shelf = Shelf("children");

/// The write that lists `child` among the unfinished children of `parent`.
pub(super) fn note(parent: &Job, child: &Job) -> Result<Write> {
    Ok(Write::Set { shelf: CHILDREN, key: format!("{parent}/{child}"), value: Some(child.encode()?) })
}

/// The write that takes `child` off that list.
pub(super) fn forget(parent: &Job, child: &Job) -> Write {
    Write::Set { shelf: CHILDREN, key: format!("{parent}/{child}"), value: None }
}

/// Cancels the children of a job that has ended, and deletes the answers that were left for it.
pub(crate) fn end_family<'a>(toolbox: &'a Toolbox, parent: &'a Job) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let records = &toolbox.0.records;
        let mut writes = questions::deletions(records, parent).await?;
        for (_, child) in records.under::<Job>(CHILDREN, &format!("{parent}/")).await? {
            let cancelled = match (&child, &toolbox.0.agents) {
                (Job::Run(id), _) => toolbox.cancel_script_run(id).await.map(drop),
                (Job::Session(id), Some(agents)) => agents.cancel(toolbox, id).await,
                _ => Ok(()),
            };
            match cancelled {
                Err(error) if error.code() != ErrorCode::UnknownRun => return Err(error),
                _ => writes.push(forget(parent, &child)),
            }
        }
        records.write(writes).await
    })
}
