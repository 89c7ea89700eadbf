//! The step `api`, which checks each library against its listing under `tests/api`, and `cargo xtask api`, which writes
//! the listings.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use crate::members::Workspace;
use crate::programs::{self, cargo};

/// The variable that names the real rustdoc, while cargo runs this program in its place.
const REAL_RUSTDOC: &str = "XTASK_REAL_RUSTDOC";

/// The auto traits that are left out of the listings. Only `Send` and `Sync` are promised to users.
const UNPROMISED: &[&str] = &["::Freeze", "::Unpin", "::UnsafeUnpin", "::UnwindSafe", "::RefUnwindSafe"];

/// The libraries that only serve other Kitbag crates. They promise nothing, and so have no listing.
const INTERNAL: &[&str] = &["kitbag-copy", "kitbag-process", "kitbag-setup", "kitbag-wire"];

/// Listings by the names of their files.
type Listings = BTreeMap<String, String>;

pub(crate) fn check() -> Result<()> {
    let differences = differences(&stored()?, &current()?);
    for line in &differences {
        println!("{line}");
    }
    ensure!(
        differences.is_empty(),
        "the public API is not as listed. A `-` line may break users; if all is meant, run `cargo xtask api`"
    );
    Ok(())
}

/// `cargo xtask api`.
pub(crate) fn write() -> Result<()> {
    let (stored, current) = (stored()?, current()?);
    for file in stored.keys().filter(|file| !current.contains_key(*file)) {
        fs::remove_file(folder().join(file)).with_context(|| format!("cannot remove {file}"))?;
    }
    for (file, listing) in current.iter().filter(|(file, listing)| stored.get(*file) != Some(listing)) {
        fs::write(folder().join(file), listing).with_context(|| format!("cannot write {file}"))?;
        println!("wrote tests/api/{file}");
    }
    Ok(())
}

/// Acts as rustdoc, if cargo has started this program as that.
///
/// JSON output needs `RUSTC_BOOTSTRAP`. Build scripts watch that variable, so setting it for cargo would
/// rebuild most dependencies.
pub(crate) fn stand_in_for_rustdoc() -> Option<ExitCode> {
    let mut rustdoc = Command::new(std::env::var_os(REAL_RUSTDOC)?);
    let ran = programs::run(rustdoc.args(std::env::args_os().skip(1)).env("RUSTC_BOOTSTRAP", "1"));
    Some(crate::exit_code(ran))
}

fn folder() -> PathBuf {
    programs::root().join("tests/api")
}

fn stored() -> Result<Listings> {
    let mut listings = Listings::new();
    for entry in fs::read_dir(folder()).context("cannot read tests/api")? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        if file.ends_with(".txt") {
            listings.insert(file.clone(), fs::read_to_string(folder().join(file))?);
        }
    }
    Ok(listings)
}

fn current() -> Result<Listings> {
    // This selects the same targets as the step `docs`, so that the dependencies are checked only once.
    programs::run(
        cargo("doc --locked --workspace --lib --no-deps")
            .env(REAL_RUSTDOC, std::env::var_os("RUSTDOC").unwrap_or_else(|| "rustdoc".into()))
            .env("RUSTDOC", std::env::current_exe()?)
            .env("RUSTDOCFLAGS", "-Z unstable-options --output-format json"),
    )?;
    let workspace = Workspace::read()?;
    let mut listings = Listings::new();
    let libraries = workspace.published().filter(|member| member.is_library());
    for library in libraries.filter(|library| !INTERNAL.contains(&library.name.as_str())) {
        let json = workspace.target_directory.join(format!("doc/{}.json", library.name.replace('-', "_")));
        let api = public_api::Builder::from_rustdoc_json(&json)
            .omit_blanket_impls(true)
            .omit_auto_derived_impls(true)
            .build()
            .with_context(|| format!("cannot read {}", json.display()))?;
        let lines = api.items().map(|item| format!("{item}\n"));
        listings.insert(format!("{}.txt", library.name), lines.filter(|line| is_promised(line)).collect());
    }
    Ok(listings)
}

fn is_promised(line: &str) -> bool {
    let implemented = line.strip_prefix("impl").and_then(|rest| rest.split_once(" for "));
    !implemented.is_some_and(|(name, _)| UNPROMISED.iter().any(|unpromised| name.ends_with(unpromised)))
}

/// Each line that only one side has, after its file and `-` or `+`.
fn differences(stored: &Listings, current: &Listings) -> Vec<String> {
    let mut differences = Vec::new();
    for file in stored.keys().chain(current.keys()).collect::<BTreeSet<_>>() {
        let [old, new] = [stored, current]
            .map(|side| side.get(file).into_iter().flat_map(|text| text.lines()).collect::<BTreeSet<_>>());
        differences.extend(old.difference(&new).map(|line| format!("{file}: - {line}")));
        differences.extend(new.difference(&old).map(|line| format!("{file}: + {line}")));
    }
    differences
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_items_and_whole_crates_are_differences() {
        let side = |files: [(&str, &str); 2]| files.map(|(file, text)| (file.into(), text.into())).into();
        let (old, new) = (side([("a", "x\ny\n"), ("b", "z\n")]), side([("a", "w\nx\n"), ("c", "z\n")]));
        assert_eq!(differences(&old, &new), ["a: - y", "a: + w", "b: - z", "c: + z"]);
        assert!(differences(&old, &old).is_empty());
    }

    #[test]
    fn of_the_auto_traits_only_send_and_sync_are_listed() {
        assert!(is_promised("impl<'a> !core::marker::Send for a::B<'a>"));
        assert!(is_promised("pub fn a::serve(impl core::marker::Unpin)"));
        assert!(!is_promised("impl<R> core::marker::Unpin for a::B<R> where R: core::marker::Unpin"));
    }
}
