//! `search FOLDER`: how often and how fast the engine's search finds the right action.
//!
//! Each set is a folder with `tools.json`, a list of MCP tools that each name their `server`, and
//! `queries.jsonl`, whose lines have a `query` and the names of the `relevant` tools.

mod servers;

use std::{
    fs,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use kitbag_core::Visible;
use kitbag_engine::{Toolbox, ViewRequest};
use kitbag_models::LocalModel;
use kitbag_redb::RedbStore;
use serde::Deserialize;

use self::servers::Servers;

const DEPTH: usize = 5;

#[derive(Deserialize)]
struct Query {
    query: String,
    relevant: Vec<String>,
}

/// For each query, the place of its first relevant result and how long it took.
#[derive(Default)]
struct Tally {
    places: Vec<Option<usize>>,
    times: Vec<Duration>,
}

/// `store` keeps the vectors from run to run.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(folder: &Path, model: &Path, store: &Path) -> Result<()> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut sets: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    sets.retain(|set| set.join("queries.jsonl").is_file());
    sets.sort();
    ensure!(!sets.is_empty(), "no folder in {} has a queries.jsonl", folder.display());
    let (model, store) = (Arc::new(LocalModel::open(model)?), Arc::new(RedbStore::open(store)?));
    let mut means = [0.0; 2];
    println!("set         actions  queries  search   hit@1  hit@5  median ms  p95 ms");
    for set in &sets {
        let name = set.file_name().unwrap_or_default().to_string_lossy();
        let queries = queries(set).with_context(|| format!("cannot read the queries of {name}"))?;
        let servers = Servers::read(set).with_context(|| format!("cannot read the tools of {name}"))?;
        let file = servers.file()?;
        let toolbox = Toolbox::builder(store.clone()).driver(servers).search_model(model.clone()).build()?;
        for earlier in toolbox.catalog(None).await?.tools() {
            toolbox.remove(earlier.id()).await?;
        }
        toolbox.apply(file).await?;
        let view = toolbox.prepare(ViewRequest::default()).await?;
        let (started, mut embedded) = (Instant::now(), 0);
        view.index(|progress| embedded = progress.done).await?;
        if embedded > 0 {
            eprintln!("indexed {embedded} actions in {:.1} s", started.elapsed().as_secs_f64());
        }
        let (mut lexical, mut hybrid) = (Tally::default(), Tally::default());
        for query in &queries {
            lexical.add(query, Instant::now(), &view.search_with(&query.query, &[], DEPTH));
            hybrid.add(query, Instant::now(), &view.search_by_meaning(&query.query, DEPTH).await?);
        }
        for ((kind, mut tally), mean) in
            [("lexical", lexical), ("hybrid", hybrid)].into_iter().zip(&mut means)
        {
            let (first, any, median, slow) =
                (tally.hits(1), tally.hits(DEPTH), tally.time(50), tally.time(95));
            let (actions, queries) = (view.actions().len(), queries.len());
            println!(
                "{name:10} {actions:8} {queries:8}  {kind:7} {first:6.1} {any:6.1} {median:10.2} {slow:7.2}"
            );
            *mean += any / sets.len() as f64;
        }
    }
    println!("mean hit@5: {:.1} lexical, {:.1} hybrid", means[0], means[1]);
    Ok(())
}

impl Tally {
    fn add(&mut self, query: &Query, started: Instant, results: &[&Visible]) {
        self.times.push(started.elapsed());
        let is_relevant = |hit: &&Visible| query.relevant.iter().any(|name| name == hit.action.id().name());
        self.places.push(results.iter().position(is_relevant));
    }

    fn hits(&self, depth: usize) -> f64 {
        let hits = self.places.iter().flatten().filter(|place| **place < depth).count();
        100.0 * hits as f64 / self.places.len() as f64
    }

    fn time(&mut self, percentile: usize) -> f64 {
        self.times.sort_unstable();
        self.times[self.times.len() * percentile / 100].as_secs_f64() * 1000.0
    }
}

fn queries(set: &Path) -> Result<Vec<Query>> {
    let text = fs::read_to_string(set.join("queries.jsonl"))?;
    let queries: Vec<_> = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?;
    ensure!(!queries.is_empty(), "there are none");
    Ok(queries)
}
