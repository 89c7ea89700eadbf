//! The toolboxes of the store's owners, for the team server and for workers.

use std::{sync::Arc, time::Duration};

use kitbag::{
    ApprovalWebhook, Error, ErrorCode, Home, Limits, MirrorOptions, OwnerId, Result, Toolbox, ToolboxBuilder,
    Toolboxes, Worker,
    net::{Net, NetConfig},
    ports::{CallObserver, IdentityProvider, Logger, StateStore, async_trait, fields, wake::Workplace},
    setup::project::{Heads, OpenOptions, Project},
    vault::Vault,
};

use super::Context;
use crate::settings;

/// Builds the toolbox of any owner. The toolboxes share one store, one vault and the observers.
#[derive(Clone)]
pub(crate) struct Owners {
    home: Home,
    store: Arc<dyn StateStore>,
    vault: Arc<Vault>,
    limits: Limits,
    logger: Arc<dyn Logger>,
    observers: Vec<Arc<dyn CallObserver>>,
    /// The provider, and how often to check with it that a person still has access.
    pub(crate) identity_provider: Option<(Arc<dyn IdentityProvider>, Duration)>,
}

impl Context {
    pub(crate) fn logger(&self) -> Result<Arc<dyn Logger>> {
        settings::logger(self.log_filter.get())
    }

    /// `console` is the origin that the webhook links to.
    pub(crate) fn owners(
        &self,
        observer: Option<Arc<dyn CallObserver>>,
        console: Option<String>,
    ) -> Result<Owners> {
        let (home, store, vault, logger) =
            (self.home.clone(), self.store()?, self.vault.clone(), self.logger()?);
        let mut observers: Vec<_> = self.traces.observer(&logger).into_iter().chain(observer).collect();
        if let Some(url) = settings::variable("KITBAG_APPROVAL_WEBHOOK") {
            let webhook =
                ApprovalWebhook::new(&url, console, Net::new(NetConfig::from_env()?), logger.clone());
            observers.push(Arc::new(webhook.map_err(|error| error.context("KITBAG_APPROVAL_WEBHOOK"))?));
        }
        // Check the settings now, so that a wrong one fails at startup instead of on each owner's first request.
        drop(home.builder_on(store.clone())?);
        Ok(Owners { home, store, vault, limits: self.limits, logger, observers, identity_provider: None })
    }
}

/// A builder with all that this program's toolboxes have in common.
pub(super) fn builder(home: &Home, store: Arc<dyn StateStore>, vault: &Arc<Vault>) -> Result<ToolboxBuilder> {
    let builder = home.builder_on(store)?.credential_store(vault.clone());
    Ok(builder
        .driver(home.broker_driver(crate::commands::broker::invocation(home)))
        .script_engine(crate::SCRIPT_ENGINE.clone())
        .agents(kitbag::agents_on_named_models(vault.clone())))
}

impl Owners {
    fn builder(&self, owner: &OwnerId, store: Arc<dyn StateStore>) -> Result<ToolboxBuilder> {
        let mut builder = builder(&self.home, store, &self.vault)?;
        for observer in &self.observers {
            builder = builder.observer(observer.clone());
        }
        if let Some((provider, recheck_every)) = &self.identity_provider {
            builder = builder.identity_provider(provider.clone(), *recheck_every);
        }
        Ok(builder
            .limits(self.limits)
            .logger(self.logger.child(fields![owner = owner.as_str()]))
            .owner(owner.clone()))
    }

    pub(crate) fn toolbox(&self, owner: &OwnerId) -> Result<Toolbox> {
        self.builder(owner, self.store.clone())?.build()
    }

    pub(crate) fn worker(&self) -> Worker {
        Worker::new(self.store.clone(), self.clone()).with_logger(self.logger.clone())
    }
}

#[async_trait]
impl Toolboxes for Owners {
    async fn open(&self, owner: &OwnerId, workplace: &Workplace) -> Result<Toolbox> {
        // If the job's folder is gone, the job still continues, unless one of its tools ran in that folder.
        let folder = workplace.folder.as_ref().filter(|folder| folder.is_dir());
        let builder = |store| {
            let builder = self.builder(owner, store)?;
            Ok(match folder {
                Some(folder) => {
                    builder.working_folder(folder).projects(kitbag::setup::clients::projects_around(folder))
                }
                None => builder,
            })
        };
        if let Some(file) = &workplace.file {
            let (document, toolbox) = (
                kitbag::load_toolbox(file, &self.limits)?,
                builder(self.store.clone())?.mirror_of(file).build()?,
            );
            toolbox
                .mirror(document.file.clone(), &MirrorOptions::default())
                .await
                .map_err(|error| document.locate(error))?;
            return Ok(toolbox);
        }
        let Some((user, (layer, project))) =
            workplace.project.as_ref().and_then(|it| Some((it.revision, it.layer.as_ref()?)))
        else {
            return builder(self.store.clone())?.build();
        };
        let found = folder
            .and_then(|folder| Project::find(folder))
            .filter(|found| found.owner().is_ok_and(|it| it == *layer));
        let found = found.ok_or_else(|| {
            let message = format!(
                "the project around {} is gone",
                workplace.folder.clone().unwrap_or_default().display()
            );
            Error::new(ErrorCode::InvalidFile, message).with_hint("bring its kitbag.toml back")
        })?;
        let mut options = OpenOptions::default();
        (options.limits, options.since) = (self.limits, Some(Heads { user, project: *project }));
        let opened = found.open(self.store.clone(), self.vault.clone(), builder, &options).await?;
        opened.left_out.map_or(Ok(opened.toolbox), Err)
    }
}
