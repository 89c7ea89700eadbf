//! Comparing a project's sources with its lock, and writing the lock.

use futures_util::{StreamExt, stream};
use kitbag_core::{Capture, Drift, Error, ErrorKind, Result, ToolId, Warning};
use kitbag_engine::{Loss, Refreshed, Toolbox};
use kitbag_import::{LockedTool, LockedTools, write_lock};
use kitbag_ports::{Manifest, StateStore};

use super::Contents;

/// How many sources are asked at once.
const PARALLEL_DISCOVERIES: usize = 16;

/// How one tool differs from the lock.
#[derive(Clone, Debug)]
pub enum Mismatch {
    /// The lock lacks the tool, or has it with another source.
    Unlocked,
    /// The lock has the tool, which no longer belongs there.
    Dropped,
    /// Its source offers something else.
    Drifted(Drift),
    /// Its source could not be asked.
    Unreachable(Error),
}

/// How a project differs from the lock that it had.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LockReport {
    /// The tools that differ.
    pub mismatches: Vec<(ToolId, Mismatch)>,
    /// What was repaired or left out of the sources' listings.
    pub warnings: Vec<Warning>,
    /// The protections that the project's loadouts lose once the differences are locked.
    pub losses: Vec<Loss>,
    /// Whether the lock file was written.
    pub written: bool,
}

impl Contents {
    /// Asks each source of a trusted project what it offers, and compares that with the lock.
    pub async fn check_lock(&self, own: &Toolbox) -> Result<LockReport> {
        Ok(self.compare(own).await?.0)
    }

    /// Locks what the sources of a trusted project offer now. The project stays trusted.
    ///
    /// A locked tool that is disconnected or disabled here keeps its entry. If any other source cannot be asked,
    /// nothing is written. `agree` sees the differences before they take effect, and nothing is written if it fails.
    pub async fn write_lock(
        &self,
        store: &dyn StateStore,
        own: &Toolbox,
        agree: impl AsyncFnOnce(&LockReport) -> Result<()>,
    ) -> Result<LockReport> {
        let (mut report, changes) = self.compare(own).await?;
        for (id, mismatch) in &report.mismatches {
            if let Mismatch::Unreachable(error) = mismatch
                && (error.kind() != ErrorKind::Refused || self.locked(id).is_none())
            {
                let causes: String = report.warnings.iter().map(|warning| format!("; {warning}")).collect();
                return Err(error.clone().context(format!("`{id}` cannot be locked{causes}")));
            }
        }
        agree(&report).await?;
        for change in changes {
            own.accept(change).await?;
        }
        let mut tools = LockedTools::new();
        for (id, source) in &self.lockable {
            let capture = own.tool(id).await?.tool.capture().map(|capture| Capture::clone(capture));
            tools.insert(id.clone(), LockedTool::new(source.clone(), capture.unwrap_or_default()));
        }
        let text = write_lock(&tools)?;
        report.written = !self.has_lock() || text != write_lock(&self.lock)?;
        if report.written {
            self.snapshot.with_lock(text)?.approve(store).await?;
        }
        Ok(report)
    }

    async fn compare(&self, own: &Toolbox) -> Result<(LockReport, Vec<Refreshed>)> {
        // The lock is shared by the team, so it also covers project tools that this user's own tools displace.
        let warnings = self.mirror(own, &Manifest::default(), None).await?.warnings;
        let mut report = LockReport { warnings, ..LockReport::default() };
        let asking: Vec<_> =
            self.lockable.keys().map(|id| async move { (id, own.refresh(id, false).await) }).collect();
        let mut answers = stream::iter(asking).buffered(PARALLEL_DISCOVERIES);
        let mut changes = Vec::new();
        while let Some((id, answer)) = answers.next().await {
            if let Ok(refreshed) = &answer {
                report.losses.extend(refreshed.losses.iter().cloned());
                changes.push(refreshed.clone());
            }
            let mismatch = match answer {
                Err(error) => Mismatch::Unreachable(error),
                Ok(_) if self.locked(id).is_none() => Mismatch::Unlocked,
                Ok(refreshed) if refreshed.drift.is_empty() => continue,
                Ok(refreshed) => {
                    report.warnings.extend(refreshed.outcome.warnings);
                    Mismatch::Drifted(refreshed.drift)
                }
            };
            report.mismatches.push((id.clone(), mismatch));
        }
        let dropped = self.lock.keys().filter(|id| !self.lockable.contains_key(*id));
        report.mismatches.extend(dropped.map(|id| (id.clone(), Mismatch::Dropped)));
        Ok((report, changes))
    }
}
