//! The benchmark's own parts work together, and a gateway that does not work gets no figure.

#![allow(clippy::disallowed_methods, reason = "it runs the benchmark's binary")]

use std::process::Command;

use serde_json::Value;

const BENCH: &str = env!("CARGO_BIN_EXE_kitbag-bench");

#[test]
fn the_floors_get_figures_and_a_program_that_is_no_gateway_fails() {
    let args = [
        "--kitbag",
        BENCH,
        "--without-peers",
        "--quick",
        "--json",
        "--only",
        "echo-http",
        "echo-stdio",
        "list",
    ];
    let output = Command::new(BENCH).args(args).output().unwrap();
    assert!(!output.status.success());

    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let rows = report["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 10);
    for row in rows {
        assert!(row["figures"]["direct"].is_number() && row["figures"]["relay"].is_number(), "{row}");
        assert!(row["figures"]["kitbag"]["error"].is_string(), "{row}");
        assert_eq!(row["verdict"], "failed");
    }
}
