//! Runs blocking work off the runtime's thread, and tells the work when its call has been dropped.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use kitbag_core::{Error, ErrorCode, Limits, Result};

use crate::folder::Folder;

/// What an action works with.
pub(crate) struct Job {
    pub(crate) folder: Folder,
    pub(crate) cancellation: Cancellation,
    pub(crate) limits: Limits,
    pub(crate) max_output_bytes: usize,
}

/// Tells blocking work whether its call has been dropped.
#[derive(Clone, Default)]
pub(crate) struct Cancellation {
    is_dropped: Arc<AtomicBool>,
}

impl Cancellation {
    pub(crate) fn check(&self) -> Result<()> {
        match self.is_dropped.load(Relaxed) {
            true => {
                Err(Error::new(ErrorCode::Cancelled, "the call was cancelled").with_hint("call it again"))
            }
            false => Ok(()),
        }
    }
}

/// Cancels the work when it is dropped.
struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.is_dropped.store(true, Relaxed);
    }
}

/// Runs `work` on another thread. Once the future is dropped, [`Cancellation::check`] fails.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce(Cancellation) -> Result<T> + Send + 'static,
) -> Result<T> {
    let guard = CancelOnDrop(Cancellation::default());
    let cancellation = guard.0.clone();
    tokio::task::spawn_blocking(move || work(cancellation)).await.map_err(|error| {
        Error::new(ErrorCode::Uncertain, format!("the call ended without an answer: {error}"))
            .with_hint("check what it changed before repeating it")
    })?
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn work_runs_beside_the_runtime_and_hears_of_a_dropped_call() {
        let ((start, started), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let call = tokio::spawn(blocking(|cancellation| {
            start.send(()).unwrap();
            while cancellation.check().is_ok() {
                std::thread::yield_now();
            }
            end.send(cancellation.check().unwrap_err().code()).unwrap();
            Ok(())
        }));
        started.await.unwrap();
        call.abort();
        assert_eq!(ended.await.unwrap(), ErrorCode::Cancelled);
    }
}
