//! The user's named models.

use kitbag::{NamedModels, Result};

use super::Context;

impl Context {
    /// Models always come from the user's own settings, so that neither a project nor a toolbox file can choose a model's
    /// server.
    pub(crate) fn models(&self) -> Result<NamedModels> {
        NamedModels::of(&self.build_own()?, self.vault.clone())
    }
}
