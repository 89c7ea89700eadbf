//! Keeps one owner's long computations from holding up the other callers of a process.
//!
//! More worker threads alone would not be enough: a few large requests fill them all, and a single busy worker can be
//! the one that should be watching the sockets. So heavy work first hands its worker's other tasks to another thread.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::pin,
    sync::{Arc, OnceLock},
    task::Poll,
    time::Duration,
};

use futures_util::future::{BoxFuture, Either};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::{Notify, Semaphore, SemaphorePermit},
    task::block_in_place,
    time::timeout,
};

/// Checking an input can cost a thousand times more for each byte than passing a result on does.
const HEAVY_INPUT_BYTES: usize = 4 << 10;
const HEAVY_RESULT_BYTES: usize = 128 << 10;
/// How often waiting work checks for a free thread without being notified. A notification can be lost to a future that
/// nobody polls, as when its client reads slowly. The interval is long, since thousands may wait.
const RECHECK_AFTER: Duration = Duration::from_secs(2);

/// Whether some work may compute for long enough that others would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Work that takes microseconds.
    Light,
    /// Work that grows with a catalog or a result.
    Heavy,
    /// Parsing a value or checking it against a schema, which the sender can make as slow as they like. This work has
    /// threads of its own, so that it keeps nobody from listing, editing or revoking.
    Checking,
}

impl Weight {
    /// The weight of parsing and checking an input of this size.
    pub fn of_input(bytes: usize) -> Self {
        Self::checking_if(bytes >= HEAVY_INPUT_BYTES)
    }

    pub(crate) fn of_result(bytes: usize) -> Self {
        Self::heavy_if(bytes >= HEAVY_RESULT_BYTES)
    }

    pub(crate) fn checking_if(may_be_slow: bool) -> Self {
        if may_be_slow { Self::Checking } else { Self::Light }
    }

    pub(crate) fn heavy_if(is_heavy: bool) -> Self {
        if is_heavy { Self::Heavy } else { Self::Light }
    }
}

thread_local! {
    /// Whether this thread is inside a step of heavy work.
    static IS_ASIDE: Cell<bool> = const { Cell::new(false) };
}

/// Runs one owner's heavy work. Until it is enabled, work runs on whichever thread polls it.
#[derive(Default)]
pub(crate) struct Aside(OnceLock<Pools>);

struct Pools {
    heavy: Arc<Threads>,
    checking: Arc<Threads>,
}

/// Each kind of an owner's work gets at most as many threads as there are cores, however many requests it sends.
struct Threads {
    free: Semaphore,
    freed: Notify,
}

impl Aside {
    pub(crate) fn enable(&self) {
        let runtime = Handle::try_current().ok();
        if let Some(runtime) = runtime.filter(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread) {
            let cores = runtime.metrics().num_workers().max(2);
            let threads = || Arc::new(Threads { free: Semaphore::new(cores), freed: Notify::new() });
            let _ = self.0.set(Pools { heavy: threads(), checking: threads() });
        }
    }

    /// Computes `weight` only if heavy work is run aside. Otherwise the weight makes no difference.
    pub(crate) fn weigh(&self, weight: impl FnOnce() -> Weight) -> Weight {
        self.0.get().map_or(Weight::Light, |_| weight())
    }

    pub(crate) fn run<'a, F: Future + Send + 'a>(
        &self,
        weight: Weight,
        work: F,
    ) -> Either<F, BoxFuture<'a, F::Output>> {
        let threads = self.0.get().and_then(|pools| match weight {
            Weight::Light => None,
            Weight::Heavy => Some(&pools.heavy),
            Weight::Checking => Some(&pools.checking),
        });
        match threads {
            Some(threads) => Either::Right(Box::pin(threads.clone().run(work))),
            None => Either::Left(work),
        }
    }
}

impl Threads {
    /// Takes a thread for each poll of `work`, and holds none while the work waits.
    async fn run<F: Future>(self: Arc<Self>, work: F) -> F::Output {
        let mut work = pin!(work);
        loop {
            // Work that is nested in other heavy work has a thread already.
            let mut step = Some(if IS_ASIDE.get() { None } else { Some(self.turn().await) });
            let polled = poll_fn(|context| match step.take() {
                Some(Some(turn)) => block_in_place(|| turn.during(|| work.as_mut().poll(context))).map(Some),
                Some(None) => work.as_mut().poll(context).map(Some),
                // The task has been woken, so the work is due another poll.
                None => Poll::Ready(None),
            });
            if let Some(output) = polled.await {
                return output;
            }
        }
    }

    /// Waits for a free thread. It does not queue on the semaphore, which would hand its permit to a future that may
    /// not be polled for a long time.
    async fn turn(&self) -> Turn<'_> {
        loop {
            if let Ok(permit) = self.free.try_acquire() {
                return Turn { permit: Some(permit), freed: &self.freed };
            }
            let _ = timeout(RECHECK_AFTER, self.freed.notified()).await;
        }
    }
}

struct Turn<'a> {
    permit: Option<SemaphorePermit<'a>>,
    freed: &'a Notify,
}

impl Turn<'_> {
    fn during<T>(self, step: impl FnOnce() -> T) -> T {
        IS_ASIDE.set(true);
        step()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        IS_ASIDE.set(false);
        self.permit.take();
        self.freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    };

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn light_work_goes_on_beside_any_amount_of_heavy_work_which_gets_a_thread_for_each_core() {
        let aside = Arc::new(Aside::default());
        let computing = Arc::new(AtomicUsize::new(0));
        aside.enable();
        let (began, mut beginnings) = tokio::sync::mpsc::unbounded_channel();
        let heavy: Vec<_> = (0..8)
            .map(|_| {
                let inner = aside.clone();
                let computing = computing.clone();
                let began = began.clone();
                let step = async move {
                    tokio::task::yield_now().await;
                    let (finish, finished) = mpsc::channel::<()>();
                    let at_once = computing.fetch_add(1, SeqCst) + 1;
                    began.send(finish).unwrap();
                    let _ = finished.recv();
                    computing.fetch_sub(1, SeqCst);
                    at_once
                };
                tokio::spawn(aside.run(Weight::Heavy, async move { inner.run(Weight::Heavy, step).await }))
            })
            .collect();

        for _ in 0..4 {
            let held = [beginnings.recv().await, beginnings.recv().await];
            // It needs a worker and the timer, while as many threads as there are workers are blocked.
            tokio::spawn(tokio::time::sleep(Duration::from_millis(1))).await.unwrap();
            drop(held);
        }
        for task in heavy {
            assert!(task.await.unwrap() <= 2);
        }
    }
}
