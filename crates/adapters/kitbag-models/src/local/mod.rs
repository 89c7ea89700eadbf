//! Embeddings and reranking in this process, on the CPU.

mod bert;
mod folder;
mod network;

use std::{
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{
    async_trait,
    model::{
        Cancellation, Capabilities, Capability, EmbedRequest, Embeddings, ModelError, ModelProvider,
        ModelResult, Ranked, Ranking, RerankRequest, Tokens, Usage,
    },
};

pub(crate) use self::folder::{CONFIG, Kind, OPTIONAL_FILES, TOKENIZER, WEIGHTS};
use self::{
    folder::{Folder, Head},
    network::{Network, Outputs},
};

/// A BERT model in a folder, as Hugging Face has them: `config.json`, `tokenizer.json` and
/// `model.safetensors`. A sentence-transformers model embeds, and a cross-encoder reranks.
///
/// The weights are read at the first request. Requests run on Tokio's blocking threads. Clones share one model.
#[derive(Clone)]
pub struct LocalModel(Arc<Inner>);

struct Inner {
    folder: Folder,
    network: Mutex<Option<Arc<Network>>>,
}

impl LocalModel {
    /// Checks the folder, without loading the model. The model's id depends on the files' content, and not on their
    /// path.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Arc::new(Inner { folder: Folder::read(folder.as_ref())?, network: Mutex::default() })))
    }

    /// Runs the model on each text, paired with `query` if there is one.
    async fn run(
        &self,
        capability: Capability,
        query: Option<String>,
        texts: Vec<String>,
        cancellation: &Cancellation,
    ) -> ModelResult<(Vec<Vec<f32>>, Usage)> {
        self.capabilities().require(self.id(), Capabilities::of(capability))?;
        let stop = StopOnDrop(cancellation.child());
        let (model, switch) = (self.0.clone(), stop.0.clone());
        let work = async {
            if texts.is_empty() {
                return Ok(Outputs::default());
            }
            let job = move || model.network()?.run(query.as_deref(), &texts, &switch);
            tokio::task::spawn_blocking(job).await.unwrap_or_else(|cause| {
                Err(ModelError::from(
                    Error::new(ErrorCode::InvalidFile, format!("the local model failed: {cause}"))
                        .with_hint("check that its files belong to one model"),
                ))
            })
        };
        let Outputs { rows, tokens } = cancellation.guard(work).await?;
        Ok((rows, Usage::Reported(Tokens::new(tokens, 0))))
    }
}

impl Inner {
    fn network(&self) -> Result<Arc<Network>> {
        let mut loaded = self.network.lock().unwrap_or_else(PoisonError::into_inner);
        match &*loaded {
            Some(network) => Ok(network.clone()),
            None => Ok(loaded.insert(Arc::new(Network::load(&self.folder)?)).clone()),
        }
    }
}

/// Cancels the blocking task when the future that waits for it is dropped. Otherwise the task would run on.
struct StopOnDrop(Cancellation);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

#[async_trait]
impl ModelProvider for LocalModel {
    fn id(&self) -> &str {
        &self.0.folder.id
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::of(match self.0.folder.head {
            Head::Mean | Head::First => Capability::Embeddings,
            Head::Score => Capability::Rerank,
        })
    }

    async fn embed(&self, request: EmbedRequest) -> ModelResult<Embeddings> {
        let (vectors, usage) =
            self.run(Capability::Embeddings, None, request.inputs, &request.cancellation).await?;
        Ok(Embeddings::new(vectors, usage))
    }

    async fn rerank(&self, request: RerankRequest) -> ModelResult<Ranking> {
        let (rows, usage) = self
            .run(Capability::Rerank, Some(request.query), request.documents, &request.cancellation)
            .await?;
        let scored = rows.into_iter().flatten().enumerate().map(|(index, score)| Ranked { index, score });
        Ok(Ranking::new(scored, request.limit, usage))
    }
}

impl std::fmt::Debug for LocalModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("LocalModel").field(&self.0.folder.path).finish()
    }
}
