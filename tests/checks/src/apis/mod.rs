//! `apis FOLDER`: imports each API document of a folder, and builds requests for all its actions.
//!
//! Nothing is sent, and every request is addressed to loopback.

mod action;
mod graphql;
mod openapi;
mod pattern;
mod sample;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kitbag_core::{Capture, ToolDefinition};

use self::action::Stage;

/// Stands in for the hosts that the documents name.
pub(crate) const BASE_URL: &str = "http://127.0.0.1:9/base";
const MIN_PERCENT: usize = 99;
const MAX_FAULTS_SHOWN: usize = 20;

/// One document, counted by this crate and imported by the product.
pub(crate) struct Subject {
    /// The number of operations, not counting subscriptions.
    operations: usize,
    /// The operations and subscriptions that have to be either imported or skipped.
    declared: usize,
    pub(crate) tool: ToolDefinition,
    pub(crate) capture: Capture,
    /// Each operation that was skipped, and why.
    skipped: Vec<(String, String)>,
    max_schema_bytes: usize,
    graphql: Option<graphql::Judge>,
}

/// One line of the table.
#[derive(Default)]
struct Row {
    operations: usize,
    actions: usize,
    skipped: usize,
    schemas: usize,
    largest_schema: usize,
    documents: Option<usize>,
    requests: usize,
    faults: Vec<String>,
}

pub(crate) fn run(folder: &Path) -> Result<()> {
    let files = documents(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    ensure!(!files.is_empty(), "{} has no JSON, YAML or GraphQL file", folder.display());
    let name = |file: &PathBuf| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let width = files.iter().map(|file| name(file).len()).max().unwrap_or(0).max("document".len());
    println!("{:width$}  operations  actions  skipped  schemas  largest  documents  requests", "document");
    let mut failed = 0;
    for file in &files {
        let row = load(file).map_or_else(
            |error| Row { faults: vec![format!("{error:#}")], ..Row::default() },
            |subject| check(&subject),
        );
        row.print(&name(file), width);
        failed += usize::from(!row.faults.is_empty());
    }
    println!("{} passed, {failed} failed", files.len() - failed);
    ensure!(failed == 0, "not every document passed");
    Ok(())
}

pub(crate) fn documents(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.is_file() && (is_sdl(file) || has_extension(file, &["json", "yaml", "yml"])));
    files.sort();
    Ok(files)
}

fn is_sdl(file: &Path) -> bool {
    has_extension(file, &["graphql", "graphqls", "gql"])
}

fn has_extension(file: &Path, any: &[&str]) -> bool {
    file.extension().is_some_and(|found| any.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

pub(crate) fn load(file: &Path) -> Result<Subject> {
    let bytes = std::fs::read(file)?;
    let text = kitbag_import::decode_text(&bytes)?;
    if is_sdl(file) {
        return graphql::load(file, &bytes, &text);
    }
    let tree = openapi::tree(&text)?;
    match tree.pointer("/data/__schema").or_else(|| tree.get("__schema")) {
        Some(schema) => graphql::load(file, &bytes, &graphql::to_sdl(schema)),
        None => openapi::load(file, &bytes, &tree),
    }
}

fn check(subject: &Subject) -> Row {
    let (operations, actions, skipped) =
        (subject.operations, subject.capture.actions.len(), subject.skipped.len());
    let documents = subject.graphql.as_ref().map(|_| 0);
    let mut row = Row { operations, actions, skipped, documents, ..Row::default() };
    if actions == 0 || actions * 100 < operations * MIN_PERCENT {
        row.faults.push(format!("only {actions} of {operations} operations became actions"));
        row.faults.extend(subject.skipped.iter().map(|(operation, reason)| format!("{operation}: {reason}")));
    }
    if actions + skipped != subject.declared {
        row.faults
            .push(format!("{actions} actions and {skipped} skips do not add up to {}", subject.declared));
    }
    let unexplained = subject.skipped.iter().filter(|(_, reason)| reason.trim().is_empty());
    row.faults.extend(unexplained.map(|(operation, _)| format!("{operation} is skipped without a reason")));
    let mut names = std::collections::HashSet::new();
    for action in &subject.capture.actions {
        if !names.insert(&action.name) {
            row.faults.push(format!("two actions are named {}", action.name));
        }
        row.largest_schema = row.largest_schema.max(action.schema().as_str().len());
        action::check(subject, action, &mut |stage, result| match (stage, result) {
            (_, Err(error)) => row.faults.push(format!("{}: {error:#}", action.name)),
            (Stage::Schema, Ok(())) => row.schemas += 1,
            (Stage::Document, Ok(())) => *row.documents.get_or_insert(0) += 1,
            (Stage::Request, Ok(())) => row.requests += 1,
        });
    }
    row
}

impl Row {
    fn print(&self, name: &str, width: usize) {
        let Self { operations, actions, skipped, schemas, largest_schema, requests, faults, .. } = self;
        let documents = self.documents.map_or_else(|| "-".to_owned(), |count| count.to_string());
        let verdict = if faults.is_empty() { "passed" } else { "FAILED" };
        println!(
            "{name:width$}  {operations:10}  {actions:7}  {skipped:7}  {schemas:7}  {largest_schema:7}  \
             {documents:>9}  {requests:8}  {verdict}"
        );
        for fault in faults.iter().take(MAX_FAULTS_SHOWN) {
            println!("    {fault:.500}");
        }
        if faults.len() > MAX_FAULTS_SHOWN {
            println!("    and {} more", faults.len() - MAX_FAULTS_SHOWN);
        }
    }
}
