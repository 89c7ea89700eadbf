//! The toolboxes of the store's owners.

use std::sync::Arc;

use kitbag::{
    OwnerId, Result, Toolbox, ToolboxBuilder,
    ports::{CallObserver, Logger, fields},
};

use super::Context;
use crate::settings;

impl Context {
    pub(crate) fn logger(&self) -> Result<Arc<dyn Logger>> {
        settings::logger(self.log_filter.get())
    }

    /// What builds any owner's toolbox. All share one store, one vault and `observer`.
    pub(crate) fn toolboxes(
        &self,
        observer: Arc<dyn CallObserver>,
    ) -> Result<impl Fn(&OwnerId) -> Result<Toolbox> + Send + Sync + use<>> {
        let (home, store, vault, limits) =
            (self.home.clone(), self.store()?, self.vault.clone(), self.limits);
        let logger = self.logger()?;
        let observers: Vec<_> = self.traces.observer(&logger).into_iter().chain([observer]).collect();
        // A setting that is wrong fails the start, and not each owner's first request.
        drop(home.builder_on(store.clone())?);
        Ok(move |owner: &OwnerId| {
            let builder = home.builder_on(store.clone())?.credential_store(vault.clone()).limits(limits);
            let builder = observers.iter().cloned().fold(builder, ToolboxBuilder::observer);
            let builder = builder.script_engine(crate::SCRIPT_ENGINE.clone());
            builder.logger(logger.child(fields![owner = owner.as_str()])).owner(owner.clone()).build()
        })
    }
}
