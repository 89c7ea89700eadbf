//! Runs `kitbag-checks`, which builds on the product so that xtask need not.

use anyhow::Result;

use crate::programs::{self, cargo};

/// `cargo xtask apis FOLDER`.
pub(crate) fn apis(folder: &str) -> Result<()> {
    // Cargo is started in the workspace's root, which need not be where the user is.
    let folder = std::path::absolute(folder)?;
    programs::run(cargo("run --locked --quiet -p kitbag-checks -- apis").arg(folder))
}
