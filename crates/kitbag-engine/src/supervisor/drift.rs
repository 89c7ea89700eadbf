//! Compares a running server with its capture: at its start, and whenever it says that it has changed.

use std::{
    collections::HashSet,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use kitbag_core::{ActionName, Capture, Drift, Era, Error, ErrorCode, Remedy, Tool};
use kitbag_ports::{Discovery, LoggerExt, fields};
use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;

use super::{ServerEventKind, Slot, Supervisor};
use crate::aside::Weight;

/// Changes that are announced within this time share one new listing, unless a call needs the listing sooner.
const SETTLE: Duration = Duration::from_millis(20);

/// Tracks what one running server offers, and how that differs from its capture.
pub(crate) struct DriftWatch {
    /// How many changes the server has announced. Its start counts as one.
    changes: AtomicU64,
    /// A task is about to ask for a new listing.
    is_scheduled: AtomicBool,
    asking: tokio::sync::Mutex<()>,
    known: Mutex<Known>,
    /// Whether the server's client has fewer abilities than at the capture, so that the server may leave out actions
    /// that need them.
    is_restricted: bool,
}

#[derive(Default)]
struct Known {
    changes: u64,
    offer: Option<Arc<Capture>>,
    /// The last comparison, and with which tool.
    drift: Option<(Arc<Tool>, Arc<Drift>)>,
    /// The versions of the tool for which a held action has been confirmed by a fresh listing.
    confirmed: Vec<Weak<Tool>>,
    /// What a restricted server lacked from its start, which is not taken for a change.
    withheld: HashSet<ActionName>,
    reported: Arc<Drift>,
}

impl DriftWatch {
    pub(super) fn new(is_restricted: bool) -> Self {
        Self {
            changes: AtomicU64::new(1),
            is_scheduled: AtomicBool::new(false),
            asking: Default::default(),
            known: Mutex::default(),
            is_restricted,
        }
    }

    fn is_behind(&self, changes: u64) -> bool {
        self.known.lock().changes < changes
    }

    fn has_compared(&self, tool: &Arc<Tool>) -> bool {
        self.known.lock().drift.as_ref().is_some_and(|(compared, _)| Arc::ptr_eq(compared, tool))
    }

    fn compare(&self, tool: &Arc<Tool>) -> Option<Arc<Drift>> {
        let offer = {
            let known = self.known.lock();
            match &known.drift {
                Some((compared, drift)) if Arc::ptr_eq(compared, tool) => return Some(drift.clone()),
                _ => known.offer.clone()?,
            }
        };
        // Compare without the lock, since every call of the tool would block its thread on it.
        let drift = Arc::new(Drift::between(tool, &offer));
        let mut known = self.known.lock();
        if known.offer.as_ref().is_some_and(|newest| Arc::ptr_eq(newest, &offer)) {
            known.drift = Some((tool.clone(), drift.clone()));
        }
        Some(drift)
    }

    /// Whether this is the first time that an action of `tool` is held.
    fn is_first_hold(&self, tool: &Arc<Tool>) -> bool {
        let confirmed = &mut self.known.lock().confirmed;
        confirmed.retain(|other| other.strong_count() > 0);
        let is_first = !confirmed.iter().any(|other| other.as_ptr() == Arc::as_ptr(tool));
        if is_first {
            confirmed.push(Arc::downgrade(tool));
        }
        is_first
    }
}

pub(super) fn on_change(supervisor: Arc<Supervisor>, slot: Arc<Slot>) {
    slot.drift.changes.fetch_add(1, Relaxed);
    let Ok(runtime) = Handle::try_current() else { return };
    if slot.drift.is_scheduled.swap(true, Relaxed) {
        return;
    }
    runtime.spawn(async move {
        tokio::time::sleep(SETTLE).await;
        let _turn = slot.drift.asking.lock().await;
        slot.drift.is_scheduled.store(false, Relaxed);
        supervisor.aside.run(Weight::Heavy, slot.ask(&supervisor, slot.drift.changes.load(Relaxed))).await;
    });
}

impl Slot {
    /// How the server differs from `tool`'s capture, as of every change that it has announced. It is `None`
    /// for a tool that is no MCP server, or whose listing cannot be had.
    pub(crate) async fn drift_from(&self, supervisor: &Supervisor, tool: &Arc<Tool>) -> Option<Arc<Drift>> {
        tool.definition().source.mcp()?;
        let has_asked = self.catch_up(supervisor).await;
        let weight = supervisor.aside.weigh(|| Weight::heavy_if(!self.drift.has_compared(tool)));
        let drift = supervisor.aside.run(weight, async { self.drift.compare(tool) }).await?;
        if drift.held.is_empty() || !self.drift.is_first_hold(tool) || has_asked {
            return Some(drift);
        }
        // The capture can be newer than the listing, if the server changed without saying so.
        self.drift.changes.fetch_add(1, Relaxed);
        self.catch_up(supervisor).await;
        self.drift.compare(tool)
    }

    /// Whether [`Self::drift_from`] will have to wait for a listing.
    pub(crate) fn is_unchecked(&self, tool: &Tool) -> bool {
        tool.definition().source.mcp().is_some() && self.drift.is_behind(self.drift.changes.load(Relaxed))
    }

    /// Waits for a listing that is as new as the last change, and says whether it had to.
    async fn catch_up(&self, supervisor: &Supervisor) -> bool {
        let changes = self.drift.changes.load(Relaxed);
        let is_behind = self.drift.is_behind(changes);
        if is_behind {
            let _turn = self.drift.asking.lock().await;
            supervisor.aside.run(Weight::Heavy, Box::pin(self.ask(supervisor, changes))).await;
        }
        is_behind
    }

    /// Asks the server what it offers, unless that is known as of `changes`. Call it with `asking` held.
    async fn ask(&self, supervisor: &Supervisor, changes: u64) {
        if !self.drift.is_behind(changes) {
            return;
        }
        let changes = self.drift.changes.load(Relaxed);
        let discovered = async {
            let running = self.started().await?;
            let timeout = self.tool().definition().source.timeout;
            let late = |_| Error::new(ErrorCode::Timeout, "it gave no listing within timeoutMs");
            let Discovery { capture, warnings, .. } =
                tokio::time::timeout(timeout, running.discover()).await.map_err(late)??;
            let mut offer = self.secrets.redactor.capture(capture.unwrap_or_default())?;
            if !warnings.is_empty() {
                // A list that could not be read must not count as emptied, so its captured entries are kept.
                let tool = self.tool();
                let listed = offer.offerings.iter().map(|offering| offering.kind).collect::<HashSet<_>>();
                let captured = tool.capture().into_iter().flat_map(|capture| &capture.offerings);
                offer.offerings.extend(captured.filter(|offering| !listed.contains(&offering.kind)).cloned());
            }
            Ok(offer)
        };
        let offer = match discovered.await {
            Ok(offer) => Some(Arc::new(offer)),
            Err(error) => {
                let (tool, error) = (self.tool(), self.secrets.redactor.error(error));
                supervisor.logger.info(
                    "a server's listing cannot be compared",
                    fields![tool = tool.id().as_str(), error = error.to_string()],
                );
                None
            }
        };
        // A server may offer each person something different, which does not count as drift.
        if let Some(offer) = offer.as_ref().filter(|_| self.secrets.account.is_none()) {
            self.report_drift(supervisor, offer).await;
        }
        let mut known = self.drift.known.lock();
        (known.changes, known.drift) = (changes, None);
        known.offer = offer.or(known.offer.take());
    }

    /// Reports what differs from the newest capture. If the tool has `follow`, `offer` becomes its capture.
    async fn report_drift(&self, supervisor: &Supervisor, offer: &Capture) {
        let started_for = self.tool();
        let manifest = supervisor.state.known();
        let newest = supervisor.state.tool(&manifest, started_for.id()).await.ok().flatten();
        let Some(tool) = newest
            .filter(|tool| tool.definition().source.offers_the_same_as(&started_for.definition().source))
        else {
            return;
        };
        let mut offer = offer.clone();
        let drift = {
            let mut known = self.drift.known.lock();
            if self.drift.is_restricted && offer.era == Some(Era::Legacy) {
                let offered: HashSet<_> = offer.actions.iter().map(|action| action.name.clone()).collect();
                let lacking = tool
                    .capture()
                    .into_iter()
                    .flat_map(|capture| &capture.actions)
                    .filter(|action| !offered.contains(&action.name));
                if known.offer.is_none() {
                    known.withheld = lacking.clone().map(|action| action.name.clone()).collect();
                }
                offer.actions.extend(lacking.filter(|action| known.withheld.contains(&action.name)).cloned());
            }
            let drift = MutexGuard::unlocked(&mut known, || Arc::new(Drift::between(&tool, &offer)));
            supervisor.health.note_changes(&tool, drift.len(), known.offer.is_some(), manifest.revision);
            if std::mem::replace(&mut known.reported, drift.clone()) == drift {
                return;
            }
            drift
        };
        let id = tool.id().as_str();
        supervisor.report(&tool, ServerEventKind::Drifted(drift.clone()));
        if drift.is_empty() {
            return;
        }
        if !tool.definition().source.mcp().is_some_and(|mcp| mcp.follow) {
            let hint = format!("{}, or set `follow` if it changes by design", Remedy::SeeDrift);
            return supervisor.logger.warn(
                "a server differs from its capture",
                fields![tool = id, changes = drift.len(), hint = hint],
            );
        }
        match (supervisor.recapture)(tool.clone(), Arc::new(offer)).await {
            Ok(()) => {
                self.drift.known.lock().reported = Arc::default();
                supervisor.report(&tool, ServerEventKind::Drifted(Arc::default()));
            }
            Err(error) => supervisor
                .logger
                .warn("a server's change cannot be followed", fields![tool = id, error = error.to_string()]),
        }
    }
}
