//! Ends a call when its caller cancels it, in a way that lets the gate settle its key.

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{Error, ErrorCode, Result};

use super::call::GateCall;
use crate::Toolbox;

pub(super) struct Stop(Option<BoxFuture<'static, ()>>);

impl Stop {
    /// Stops when `cancelled` is ready. A call that outlives its caller passes `toolbox`, and also stops when that shuts down.
    pub(super) fn new(cancelled: Option<BoxFuture<'static, ()>>, toolbox: Option<&Toolbox>) -> Self {
        Self(match (cancelled, toolbox.map(|toolbox| toolbox.0.supervisor.next_shutdown().boxed())) {
            (Some(one), Some(other)) => Some(futures_util::future::select(one, other).map(drop).boxed()),
            (one, other) => one.or(other),
        })
    }

    /// Runs one step, unless the call is stopped first. The gate takes no further step after that.
    pub(super) async fn guard<T>(
        &mut self,
        gated: &GateCall,
        step: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(stopped) = &mut self.0 else { return step.await };
        tokio::select! {
            biased;
            () = stopped => {}
            outcome = step => return outcome,
        }
        self.0 = Some(std::future::ready(()).boxed());
        let (when, hint) = match gated.may_have_run() {
            true => {
                ("after it was sent, and may have run", "check whether it took effect before you repeat it")
            }
            false => ("before it was sent", "call it again if it is still wanted"),
        };
        Err(Error::new(ErrorCode::Cancelled, format!("`{}` was cancelled {when}", gated.subject()))
            .with_hint(hint))
    }
}
