//! `bench BINARY FOLDER`: the time and peak memory of `kitbag add`, for real documents and for hostile ones.
//!
//! Each run has a new home, and every tool is addressed to loopback. Nothing is sent.

#![allow(clippy::disallowed_methods, reason = "it measures the product from outside")]

use std::{
    fmt::Write,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use wait4::Wait4;

use crate::apis::{BASE_URL, documents};

const RUNS: usize = 5;
const MAX_TIME: Duration = Duration::from_secs(2);
const MAX_BYTES: u64 = 300_000_000;
/// The exit status of a refused document.
const REFUSED: i32 = 2;

pub(crate) fn run(binary: &Path, folder: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let real = documents(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut subjects: Vec<_> = real.into_iter().map(|file| (file, false)).collect();
    for (name, text) in
        [("reference-cycles.json", reference_cycles()), ("alias-blow-up.yaml", alias_blow_up())]
    {
        std::fs::write(scratch.path().join(name), text)?;
        subjects.push((scratch.path().join(name), true));
    }

    println!("{:28}{:>10}{:>12}{:>12}{:>10}", "document", "outcome", "median ms", "slowest ms", "peak MB");
    let mut misses = 0;
    for (file, may_refuse) in &subjects {
        let mut runs = (0..RUNS).map(|_| import(binary, file)).collect::<Result<Vec<_>>>()?;
        runs.sort_by_key(|run| run.time);
        let (median, slowest) = (runs[RUNS / 2].time, runs[RUNS - 1].time);
        let peak = runs.iter().map(|run| run.peak_bytes).max().unwrap_or(0);
        let outcome = match runs[0].status {
            Some(0) => "imported",
            Some(REFUSED) if *may_refuse => "refused",
            _ => "FAILED",
        };
        misses += usize::from(outcome == "FAILED" || median > MAX_TIME || peak > MAX_BYTES);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        println!(
            "{name:28}{outcome:>10}{:>12}{:>12}{:>10}",
            median.as_millis(),
            slowest.as_millis(),
            peak / 1_000_000
        );
    }
    ensure!(misses == 0, "{misses} documents failed, or took more than {MAX_TIME:?} or {MAX_BYTES} bytes");
    Ok(())
}

struct Run {
    status: Option<i32>,
    time: Duration,
    peak_bytes: u64,
}

fn import(binary: &Path, file: &Path) -> Result<Run> {
    let home = tempfile::tempdir()?;
    let mut command = Command::new(binary);
    command.args(["add", "api"]).current_dir(home.path()).env("KITBAG_HOME", home.path());
    match file.extension().is_some_and(|extension| extension == "graphql") {
        true => command.args(["--graphql", BASE_URL, "--schema"]),
        false => command.args(["--base-url", BASE_URL, "--openapi"]),
    };
    let began = Instant::now();
    let used = command.arg(file).stdin(Stdio::null()).stderr(Stdio::null()).spawn()?.wait4()?;
    Ok(Run { status: used.status.code(), time: began.elapsed(), peak_bytes: used.rusage.maxrss })
}

/// Two hundred operations on two hundred schemas, each of which holds ten of the others.
fn reference_cycles() -> String {
    const COUNT: usize = 200;
    let reference = |number: usize| json!({ "$ref": format!("#/components/schemas/S{}", number % COUNT) });
    let schema = |number: usize| {
        let properties: Map<_, _> =
            (1..=10).map(|step| (format!("p{step}"), reference(number + step * 7))).collect();
        (format!("S{number}"), json!({ "type": "object", "properties": properties }))
    };
    let path = |number: usize| {
        let body = json!({ "content": { "application/json": { "schema": reference(number) } } });
        (format!("/s{number}"), json!({ "post": { "requestBody": body, "responses": {} } }))
    };
    let [paths, schemas] =
        [(0..COUNT).map(path).collect(), (0..COUNT).map(schema).collect()].map(Value::Object);
    json!({ "openapi": "3.0.3", "paths": paths, "components": { "schemas": schemas } }).to_string()
}

/// A kilobyte of aliases that stands for 10^20 values.
fn alias_blow_up() -> String {
    let mut text = String::from("openapi: 3.0.3\npaths: {/a: {get: {responses: {}}}}\nx-0: &a0 [x]\n");
    for level in 1..=20 {
        let _ = writeln!(text, "x-{level}: &a{level} [{}]", vec![format!("*a{}", level - 1); 10].join(", "));
    }
    text
}
