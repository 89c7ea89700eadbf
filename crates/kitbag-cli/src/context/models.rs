//! The user's named models.

use kitbag::{NamedModels, Result};

use super::Context;

impl Context {
    /// They are the user's own, also in a project and with `--file`, neither of which can choose a server.
    pub(crate) fn models(&self) -> Result<NamedModels> {
        NamedModels::of(&self.builder(self.store()?)?.build()?, self.vault.clone())
    }
}
