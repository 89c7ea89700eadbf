//! The step `users`: runs the projects under `tests/users`, which depend on Kitbag as its users do.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::members::Workspace;
use crate::programs::{self, cargo};

const KEPT_OUT_OF_CORE: &[&str] = &["tokio", "reqwest", "rmcp", "redb"];

/// The features of serde_json that only add items to it. Any other changes what a user's own code does.
const HARMLESS: &[&str] = &["alloc", "default", "raw_value", "std", "unbounded_depth"];

pub(crate) fn check() -> Result<()> {
    let (folder, target) = (programs::root().join("tests/users"), Workspace::read()?.target_directory);
    // Cargo keeps the versions that it finds here, and drops the entries that these projects do not need.
    fs::copy(programs::root().join("Cargo.lock"), folder.join("Cargo.lock"))
        .context("cannot copy the lock")?;
    let there = |args: &str| {
        let mut command = cargo(args);
        command.current_dir(&folder).env("CARGO_TARGET_DIR", &target);
        command
    };

    programs::run(&mut there("fmt --check -p core-only -p embedded -p own-stores"))?;
    let tree = programs::read(&mut there("tree -p core-only --target all --prefix none --format {lib}:{f}"))?;
    let burdens = burdens(&tree);
    ensure!(burdens.is_empty(), "kitbag-core brings its users {}", burdens.join(", "));

    // One selection for both, so that the dependencies are built once.
    programs::run(&mut there("build --workspace --all-targets"))?;
    programs::run(&mut there("test --workspace --all-targets"))?;
    for name in ["core-only", "embedded"] {
        let printed = programs::read(&mut programs::command(target.join("debug").join(name)))?;
        let expected = fs::read_to_string(folder.join(name).join("expected.txt"))?;
        ensure!(printed == expected, "{name} printed {printed:?}, and not its expected.txt");
    }
    Ok(())
}

/// What should not be in `tree`, whose lines are `LIBRARY:FEATURE,FEATURE`.
fn burdens(tree: &str) -> Vec<String> {
    let mut burdens = Vec::new();
    for (library, features) in tree.lines().filter_map(|line| line.trim_end_matches(" (*)").split_once(':')) {
        if KEPT_OUT_OF_CORE.contains(&library) {
            burdens.push(library.to_owned());
        } else if library == "serde_json" {
            let harmful = features.split(',').filter(|feature| !HARMLESS.contains(feature));
            burdens.extend(harmful.map(|feature| format!("serde_json's {feature}")));
        }
    }
    burdens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_and_a_feature_that_changes_serde_json_are_burdens() {
        let tree = ":\nkitbag_core:\nserde_json:default,preserve_order,raw_value (*)\ntokio:rt\nserde:rc\n";
        assert_eq!(burdens(tree), ["serde_json's preserve_order", "tokio"]);
    }
}
