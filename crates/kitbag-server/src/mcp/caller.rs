//! The way from a running call back to the MCP client that made it.

use std::sync::{Arc, Mutex, PoisonError};

use kitbag_core::ObjectWriter;
use kitbag_ports::{Abilities, Caller, ClientId, LogLevel, Progress, ToolLog};
use kitbag_wire::{Id, encode};
use serde::Serialize;
use serde_json::Number;

use super::terms::Terms;

/// Where a request's notifications go. The transport sends its answer the same way, and so after them.
pub(crate) trait Outlet: Send + Sync + 'static {
    /// Queues one encoded notification without waiting. It may be dropped if the client is far behind.
    fn notify(&self, message: Vec<u8>);
}

/// The [`Caller`] of one call.
pub(super) struct ClientCaller {
    client: ClientId,
    progress_token: Option<Id>,
    log_level: Option<LogLevel>,
    outlet: Mutex<Option<Arc<dyn Outlet>>>,
}

/// Holds a caller open. A tool can keep its caller, but nothing may follow the result or a cancellation.
pub(super) struct OpenCall(Arc<ClientCaller>);

impl OpenCall {
    pub(super) fn new(client: ClientId, terms: &Terms, outlet: Arc<dyn Outlet>) -> Self {
        Self(Arc::new(ClientCaller {
            client,
            progress_token: terms.progress_token.clone(),
            log_level: terms.log_level,
            outlet: Mutex::new(Some(outlet)),
        }))
    }

    pub(super) fn caller(&self) -> Arc<dyn Caller> {
        self.0.clone()
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.0.outlet.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl ClientCaller {
    fn notify(&self, method: &str, params: impl Serialize) {
        let message = encode::notification(method, params);
        if let Some(outlet) = &*self.outlet.lock().unwrap_or_else(PoisonError::into_inner) {
            outlet.notify(message);
        }
    }
}

impl Caller for ClientCaller {
    fn client(&self) -> ClientId {
        self.client
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        abilities.log_level = self.log_level;
        abilities
    }

    fn progress(&self, progress: Progress) {
        let (Some(token), Some(done)) = (&self.progress_token, number(progress.done)) else { return };
        let params = (ObjectWriter::default().with("progressToken", token).with("progress", &done))
            .with_some("total", progress.total.and_then(number))
            .with_some("message", progress.message);
        self.notify("notifications/progress", params.finish());
    }

    fn log(&self, line: ToolLog) {
        if self.log_level.is_some_and(|least| line.level >= least) {
            self.notify("notifications/message", line);
        }
    }
}

/// A whole number is written without a fraction, as the tool most likely sent it.
fn number(value: f64) -> Option<Number> {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if value.fract() == 0.0 && value.abs() < EXACT {
        Some((value as i64).into())
    } else {
        Number::from_f64(value)
    }
}
