//! Opens the toolbox that a user has in a project: their own tools, and the project's once that is trusted.

use std::sync::Arc;

use kitbag_core::{Error, Limits, OwnerId, Result, ToolId, Warning};
use kitbag_engine::{Toolbox, ToolboxBuilder};
use kitbag_ports::{CredentialStore, StateStore};

use super::{Contents, Heads, LayeredStore, Project};

/// How [`Project::open`] opens a project.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// The limits on reading its files.
    pub limits: Limits,
    /// If set, only this tool's server may be started to list its actions.
    pub only: Option<ToolId>,
    /// Earlier revisions that must be viewable too, such as those that a session began with.
    pub since: Option<Heads>,
}

/// A project's toolbox, and what its user should be told.
#[non_exhaustive]
pub struct OpenProject {
    /// The user's tools and loadouts, with the project's unless the project was left out.
    pub toolbox: Toolbox,
    /// The newest revisions of the user's catalog and the project's, or `None` if the project was left out.
    pub heads: Option<Heads>,
    /// Why the project was left out: it is not trusted, or its files cannot be read.
    pub left_out: Option<Error>,
    /// The tools for which the project's lock file is out of date.
    pub outdated: Vec<ToolId>,
    /// Anything else to tell the user.
    pub warnings: Vec<Warning>,
}

impl Project {
    /// Opens the user's toolbox with this project's tools added. `builder` starts a toolbox on a store, with the
    /// program's drivers and settings.
    ///
    /// Files that are not trusted are not parsed, so they start nothing and cannot make this fail.
    pub async fn open(
        &self,
        store: Arc<dyn StateStore>,
        vault: Arc<dyn CredentialStore>,
        builder: impl Fn(Arc<dyn StateStore>) -> Result<ToolboxBuilder>,
        options: &OpenOptions,
    ) -> Result<OpenProject> {
        let trusted = match self.read(&options.limits) {
            Ok(snapshot) => snapshot.trust(&*store).await?.admit(self).map(|()| snapshot),
            Err(error) => Err(error),
        };
        let (contents, left_out) = match trusted {
            Ok(snapshot) => (Some(snapshot.parse(&options.limits)?), None),
            Err(error) => (None, Some(error)),
        };
        let (mut warnings, mut outdated) = (Vec::new(), Vec::new());
        if let Some(contents) = &contents {
            let own = builder(store.clone())?.credential_store(vault.clone()).owner(self.owner()?).build()?;
            let mirrored = mirror(contents, &own, &*store, options.only.as_ref()).await;
            own.shutdown().await;
            warnings = mirrored?;
            if contents.has_lock() {
                outdated.extend(contents.unlocked().cloned());
            }
        }

        let mut layers = LayeredStore::new(store, self, contents.as_ref()).await?;
        if let Some(heads) = options.since {
            layers = layers.since(heads);
        }
        let layers = Arc::new(layers);
        let heads = Some(layers.heads().await?).filter(|_| contents.is_some());
        if let Some(contents) = &contents {
            warnings.extend(layers.displaced(contents).await?);
        }
        let toolbox = builder(layers.clone())?.credential_store(layers.credentials(vault)).build()?;
        Ok(OpenProject { toolbox, heads, left_out, outdated, warnings })
    }
}

/// Brings the project's own catalog up to date with its files.
async fn mirror(
    contents: &Contents,
    own: &Toolbox,
    store: &dyn StateStore,
    only: Option<&ToolId>,
) -> Result<Vec<Warning>> {
    let user = OwnerId::local();
    let manifest = store.manifest(&user, store.head(&user).await?).await?;
    Ok(contents.mirror(own, &manifest, only).await?.warnings)
}
