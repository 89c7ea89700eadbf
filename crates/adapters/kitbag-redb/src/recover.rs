//! Replaces a damaged store with one made of the copy beside it, and of the records that can still be read.

use std::{collections::HashMap, fs, io, path::Path, time::SystemTime};

use kitbag_copy::Recovered;
use redb::{ReadTransaction, ReadableDatabase, ReadableTable, WriteTransaction};

use crate::{
    catalog::{Rows, Start},
    check::check,
    checksum::Row,
    copy, create,
    fault::{Fault, contain},
    file,
    format::{self, APPENDED, COMMITS, Format, GENERATION, META, RECORDS},
    write_lock::WriteLock,
};

pub(crate) fn recover(path: &Path) -> Result<Recovered, Fault> {
    if !copy::beside(path).folder().is_dir() {
        return Err(Fault::NoCopy);
    }
    // Opening repairs what a crash has left, and makes an empty store where there is none.
    let opened = contain(|| {
        let reader = file::open_reader(path)?;
        check(path)?;
        Ok(format::heads(&format::checked_meta(&reader.begin_read()?)?)?.len())
    });
    let was = identity(path);
    match opened {
        Ok(1..) => return Err(Fault::NotDamaged),
        Err(fault) if !fault.is_damage() => return Err(fault),
        _ => {}
    }
    let _lock = WriteLock::take(path)?;
    // Another process may have recovered the store while this one waited for the lock.
    if identity(path) != was {
        return Err(Fault::NotDamaged);
    }
    let catalogs = copy::beside(path).read_all().map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => Fault::NoCopy,
        _ => error.into(),
    })?;
    let generation = catalogs.iter().map(|(label, _)| label.generation).max().unwrap_or_default();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (set_aside, mut recovered) =
        (path.with_added_extension(format!("damaged-{}", now.as_millis())), Recovered::default());

    let draft = tempfile::Builder::new().prefix(".recovering-").tempfile_in(path.parent().unwrap_or(path))?;
    let database = file::builder().create(draft.path())?;
    let transaction = database.begin_write()?;
    format::initialize(&transaction)?;
    let mut meta = transaction.open_table(META)?;
    meta.insert(GENERATION, generation)?;
    // The count of commits must never repeat, and the old one may be lost.
    meta.insert(COMMITS, u64::try_from(now.as_micros()).unwrap_or_default())?;
    drop(meta);
    for (label, commit) in &catalogs {
        Rows::encode(commit)?.write(&transaction, &label.owner, path, Start::Anywhere)?;
        recovered.count(commit);
    }
    salvage(path, &transaction, &mut recovered)?;
    transaction.commit()?;
    let reading = database.begin_read()?;
    copy::renew_all(path, &reading)?;
    drop(reading);
    database.close()?;

    fs::rename(path, &set_aside)?;
    recovered.set_aside = Some(set_aside);
    draft.persist(path).map_err(io::Error::from)?;
    create::sync(path.parent().unwrap_or(path))?;
    Ok(recovered)
}

/// A number that tells the file at `path` from another that takes its place. On Windows an open file cannot be replaced.
pub(crate) fn identity(path: &Path) -> Option<u64> {
    #[cfg(unix)]
    return fs::metadata(path).ok().map(|file| std::os::unix::fs::MetadataExt::ino(&file));
    #[cfg(not(unix))]
    fs::metadata(path).ok().map(|_| 0)
}

/// Copies the records that pass their checksums.
fn salvage(path: &Path, transaction: &WriteTransaction, recovered: &mut Recovered) -> Result<(), Fault> {
    let (mut records, mut numbers) = (transaction.open_table(RECORDS)?, HashMap::new());
    let (mut failure, mut has_bad_rows) = (None, false);
    let mut copy_from = |old: &ReadTransaction, backwards: bool| {
        let Some(table) = format::optional(old.open_table(RECORDS))? else { return Ok(()) };
        let mut rows = table.iter()?;
        while let Some((key, text)) = if backwards { rows.next_back() } else { rows.next() }.transpose()? {
            let (row @ (owner, shelf, key), text) = (key.value(), text.value());
            if Row::Record(row).open_text(text, Format::Current).is_err() {
                has_bad_rows = true;
                continue;
            }
            match records.insert(row, text) {
                Ok(replaced) => recovered.records += usize::from(replaced.is_none()),
                Err(error) => failure = Some(error),
            }
            // Appending has to go on after the last number that is in use.
            if let Some(number) = appended_number(key) {
                let last = numbers.entry((owner.to_owned(), shelf.to_owned())).or_insert(0);
                *last = number.max(*last);
            }
        }
        Ok(())
    };
    let mut read = |backwards| {
        contain(|| match file::builder().open_read_only(path) {
            Ok(old) => copy_from(&old.begin_read()?, backwards),
            Err(_) => copy_from(&file::repaired_view(path)?.begin_read()?, backwards),
        })
    };
    // A damaged page ends the scan, so the rows after that page are read from the other end.
    let is_read_whole = read(false).is_ok();
    if !is_read_whole {
        _ = read(true);
    }
    if let Some(error) = failure {
        return Err(error.into());
    }
    recovered.has_all_records = is_read_whole && !has_bad_rows && recovered.records > 0;
    let mut appended = transaction.open_table(APPENDED)?;
    for ((owner, shelf), number) in numbers {
        appended.insert((&*owner, &*shelf), number)?;
    }
    Ok(())
}

/// The number in the key of an appended record, which is 20 digits.
fn appended_number(key: &[u8]) -> Option<u64> {
    if key.len() != 20 {
        return None;
    }
    str::from_utf8(key).ok()?.parse().ok()
}
