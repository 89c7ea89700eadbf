//! The one exporter of traces that a command's toolboxes share.

use std::{
    cell::{Cell, OnceCell},
    sync::Arc,
};

use kitbag::{
    Error,
    ports::{CallObserver, Logger},
    tracing::OtlpTraces,
};

use crate::output;

/// Tracing failures are only warnings, since the `OTEL_*` variables are often set for other programs.
#[derive(Default)]
pub(crate) struct Traces {
    /// Whether the command makes calls.
    pub(crate) is_wanted: Cell<bool>,
    exporter: OnceCell<Option<Arc<OtlpTraces>>>,
}

impl Traces {
    pub(super) fn observer(&self, logger: &Arc<dyn Logger>) -> Option<Arc<dyn CallObserver>> {
        let exporter = self.exporter.get_or_init(|| {
            if !self.is_wanted.get() {
                return None;
            }
            let started = OtlpTraces::from_env(logger.clone());
            started.inspect_err(|error| warn("traces are off", error)).ok()?.map(Arc::new)
        });
        Some(exporter.clone()?)
    }

    pub(super) fn close(&self) {
        if let Some(Err(error)) = self.exporter.get().and_then(Option::as_ref).map(|it| it.close()) {
            warn("traces were lost", &error);
        }
    }
}

fn warn(effect: &str, error: &Error) {
    output::warning(format_args!("{effect}: {error}"));
    output::hint_of(error);
}
