//! Rate and concurrency limits, of a loadout and of a tool. They refuse, and never queue.

use std::collections::{HashMap, VecDeque};

use kitbag_core::{Error, ErrorCode, RateLimit, Result, ToolId};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::passage::Passage;
use crate::Toolbox;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Limited {
    Loadout(String),
    Tool(ToolId),
}

#[derive(Default)]
struct Usage {
    /// When the calls of the last period began.
    recent: VecDeque<Instant>,
    running: u32,
}

#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<Limited, Usage>>);

/// Counts a call as running until it is dropped.
pub(super) struct Turn(Toolbox, Vec<Limited>);

/// A call that one limit refuses uses nothing of the other.
pub(super) fn take(passage: &Passage) -> Result<Option<Turn>> {
    let of_loadout =
        passage.loadout.rate_limit.map(|limit| (Limited::Loadout(passage.view.0.grants.scope()), limit));
    let of_tool = passage
        .tool
        .definition()
        .source
        .rate_limit
        .map(|limit| (Limited::Tool(passage.tool.id().clone()), limit));
    let limits: Vec<_> = of_loadout.into_iter().chain(of_tool).collect();
    if limits.is_empty() {
        return Ok(None);
    }
    let (mut rates, now) = (passage.toolbox().0.rates.0.lock(), Instant::now());
    for (limited, limit) in &limits {
        rates.entry(limited.clone()).or_default().check(limited, limit, now)?;
    }
    for (limited, limit) in &limits {
        let usage = rates.entry(limited.clone()).or_default();
        usage.recent.extend(limit.calls.map(|_| now));
        usage.running += 1;
    }
    Ok(Some(Turn(passage.toolbox().clone(), limits.into_iter().map(|(limited, _)| limited).collect())))
}

impl Usage {
    fn check(&mut self, limited: &Limited, limit: &RateLimit, now: Instant) -> Result<()> {
        let period = limit.period();
        while self.recent.pop_front_if(|began| now - *began >= period).is_some() {}
        let refusal = |what: String, hint: String| {
            let whose = match limited {
                Limited::Loadout(_) => "this loadout".to_owned(),
                Limited::Tool(id) => format!("tool `{id}`"),
            };
            Err(Error::new(ErrorCode::RateLimited, format!("{whose} has reached its limit of {what}"))
                .with_hint(hint))
        };
        if let Some(calls) = limit.calls
            && let Some(&began) =
                self.recent.len().checked_sub(calls.get() as usize).and_then(|at| self.recent.get(at))
        {
            let wait = (period - (now - began)).as_millis().div_ceil(100) as f64 / 10.0;
            return refusal(
                format!("{calls} calls in {} s", period.as_secs_f64()),
                format!("retry in {} s", wait.max(0.1)),
            );
        }
        match limit.concurrent.filter(|most| self.running >= most.get()) {
            Some(most) => refusal(
                format!("{most} calls at once"),
                "retry when one of the running calls has ended".to_owned(),
            ),
            None => Ok(()),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut rates = self.0.0.rates.0.lock();
        for limited in self.1.drain(..) {
            rates.entry(limited).and_modify(|usage| usage.running -= 1);
        }
    }
}
