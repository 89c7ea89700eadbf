//! Runs `kitbag-checks`, which builds on the product so that xtask need not.

use anyhow::Result;

use crate::programs::{self, cargo};

/// `cargo xtask apis FOLDER`.
pub(crate) fn apis(folder: &str) -> Result<()> {
    // Cargo is started in the workspace's root, which need not be where the user is.
    let folder = std::path::absolute(folder)?;
    programs::run(cargo("run --locked --quiet -p kitbag-checks -- apis").arg(folder))
}

/// `cargo xtask bench FOLDER`.
pub(crate) fn bench(folder: &str) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    programs::run(&mut cargo("build --locked --release -p kitbag-cli --target-dir target"))?;
    let binary =
        programs::root().join("target/release").join(format!("kitbag{}", std::env::consts::EXE_SUFFIX));
    programs::run(cargo("run --locked --quiet -p kitbag-checks -- bench").arg(binary).arg(folder))
}
