//! Run-once keys. A keyed call goes on when its request is merely dropped, so cancelling it is an act of its own.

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

/// Whether the client has cancelled a request. A transport sets it before it drops the request's future.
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

/// Ties a keyed call to the request that waits for it. Dropping it stops the call if that request was cancelled.
pub(super) struct Tether {
    pub(super) request: Cancellation,
    stop: watch::Sender<bool>,
}

/// The call's end of a [`Tether`].
pub(super) struct Keyed {
    key: RunOnceKey,
    stopped: watch::Receiver<bool>,
}

pub(super) fn tether(key: RunOnceKey, request: Cancellation) -> (Tether, Keyed) {
    let (stop, stopped) = watch::channel(false);
    (Tether { request, stop }, Keyed { key, stopped })
}

impl Drop for Tether {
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
