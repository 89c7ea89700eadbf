//! `cargo xtask cross`: type-checks and lints the code for Windows and macOS, tests included, on Linux.

use anyhow::{Result, ensure};

use crate::programs::{self, cargo};

const TARGETS: &[&str] = &["x86_64-pc-windows-gnu", "aarch64-apple-darwin"];

/// Checks the targets that are named, or the usual ones if none is.
pub(crate) fn run(wanted: &[&str]) -> Result<()> {
    let mut clippy = cargo("clippy --locked --workspace --all-targets --keep-going");
    for target in if wanted.is_empty() { TARGETS } else { wanted } {
        let library = programs::ask("rustc", &["--print", "target-libdir", "--target", target]);
        ensure!(
            library.is_some_and(|folder| std::path::Path::new(&folder).exists()),
            "there is no standard library for `{target}`; get it with `rustup target add {target}`"
        );
        clippy.args(["--target", target]);
        // Nothing is linked, so the C code of dependencies needs no compiler: `true` stands in for one.
        for tool in ["CC", "AR"] {
            clippy.env(format!("{tool}_{}", target.replace('-', "_")), "true");
        }
    }
    programs::run(clippy.args(["--", "-D", "warnings"]))
}
