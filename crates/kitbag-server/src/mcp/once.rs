//! Run-once keys. A call with a key continues when its request is only dropped, so it needs an explicit cancellation.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kitbag_core::RunOnceKey;
use kitbag_engine::CallRequest;
use kitbag_wire::{RpcError, code};
use tokio::sync::watch;

use super::refusal;

/// The member of `_meta` that holds a key.
pub(super) const META_KEY: &str = "dev.kitbag/idempotencyKey";

pub(super) fn parse_key(text: &str) -> Result<RunOnceKey, RpcError> {
    text.parse().map_err(|error| refusal(code::INVALID_PARAMS, &error))
}

/// Whether the client has cancelled a request. The transport sets this before it drops the request's future.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn set(&self) {
        self.0.store(true, Ordering::Release);
    }
}

/// Ties a call with a key to the request that waits for it. Dropping this stops the call if that request was cancelled.
pub(super) struct CancelGuard {
    pub(super) request: Cancellation,
    stop: watch::Sender<bool>,
}

/// The call's end of a [`CancelGuard`].
pub(super) struct Keyed {
    key: RunOnceKey,
    stopped: watch::Receiver<bool>,
}

pub(super) fn cancel_guard(key: RunOnceKey, request: Cancellation) -> (CancelGuard, Keyed) {
    let (stop, stopped) = watch::channel(false);
    (CancelGuard { request, stop }, Keyed { key, stopped })
}

impl Drop for CancelGuard {
    fn drop(&mut self) {
        self.stop.send_replace(self.request.0.load(Ordering::Acquire));
    }
}

impl Keyed {
    pub(super) fn apply(&self, request: CallRequest) -> CallRequest {
        let mut stopped = self.stopped.clone();
        request.with_key(self.key.clone()).cancelled_by(async move {
            if stopped.wait_for(|is_stopped| *is_stopped).await.is_err() {
                std::future::pending::<()>().await;
            }
        })
    }
}
