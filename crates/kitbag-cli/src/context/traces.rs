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

/// Whatever goes wrong with traces is a warning, since the variables are often set for other programs.
#[derive(Default)]
pub(crate) struct Traces {
    /// Whether the command makes calls.
    pub(crate) is_wanted: Cell<bool>,
    exporter: OnceCell<Option<Arc<OtlpTraces>>>,
}

impl Traces {
    pub(super) fn observer(&self, logger: &Arc<dyn Logger>) -> Option<Arc<dyn CallObserver>> {
        let start =
            || OtlpTraces::from_env(logger.clone()).inspect_err(|it| warn("traces are off", it)).ok()?;
        let exporter = self.exporter.get_or_init(|| self.is_wanted.get().then(start)?.map(Arc::new));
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
    error.hint().into_iter().for_each(output::hint);
}
