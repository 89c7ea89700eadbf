//! Actions' vectors in the store, under `<model>/<tool>/<content>`, where the first and last are digests.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use kitbag_core::{Digest, JsonText, Passages, Result, ToolId};
use kitbag_ports::{Record as _, Scan, Shelf, Write, model::ModelProvider};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::AbortHandle;

use crate::records::Records;

const VECTORS: Shelf = Shelf("vectors");
/// How many records pruning reads at a time.
const PAGE: usize = 2000;

pub(crate) type Model = Arc<dyn ModelProvider>;
pub(crate) type ModelSource = Box<dyn Fn() -> Result<Option<Model>> + Send + Sync>;

/// The vectors of one view's actions.
#[derive(Default)]
pub(crate) struct ViewVectors {
    /// A model's id, and its vectors for each action.
    pub(crate) ready: Mutex<Option<(String, Arc<[ActionVectors]>)>>,
    /// The task that embeds the actions that have no vector yet.
    pub(crate) background: Mutex<Option<AbortHandle>>,
}

impl ViewVectors {
    pub(crate) fn under(&self, model: &Model) -> Option<Arc<[ActionVectors]>> {
        self.ready.lock().as_ref().filter(|(id, _)| id == model.id()).map(|(_, vectors)| vectors.clone())
    }
}

/// The vector of one action, and those of its example queries.
pub(crate) struct ActionVectors(pub(crate) Vec<Vector>);

impl ActionVectors {
    /// The highest similarity of `query` to any of the vectors, or `None` if their lengths differ.
    pub(crate) fn nearness(&self, query: &[f32]) -> Option<f32> {
        self.0.iter().try_fold(f32::MIN, |nearest, vector| Some(nearest.max(vector.dot(query)?)))
    }
}

/// An embedding with one byte for each dimension, which ranks as well as four bytes do.
#[derive(Clone)]
pub(crate) struct Vector {
    scale: f32,
    steps: Box<[u8]>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    scale: f32,
    /// Signed bytes, in base64.
    steps: String,
}

impl Vector {
    pub(crate) fn new(numbers: &[f32]) -> Self {
        let scale = numbers.iter().fold(f32::EPSILON, |most, x| most.max(x.abs())) / f32::from(i8::MAX);
        Self { scale, steps: numbers.iter().map(|x| ((x / scale).round() as i8).cast_unsigned()).collect() }
    }

    /// The dot product, or `None` if the lengths differ.
    fn dot(&self, other: &[f32]) -> Option<f32> {
        let products = self.steps.iter().zip(other).map(|(step, x)| f32::from(step.cast_signed()) * x);
        (self.steps.len() == other.len()).then(|| self.scale * products.sum::<f32>())
    }

    pub(crate) fn put(&self, key: &str) -> Result<Write> {
        let stored = Stored { scale: self.scale, steps: BASE64_STANDARD.encode(&self.steps) };
        Ok(Write::Set { shelf: VECTORS, key: key.to_owned(), value: Some(stored.encode()?) })
    }

    fn parse(text: &JsonText) -> Option<Self> {
        let Stored { scale, steps } = Stored::decode(text).ok()?;
        Some(Self { scale, steps: BASE64_STANDARD.decode(steps).ok()?.into() })
    }
}

pub(crate) fn prefix(model: &str, tool: &ToolId) -> String {
    format!("{}/{tool}/", &Digest::of([model]).as_str()[..16])
}

pub(crate) fn key(prefix: &str, passages: &Passages) -> String {
    format!("{prefix}{}", &passages.digest().as_str()[..32])
}

/// The vectors under these prefixes. One that cannot be read is left out, and so is made again.
pub(crate) async fn read(records: &Records, prefixes: &[String]) -> Result<HashMap<String, Vector>> {
    let mut vectors = HashMap::new();
    for prefix in prefixes {
        let stored = records.under::<JsonText>(VECTORS, prefix).await?;
        vectors.extend(stored.into_iter().filter_map(|(key, text)| Some((key, Vector::parse(&text)?))));
    }
    Ok(vectors)
}

/// Deletes every vector but those of `kept`.
pub(crate) async fn prune(records: &Records, kept: &HashSet<String>) -> Result<()> {
    let mut after = None;
    loop {
        let page = records.scan::<JsonText>(VECTORS, &Scan::default().after(after).limit(PAGE)).await?;
        let Some((last, _)) = page.last() else { return Ok(()) };
        after = Some(last.clone());
        let stale = page.into_iter().filter(|(key, _)| !kept.contains(key));
        records
            .write(stale.map(|(key, _)| Write::Set { shelf: VECTORS, key, value: None }).collect())
            .await?;
    }
}
