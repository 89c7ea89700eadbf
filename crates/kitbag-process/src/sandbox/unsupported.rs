//! The refusal on systems without Landlock.

use std::path::Path;

use kitbag_core::{Result, Sandbox};

use crate::start::Start;

/// A sandbox cannot be built on this system, so this type has no values.
pub(crate) enum Confinement {}

impl Confinement {
    pub(crate) fn prepare(_: &Sandbox, _program: &Path, _: super::PrivatePaths<'_>) -> Result<Self> {
        Err(super::unenforceable(format_args!("it needs Linux, and this is {}", std::env::consts::OS)))
    }

    pub(crate) fn impose(self, _: &mut Start) {
        match self {}
    }
}
