//! Reads a whole store, to find damage before a call runs into it.

use std::path::Path;

use redb::{ReadTransaction, ReadableDatabase, ReadableTable};

use crate::{
    backend::Backend,
    catalog,
    checksum::Row,
    fault::{Fault, contain},
    file,
    format::{self, ENTRIES, HISTORY, RECORDS, TOOLS},
    records,
};

/// Checks redb's checksum of every page, and ours of every row. Only ours detects a row that was damaged before its
/// page was last written.
pub(crate) fn check(path: &Path) -> Result<(), Fault> {
    contain(|| {
        let backend = Backend::to_read(path)?;
        let database =
            file::builder().set_check_integrity_on_open(true).open_read_only_with_backend(backend)?;
        check_rows(&database.begin_read()?)
    })
}

fn check_rows(transaction: &ReadTransaction) -> Result<(), Fault> {
    let (format, meta) = (format::of(transaction)?, format::checked_meta(transaction)?);
    for owner in format::heads(&meta)?.keys() {
        let (head, _) = catalog::head_and_commits(transaction, owner, format::generation(&meta)?)?;
        for id in catalog::manifest(transaction, owner, head)?.tools.keys() {
            catalog::tool_record(transaction, owner.as_str(), id.as_str(), head)?;
        }
    }
    for row in transaction.open_table(HISTORY)?.iter()? {
        let (key, line) = row?;
        Row::History(key.value()).open(line.value(), format)?;
    }
    for row in transaction.open_table(ENTRIES)?.iter()? {
        let (key, entry) = row?;
        Row::Entry(key.value()).open(entry.value(), format)?;
    }
    for row in transaction.open_table(TOOLS)?.iter()? {
        let (key, tool) = row?;
        if let Some(tool) = tool.value() {
            Row::Tool(key.value()).open(tool, format)?;
        }
    }
    let Some(table) = format::optional(transaction.open_table(RECORDS))? else { return Ok(()) };
    for row in table.iter()? {
        let (key, text) = row?;
        records::decode(key.value(), text.value(), format)?;
    }
    Ok(())
}
