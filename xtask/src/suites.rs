//! Runs the tests: the plain ones, and the ignored ones that a `needs_…` module claims.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use anyhow::{Result, bail};

use crate::needs::{NEEDS, Supply};
use crate::programs::{self, cargo};
use crate::report::{Entry, Outcome};

const TEST: &str = "test --locked --workspace --no-fail-fast";

/// The tests that need the same programs, by the names of those needs.
type Suites<'a> = BTreeMap<BTreeSet<&'a str>, BTreeSet<&'a str>>;

pub(crate) fn run_plain() -> Result<()> {
    programs::run(&mut cargo_test(&build()?))
}

pub(crate) fn run_needing() -> Result<Vec<Entry>> {
    let fixture = build()?;
    let ignored = || {
        let mut command = cargo_test(&fixture);
        command.args(["--tests", "--", "--ignored"]);
        command
    };
    let listing = programs::read(ignored().args(["--list", "--format=terse"]))?;
    let entries = group(&listing)?.into_iter().map(|(needs, tests)| {
        let name = needs.iter().fold("needs".to_owned(), |name, need| format!("{name}_{need}"));
        println!("\n== {name}");
        let outcome = match provide(&needs) {
            Ok(Supply::Ready) => programs::run(ignored().arg("--exact").args(&tests)).into(),
            Ok(Supply::Absent(why)) => Outcome::Lacking(why.to_owned()),
            Err(error) => Err(error).into(),
        };
        Entry { name, outcome }
    });
    Ok(entries.collect())
}

fn cargo_test(fixture: &str) -> Command {
    let mut command = cargo(TEST);
    command.env("KITBAG_FIXTURE", fixture);
    command
}

/// Builds every test, and returns the path of the fixture, which is built along with them.
fn build() -> Result<String> {
    let mut build = cargo(TEST);
    programs::built_program(
        build.args(["--no-run", "--message-format=json-render-diagnostics"]),
        "kitbag-fixture",
    )
}

fn provide(names: &BTreeSet<&str>) -> Result<Supply> {
    for need in NEEDS.iter().filter(|need| names.contains(need.name)) {
        if let absent @ Supply::Absent(_) = (need.provide)()? {
            return Ok(absent);
        }
    }
    Ok(Supply::Ready)
}

/// Sorts a listing of ignored tests into suites. A test that no suite would run is an error.
fn group(listing: &str) -> Result<Suites<'_>> {
    let mut suites = Suites::new();
    for test in listing.lines().filter_map(|line| line.strip_suffix(": test")) {
        let modules = test.rsplit("::").skip(1);
        let needs: BTreeSet<&str> =
            modules.filter_map(|module| module.strip_prefix("needs_")).flat_map(|it| it.split('_')).collect();
        if needs.is_empty() {
            bail!("`{test}` is ignored but in no `needs_…` module, so it would never run");
        }
        if let Some(unknown) = needs.iter().find(|name| NEEDS.iter().all(|need| need.name != **name)) {
            bail!("`{test}` needs `{unknown}`, which is not in xtask/src/needs.rs");
        }
        suites.entry(needs).or_default().insert(test);
    }
    Ok(suites)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_grouped_by_all_that_their_modules_need() {
        let listing =
            "a::needs_node::x: test\nneeds_node_python::y: test\nneeds_python::needs_node::z: test\n";
        let expected = Suites::from([
            (["node"].into(), ["a::needs_node::x"].into()),
            (["node", "python"].into(), ["needs_node_python::y", "needs_python::needs_node::z"].into()),
        ]);
        assert_eq!(group(listing).unwrap(), expected);
    }

    #[test]
    fn an_ignored_test_outside_a_needs_module_is_an_error() {
        let error = group("slow::needs_node: test\n").unwrap_err();
        assert!(error.to_string().contains("would never run"), "{error}");
    }

    #[test]
    fn an_unknown_need_is_an_error() {
        let error = group("needs_node_ruby::x: test\n").unwrap_err();
        assert!(error.to_string().contains("needs `ruby`"), "{error}");
    }
}
