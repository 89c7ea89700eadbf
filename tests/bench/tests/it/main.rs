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
    assert_eq!(rows.len(), 12);
    for row in rows {
        // Processor time is that of a gateway, and is read only on Linux.
        let is_of_time = !row["label"].as_str().unwrap().contains("CPU");
        assert!(row["figures"]["direct"].is_number() || !is_of_time, "{row}");
        assert!(row["figures"]["relay"].is_number() || (!is_of_time && !cfg!(target_os = "linux")), "{row}");
        assert!(row["figures"]["kitbag"]["error"].is_string(), "{row}");
        assert_eq!(row["verdict"], "failed");
    }
}
