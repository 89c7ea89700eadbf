//! Deletes a catalog's oldest revisions, past the limit.

use kitbag_core::{Result, Revision};
use kitbag_ports::sessions::SessionStore;

use crate::{Toolbox, scripts};

impl Toolbox {
    /// Deletes old revisions, apart from those that unfinished sessions and runs use. To save work, this happens only
    /// once in each tenth of the limit.
    pub(super) async fn prune_revisions(&self, Revision(head): Revision) -> Result<()> {
        let (records, kept) = (&self.0.records, self.limits().revisions.max(1) as u64);
        if head <= kept || head % kept.div_ceil(10) != 0 {
            return Ok(());
        }
        let mut oldest = Revision(head + 1 - kept);
        let sessions = records.store.unfinished_sessions(&records.owner).await?;
        if let Some(began) = sessions.iter().map(|session| session.created).min() {
            // A session in a project has revision numbers of its own. It uses the revision of this catalog that was
            // newest when it began.
            let history = self.0.state.history(Some(oldest.next()), usize::MAX).await?;
            let newest_then =
                history.iter().find(|line| line.time <= began).map_or(Revision(0), |line| line.revision);
            oldest = sessions.iter().map(|session| session.revision).fold(newest_then, Revision::min);
        }
        let oldest = scripts::pinned_revisions(records).await?.into_iter().fold(oldest, Revision::min);
        records.store.prune(&records.owner, oldest).await
    }
}
