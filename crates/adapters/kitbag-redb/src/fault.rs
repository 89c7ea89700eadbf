//! What can go wrong with the file, and how each fault is explained to the user.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    time::Duration,
};

use kitbag_core::{Error, ErrorCode, Remedy, Revision};

use crate::{copy, format, write_lock};

#[derive(Debug)]
pub(crate) enum Fault {
    Conflict {
        base: Revision,
        head: Revision,
    },
    UnknownRevision {
        at: Revision,
        head: Revision,
    },
    Pruned {
        at: Revision,
        oldest: Revision,
    },
    RecordChanged,
    NotEmpty,
    Replaced,
    NewerFormat(u64),
    Foreign,
    Damaged(String),
    NotDamaged,
    NoCopy,
    /// Another process has been writing for too long.
    Stuck {
        process: Option<u32>,
        held_for: Duration,
    },
    Uncreatable(io::Error),
    Redb(redb::Error),
}

impl From<redb::Error> for Fault {
    fn from(error: redb::Error) -> Self {
        match error {
            redb::Error::Io(cause) if cause.kind() == io::ErrorKind::InvalidData => Self::Foreign,
            redb::Error::Io(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Damaged("it is cut short".into())
            }
            redb::Error::Io(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                Self::Stuck { process: None, held_for: write_lock::patience() }
            }
            redb::Error::UpgradeRequired(_) => Self::Foreign,
            redb::Error::Corrupted(cause) => Self::Damaged(cause),
            redb::Error::TableDoesNotExist(_)
            | redb::Error::TableTypeMismatch(_)
            | redb::Error::LockPoisoned(_) => Self::Damaged(error.to_string()),
            other => Self::Redb(other),
        }
    }
}

macro_rules! from_redb {
    ($($name:ident),*) => {$(
        impl From<redb::$name> for Fault {
            fn from(error: redb::$name) -> Self {
                redb::Error::from(error).into()
            }
        }
    )*};
}

from_redb!(CommitError, DatabaseError, StorageError, TableError, TransactionError);

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        redb::Error::Io(error).into()
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("a record is not valid: {}", error.to_string().escape_debug()))
    }
}

/// Runs `work`, and reports a panic as damage. redb trusts the pages that it reads, so a damaged page can make it
/// panic. Checking the whole file at each open instead would slow every command down as the history grows.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Fault::Damaged("a page is not valid".into())))
}

const WITHOUT_A_COPY: &str =
    "move it away, and then restore it from a backup or apply your toolbox files again";

impl Fault {
    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::Foreign)
    }

    pub(crate) fn explain(self, path: &Path) -> Error {
        let has_copy = || copy::beside(path).folder().is_dir();
        let file = path.display();
        let store = |message: String, hint: &str| Error::new(ErrorCode::Store, message).with_hint(hint);
        match self {
            Self::Conflict { base, head } => kitbag_ports::stale_commit(base, head),
            Self::UnknownRevision { at, head } => kitbag_ports::unknown_revision(at, head),
            Self::Pruned { at, oldest } => kitbag_ports::pruned_revision(at, oldest),
            Self::RecordChanged => kitbag_ports::changed_record(),
            Self::NotEmpty => Error::new(ErrorCode::Conflict, format!("the store `{file}` is not empty")),
            Self::Replaced => store(
                format!(
                    "the store `{file}` was restored from a backup, or recovered, after this process opened it"
                ),
                "restart this process, or the agent that runs it",
            ),
            Self::NewerFormat(found) => Error::new(
                ErrorCode::NewerFormat,
                format!(
                    "`{file}` has format {found}, and this Kitbag reads up to format {}",
                    format::VERSION
                ),
            )
            .with_hint("upgrade Kitbag; the file was left as it is"),
            Self::Foreign if has_copy() => {
                Self::Damaged("it does not start as a store does".into()).explain(path)
            }
            Self::Foreign => store(
                format!("`{file}` is not a Kitbag store"),
                "move it away, or set KITBAG_HOME to another folder",
            ),
            Self::Damaged(cause) => {
                let error = store(format!("the store `{file}` is damaged: {cause}"), WITHOUT_A_COPY);
                if has_copy() { error.with_remedy(Remedy::RecoverStore) } else { error }
            }
            Self::NotDamaged => Error::new(ErrorCode::Usage, format!("the store `{file}` is not damaged"))
                .with_hint("nothing has to be recovered"),
            Self::NoCopy => {
                store(format!("the store `{file}` has no sound copy of its catalog"), WITHOUT_A_COPY)
            }
            Self::Stuck { process, held_for } => {
                let holder =
                    process.map_or_else(|| "another process".to_owned(), |id| format!("process {id}"));
                store(
                    format!(
                        "{holder} has held the lock of the store `{file}` for {} s, and may be stopped",
                        held_for.as_secs()
                    ),
                    "let that process go on, or end it, and try again",
                )
            }
            Self::Uncreatable(cause) => store(
                format!("cannot create the store `{file}`: {cause}"),
                "make its folder writable, or set KITBAG_HOME to one that is",
            ),
            Self::Redb(redb::Error::LockProtocolMismatch) => store(
                format!("another version of Kitbag has `{file}` open"),
                "restart the agents that still run it, and try again",
            ),
            Self::Redb(redb::Error::DatabaseAlreadyOpen) => store(
                format!("another program has `{file}` open for itself alone"),
                "close that program, and try again",
            ),
            Self::Redb(redb::Error::Io(cause)) => store(
                format!("cannot use the store `{file}`: {cause}"),
                "check that it is a file that you may read and write, and that the disk has room",
            ),
            Self::Redb(cause) => store(
                format!("cannot use the store `{file}`: {cause}"),
                "keep it on a local disk that has file locks, and try again",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_lock_protocol_is_put_as_another_kitbag() {
        let error = Fault::from(redb::DatabaseError::LockProtocolMismatch).explain(Path::new("state.redb"));
        assert_eq!(error.message(), "another version of Kitbag has `state.redb` open");
    }
}
