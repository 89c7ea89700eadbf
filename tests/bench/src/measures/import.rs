//! The time and peak memory of `kitbag add`, for the documents in a folder and for two that would blow up
//! if their references were expanded. Each run has a new home.

use std::{
    fmt::Write,
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use crate::{
    field::{Field, Samples},
    http::loopback,
    options::Options,
    report::{Row, Target, Unit},
    stage::Contender::Kitbag,
    timed::Run,
};

const MAX_SECONDS: f64 = 2.0;
const MAX_BYTES: f64 = 300e6;
/// The exit status of a refused document.
const REFUSED: i32 = 2;
const SDL: [&str; 3] = ["graphql", "graphqls", "gql"];

pub(super) fn import(options: &Options) -> Result<Vec<Row>> {
    let scratch = tempfile::tempdir()?;
    let real = options.documents.as_deref().map(documents).transpose()?.unwrap_or_default();
    let mut subjects: Vec<_> = real.into_iter().map(|file| (file, false)).collect();
    for (name, text) in
        [("reference-cycles.json", reference_cycles()), ("alias-blow-up.yaml", alias_blow_up())]
    {
        fs::write(scratch.path().join(name), text)?;
        subjects.push((scratch.path().join(name), true));
    }
    // An import sends nothing, and its tools still need an address.
    let unused = TcpListener::bind(loopback(0))?;
    let url = format!("http://{}/base", unused.local_addr()?);

    let mut rows = Vec::new();
    for (file, may_refuse) in &subjects {
        let (mut field, mut verb) = (Field::new([Kitbag], |_| Ok((Samples::default(), 0))), "importing");
        field.rounds(options.slow_rounds(), |(samples, peak)| {
            let mut run = add(options, file, &url)?;
            if *may_refuse && run.status == Some(REFUSED) {
                verb = "refusing";
            } else {
                run = run.succeeded()?;
            }
            samples.0.push(run.time);
            *peak = run.peak_bytes.max(*peak);
            Ok(())
        });
        let title = format!("{verb} {}", file.file_name().unwrap_or_default().display());
        let (time, peak) = (
            field.figures(|(samples, _)| samples.percentile(50)),
            field.figures(|(_, peak)| Ok(*peak as f64)),
        );
        rows.push(Row::new(format!("{title}, p50"), Unit::Seconds, time).target(Target::Under(MAX_SECONDS)));
        rows.push(
            Row::new(format!("{title}, peak memory"), Unit::Bytes, peak).target(Target::Under(MAX_BYTES)),
        );
    }
    Ok(rows)
}

fn documents(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| has_extension(file, &SDL) || has_extension(file, &["json", "yaml", "yml"]));
    files.sort();
    ensure!(!files.is_empty(), "{} has no JSON, YAML or GraphQL file", folder.display());
    Ok(files)
}

fn has_extension(file: &Path, any: &[&str]) -> bool {
    file.extension().is_some_and(|found| any.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

fn add(options: &Options, file: &Path, url: &str) -> Result<Run> {
    let (home, path) = (tempfile::tempdir()?, file.to_str().context("the document's path is not UTF-8")?);
    let [address, document] =
        if has_extension(file, &SDL) { ["--graphql", "--schema"] } else { ["--base-url", "--openapi"] };
    Run::of(&options.kitbag, &["add", "api", address, url, document, path], home.path())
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
