//! `search FOLDER`: how often and how fast the engine's search finds the right action, and in how many bytes.
//!
//! Each set is a folder with `queries.jsonl`, whose lines have a `query` and the `relevant` actions. Its tools are in
//! `tools.json`, a list of MCP tools that each name their `server`. A set without that file is about the API
//! documents in the folder of its name beside FOLDER, and names its actions by id.

mod sources;
mod tally;

use std::{fs, path::Path, sync::Arc, time::Instant};

use anyhow::{Context, Result, ensure};
use kitbag_core::{ActionId, SearchResults};
use kitbag_engine::{Toolbox, ViewRequest};
use kitbag_models::LocalModel;
use kitbag_redb::RedbStore;
use serde::Deserialize;

use self::{sources::Sources, tally::Tally};

const DEPTH: usize = SearchResults::DEFAULT_LIMIT;

#[derive(Deserialize)]
struct Query {
    query: String,
    relevant: Vec<String>,
}

impl Query {
    fn is_answered_by(&self, action: &ActionId) -> bool {
        self.relevant.iter().any(|label| label == action.name() || label == action.as_str())
    }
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
    println!("set         actions  queries  search   {}", Tally::HEADING);
    for set in &sets {
        let name = set.file_name().unwrap_or_default().to_string_lossy();
        let queries = queries(set).with_context(|| format!("cannot read the queries of {name}"))?;
        let sources =
            sources(folder, set, &queries).with_context(|| format!("cannot read the tools of {name}"))?;
        let file = sources.file()?;
        let toolbox = Toolbox::builder(store.clone()).driver(sources).search_model(model.clone()).build()?;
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
        let started = Instant::now();
        view.search_with("", &[], DEPTH);
        eprintln!("indexed the words of {name} in {} ms", started.elapsed().as_millis());
        let (mut lexical, mut hybrid) = (Tally::default(), Tally::default());
        for query in &queries {
            lexical.add(query, Instant::now(), &view.search_with(&query.query, &[], DEPTH))?;
            hybrid.add(query, Instant::now(), &view.search_by_meaning(&query.query, DEPTH).await?)?;
        }
        for ((kind, tally), mean) in [("lexical", lexical), ("hybrid", hybrid)].into_iter().zip(&mut means) {
            println!("{name:10} {:8} {:8}  {kind:7}  {}", view.actions().len(), queries.len(), tally.row());
            *mean += tally.hits(DEPTH) / sets.len() as f64;
        }
    }
    println!("mean hit@5: {:.1} lexical, {:.1} hybrid", means[0], means[1]);
    Ok(())
}

fn sources(folder: &Path, set: &Path, queries: &[Query]) -> Result<Sources> {
    let listed = set.join("tools.json");
    if listed.is_file() {
        return Sources::listed_in(&listed);
    }
    let labels = queries.iter().flat_map(|query| &query.relevant).map(|label| label.parse());
    let documents = folder.join("..").join(set.file_name().unwrap_or_default());
    Sources::imported_from(&documents, &labels.collect::<Result<Vec<_>, _>>()?)
}

fn queries(set: &Path) -> Result<Vec<Query>> {
    let text = fs::read_to_string(set.join("queries.jsonl"))?;
    let queries: Vec<_> = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?;
    ensure!(!queries.is_empty(), "there are none");
    Ok(queries)
}
