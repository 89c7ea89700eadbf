//! Runs `kitbag-checks`. That crate depends on the product, so that xtask does not have to.

use anyhow::{Result, bail};

use crate::needs::Supply;
use crate::peers;
use crate::programs::{self, cargo};

/// `cargo xtask apis FOLDER`.
pub(crate) fn apis(folder: &str) -> Result<()> {
    // Cargo is started in the workspace's root, which need not be where the user is.
    let folder = std::path::absolute(folder)?;
    programs::run(cargo("run --locked --quiet -p kitbag-checks --no-default-features -- apis").arg(folder))
}

/// `cargo xtask search FOLDER`.
pub(crate) fn search(folder: &str) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    if let Supply::Absent(why) = peers::models()? {
        bail!(why);
    }
    let (model, store) = (peers::model(peers::EMBEDDER), programs::root().join("target/search/state.redb"));
    programs::run(cargo("run --locked --release -p kitbag-checks -- search").args([folder, model, store]))
}
