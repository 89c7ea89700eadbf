//! All state and secrets of one moment, on their way to another place.

use std::fmt;

use kitbag_core::Result;
use kitbag_ports::{
    JournalId,
    transfer::{Export, Import, Part},
};
use kitbag_vault::Secrets;

/// How much was copied, of all owners.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Copied {
    /// Revisions of catalogs.
    pub revisions: usize,
    /// Records: run-once keys, approvals, sessions, audit entries and the like.
    pub records: usize,
    /// Secrets that users gave.
    pub secrets: usize,
}

impl Copied {
    pub(crate) fn count(&mut self, part: &Part) {
        match part {
            Part::Revision { .. } => self.revisions += 1,
            Part::Records { shelf, records, .. } if shelf != JournalId::SHELF.0 => {
                self.records += records.len()
            }
            Part::Records { .. } | Part::Appended { .. } => {}
        }
    }

    pub(crate) fn count_secrets(&mut self, secrets: &Secrets) {
        self.secrets += secrets.keys().filter(|address| !address.reference.is_record_key()).count();
    }
}

/// All state and secrets of one moment.
pub struct Snapshot {
    state: Box<dyn Export>,
    secrets: Secrets,
}

impl Snapshot {
    /// Joins a store's contents with the secrets that its vault had at the same moment.
    pub fn new(state: impl Export + 'static, secrets: Secrets) -> Self {
        Self { state: Box::new(state), secrets }
    }

    /// The secrets, to be sealed for the vault that goes with an import.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Adds all state to `import`, which the caller then commits together with the secrets.
    pub async fn copy_into(&mut self, import: &mut dyn Import) -> Result<Copied> {
        let mut copied = Copied::default();
        copied.count_secrets(&self.secrets);
        while let Some(part) = self.state.next().await? {
            copied.count(&part);
            import.add(part).await?;
            // Local files never make a task wait, so without this it could not be cancelled.
            tokio::task::yield_now().await;
        }
        Ok(copied)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").finish_non_exhaustive()
    }
}
