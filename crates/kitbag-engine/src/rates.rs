//! Rate and concurrency limits, of a loadout and of a tool. They refuse, and never queue.
//!
//! What has been used is kept in the store, so a limit holds across processes. Only a limited call touches that.
//! Calls that arrive together are counted with one write, and a refusal needs none.

use std::{
    collections::{BTreeMap, VecDeque, btree_map::Entry},
    sync::Arc,
};

use kitbag_core::{Error, ErrorCode, JsonText, RateLimit, Result, ToolId};
use kitbag_ports::{Presence, PresenceId, Record, Shelf, Timestamp, Write};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::records::Records;

const RATES: Shelf = Shelf("rates");
/// Calls within one such step of a period are counted as if all came with the last of them, which bounds the record's size.
const STEPS_PER_PERIOD: i64 = 100;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Limited {
    /// A loadout, named by its scope.
    Loadout(String),
    Tool(ToolId),
}

impl Limited {
    fn key(&self) -> String {
        match self {
            Self::Loadout(scope) => format!("loadout/{scope}"),
            Self::Tool(id) => format!("tool/{id}"),
        }
    }

    /// The write that deletes the stored usage, if there is any.
    pub(crate) async fn deletion(&self, records: &Records) -> Result<Option<Write>> {
        let key = self.key();
        Ok(records.get(RATES, &key).await?.map(|_| Write::Set { shelf: RATES, key, value: None }))
    }

    /// The write that copies the stored usage to `successor`, if there is any.
    pub(crate) async fn transfer(&self, records: &Records, successor: &Self) -> Result<Option<Write>> {
        let used = records.get(RATES, &self.key()).await?;
        Ok(used.map(|used| Write::Set { shelf: RATES, key: successor.key(), value: Some(used) }))
    }

    fn refusal(&self, limit: String, hint: String) -> Error {
        let whose = match self {
            Self::Loadout(_) => "this loadout".to_owned(),
            Self::Tool(id) => format!("tool `{id}`"),
        };
        Error::new(ErrorCode::RateLimited, format!("{whose} has reached its limit of {limit}"))
            .with_hint(hint)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Usage {
    /// The calls of the last period, oldest first. Each item has a time in milliseconds, and how many calls began in
    /// the step that ends then.
    recent: VecDeque<(i64, u32)>,
    /// The calls that may still run. Each has a presence, which ends with the call or its process.
    running: Vec<PresenceId>,
}

/// Counts a call as running until it is dropped.
pub(crate) type RatePermit = Option<Presence>;
type Limits = Vec<(Limited, RateLimit)>;

pub(crate) struct Rates {
    records: Arc<Records>,
    waiting: Mutex<Vec<(Limits, oneshot::Sender<Result<RatePermit>>)>>,
    counting: tokio::sync::Mutex<()>,
}

impl Rates {
    pub(crate) fn new(records: Arc<Records>) -> Arc<Self> {
        Arc::new(Self { records, waiting: Mutex::default(), counting: Default::default() })
    }

    /// Counts one call against `limits`, or refuses it.
    pub(crate) async fn take(self: &Arc<Self>, limits: Limits) -> Result<RatePermit> {
        let (answer, answered) = oneshot::channel();
        self.waiting.lock().push((limits, answer));
        // Counting runs in a task of its own, since it may count other calls too, which must not fail if this one is cancelled.
        tokio::spawn(self.clone().count_waiting());
        answered
            .await
            .map_err(|_| Error::new(ErrorCode::Cancelled, "the call was cancelled before it was sent"))?
    }

    async fn count_waiting(self: Arc<Self>) {
        let _turn = self.counting.lock().await;
        let (calls, answers): (Vec<_>, Vec<_>) =
            std::mem::take(&mut *self.waiting.lock()).into_iter().unzip();
        let verdicts = loop {
            match self.try_counting(&calls).await {
                Ok(None) => {}
                Ok(Some(verdicts)) => break verdicts,
                Err(error) => break calls.iter().map(|_| Err(error.clone())).collect(),
            }
        };
        answers.into_iter().zip(verdicts).for_each(|(answer, verdict)| drop(answer.send(verdict)));
    }

    /// Gives a verdict for each call, or `None` if another process counted first. A call that one limit refuses is not
    /// counted against its other limits.
    async fn try_counting(&self, calls: &[Limits]) -> Result<Option<Vec<Result<RatePermit>>>> {
        let mut usages = BTreeMap::<&Limited, (Option<JsonText>, Usage)>::new();
        let mut verdicts = Vec::new();
        'calls: for limits in calls {
            let now = Timestamp::now().as_millisecond();
            for (limited, limit) in limits {
                let (_, usage) = match usages.entry(limited) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(slot) => slot.insert(self.read(limited, limit).await?),
                };
                if let Err(refusal) = usage.check(limited, limit, now) {
                    verdicts.push(Err(refusal));
                    continue 'calls;
                }
            }
            let permit = match limits.iter().any(|(_, limit)| limit.concurrent.is_some()) {
                true => Some(self.records.announce().await?),
                false => None,
            };
            for (limited, limit) in limits {
                usages.entry(limited).and_modify(|(_, usage)| usage.add(limit, now, permit.as_ref()));
            }
            verdicts.push(Ok(permit));
        }
        if verdicts.iter().all(Result::is_err) {
            return Ok(Some(verdicts));
        }
        let writes = usages.into_iter().map(|(limited, (expected, usage))| {
            Ok(Write::Swap { shelf: RATES, key: limited.key(), expected, value: Some(usage.encode()?) })
        });
        Ok(self.records.try_write(writes.collect::<Result<_>>()?).await?.then_some(verdicts))
    }

    /// Gives the stored record, and the usage in it without the calls that have ended.
    async fn read(&self, limited: &Limited, limit: &RateLimit) -> Result<(Option<JsonText>, Usage)> {
        let stored = self.records.get(RATES, &limited.key()).await?;
        let mut usage = stored.as_ref().map(Usage::decode).transpose()?.unwrap_or_default();
        for call in std::mem::take(&mut usage.running) {
            if limit.concurrent.is_some() && self.records.is_present(call).await? {
                usage.running.push(call);
            }
        }
        Ok((stored, usage))
    }
}

fn period_in_ms(limit: &RateLimit) -> i64 {
    limit.period().as_millis().try_into().unwrap_or(i64::MAX)
}

impl Usage {
    fn check(&mut self, limited: &Limited, limit: &RateLimit, now: i64) -> Result<()> {
        let period = period_in_ms(limit);
        // A time far in the future comes from a clock that was wrong, and must not block calls until then.
        self.recent.retain(|(time, _)| (now - time).abs() < period);
        if let Some(calls) = limit.calls {
            let mut counted = 0;
            let blocking = self.recent.iter().rev().find(|(_, count)| {
                counted += u64::from(*count);
                counted >= calls.get().into()
            });
            if let Some((time, _)) = blocking {
                let tenths = period.saturating_sub(now - time).unsigned_abs().div_ceil(100);
                let rate = format!("{calls} calls in {} s", limit.period().as_secs_f64());
                return Err(limited.refusal(rate, format!("retry in {} s", tenths as f64 / 10.0)));
            }
        }
        match limit.concurrent.filter(|most| self.running.len() >= most.get() as usize) {
            Some(most) => {
                let hint = "retry when one of the running calls has ended".to_owned();
                Err(limited.refusal(format!("{most} calls at once"), hint))
            }
            None => Ok(()),
        }
    }

    fn add(&mut self, limit: &RateLimit, now: i64, permit: Option<&Presence>) {
        let step = (period_in_ms(limit) / STEPS_PER_PERIOD).max(1);
        if limit.calls.is_some() {
            let (time, earlier) =
                self.recent.pop_back_if(|(time, _)| *time / step >= now / step).unwrap_or((now, 0));
            self.recent.push_back((time.max(now), earlier.saturating_add(1)));
        }
        self.running.extend(permit.filter(|_| limit.concurrent.is_some()).map(Presence::id));
    }
}
