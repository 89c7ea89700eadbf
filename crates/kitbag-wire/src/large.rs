//! Keeps the work on a large message from holding up the small ones.

/// A message of this size takes about as long to read as a hand-over to another thread does.
const LARGE_BYTES: usize = 128 << 10;

/// Whether a message of `bytes` is worth handing to [`aside`].
pub fn is_large(bytes: usize) -> bool {
    bytes >= LARGE_BYTES
}

/// Runs `work` on a message of `bytes`: inline if the message is small, and otherwise on a blocking thread.
pub async fn aside<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if !is_large(bytes) {
        return work();
    }
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this future next.
        Err(Err(_)) => std::future::pending().await,
    }
}
