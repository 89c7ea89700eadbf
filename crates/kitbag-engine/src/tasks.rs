//! Background tasks that a shutdown can wait for.

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
use kitbag_core::{Error, ErrorCode, Result};
use parking_lot::Mutex;
use tokio::{runtime::Handle, task::AbortHandle};

/// Keeps only handles, while the runtime owns the work itself. Work can hold the toolbox, which would otherwise outlive
/// its runtime.
#[derive(Default)]
pub(crate) struct Tasks(Mutex<Vec<(AbortHandle, Shared<BoxFuture<'static, ()>>)>>);

impl Tasks {
    /// Spawns `work`. Outside a runtime it is dropped instead, which still ends a tool that was to be stopped, only
    /// less gently.
    pub(crate) fn spawn(&self, work: BoxFuture<'static, ()>) {
        let Ok(runtime) = Handle::try_current() else { return };
        let task = runtime.spawn(work);
        let mut tasks = self.0.lock();
        tasks.retain(|(earlier, _)| !earlier.is_finished());
        tasks.push((task.abort_handle(), task.map(drop).boxed().shared()));
    }

    /// Runs `work` to its end, even if the future that this returns is dropped.
    pub(crate) fn run_to_end<T, W>(&self, work: W) -> impl Future<Output = Result<T>> + use<T, W>
    where
        T: Clone + Send + Sync + 'static,
        W: Future<Output = Result<T>> + Send + 'static,
    {
        let lost = |_| Err(Error::new(ErrorCode::Cancelled, "Kitbag is shutting down"));
        let work = tokio::spawn(work).map(move |joined| joined.unwrap_or_else(lost)).shared();
        self.spawn(work.clone().map(drop).boxed());
        work
    }

    /// Waits for the tasks that have been spawned so far.
    pub(crate) async fn done(&self) {
        let ends: Vec<_> = self.0.lock().iter().map(|(_, end)| end.clone()).collect();
        join_all(ends).await;
    }
}
