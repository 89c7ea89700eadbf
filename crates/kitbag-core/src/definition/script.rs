//! A script that is saved as an action.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Target, ToolDefinition, process::join};
use crate::Result;

/// The code of a saved script: the body of an async function in JavaScript.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScriptTarget {
    /// The code itself.
    Code(Arc<str>),
    /// A file that is yet to be read by [`ToolDefinition::read_scripts`]. A catalog holds only code.
    File(PathBuf),
}

impl ToolDefinition {
    /// Replaces each [`ScriptTarget::File`] with the code that `read` gives for it. A relative path starts at `base`.
    ///
    /// The error's place is relative to the definition.
    pub fn read_scripts(&mut self, base: &Path, read: &dyn Fn(&Path) -> Result<String>) -> Result<()> {
        for (index, action) in self.actions.iter_mut().enumerate() {
            let Some(Target::Script(ScriptTarget::File(file))) = &action.target else { continue };
            let code = read(&join(base, file))
                .map_err(|error| error.under("file").under("target").under(index).under("actions"))?;
            Arc::make_mut(action).target = Some(Target::Script(ScriptTarget::Code(code.into())));
        }
        Ok(())
    }
}
