//! Search by meaning: a view's lexical search, joined with the nearness of embeddings.
//!
//! Only a view's own actions are embedded or compared, so a hidden one can neither appear nor move a rank.

mod indexer;

use std::{sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, Passages, Remedy, Result, SearchQuery, Visible};
use kitbag_ports::{
    LoggerExt, fields,
    model::{Capabilities, Capability, EmbedRequest},
};

use self::indexer::IfBusy;
pub use self::indexer::IndexProgress;
use crate::{
    PreparedView, Toolbox, Weight,
    vectors::{ActionVectors, Model},
};

/// How long a search waits for the indexing that it sets off: enough for a few new actions.
const INDEXING_WAIT: Duration = Duration::from_secs(1);
/// How long a model may take over a query, its own loading included.
const QUERY_DEADLINE: Duration = Duration::from_secs(20);

impl Toolbox {
    fn search_model(&self) -> Result<Model> {
        let model = (self.0.search_model)()?.ok_or_else(|| {
            Error::new(ErrorCode::UnknownModel, "there is no model to search by meaning")
                .with_remedy(Remedy::PullModel)
        })?;
        model.capabilities().require(model.id(), Capabilities::of(Capability::Embeddings))?;
        Ok(model)
    }

    fn log_lexical_fallback(&self, error: &Error) {
        if !matches!(error.code(), ErrorCode::UnknownModel | ErrorCode::Busy) {
            self.logger().warn("search goes by words alone", fields![error = error.to_string()]);
        }
    }
}

impl PreparedView {
    /// The `limit` actions that fit `query` best, best first.
    ///
    /// It matches words alone while the toolbox's [model](crate::ToolboxBuilder::search_model) is absent or broken, or
    /// while actions are being indexed. Actions that are not indexed yet are indexed in the background.
    pub async fn search<'q>(&self, query: impl Into<SearchQuery<'q>>, limit: usize) -> Vec<&Visible> {
        let query = query.into();
        self.search_by_meaning(query, limit).await.unwrap_or_else(|error| {
            self.0.toolbox.log_lexical_fallback(&error);
            self.0.view.search(query, limit)
        })
    }

    /// Like [`Self::search`], but it fails instead of matching words alone: with `UnknownModel` if there is no model,
    /// and with `Busy` while actions are being indexed.
    pub async fn search_by_meaning<'q>(
        &self,
        query: impl Into<SearchQuery<'q>>,
        limit: usize,
    ) -> Result<Vec<&Visible>> {
        let query = query.into();
        let model = self.0.toolbox.search_model()?;
        if self.is_empty() || query.text().trim().is_empty() {
            return Ok(Vec::new());
        }
        let actions = self.vectors(&model).await?;
        let passages = [Passages::of_query(query.text())];
        let asked =
            tokio::time::timeout(QUERY_DEADLINE, embed(&model, &passages)).await.map_err(|_| {
                let message =
                    format!("the model `{}` took more than {} s", model.id(), QUERY_DEADLINE.as_secs());
                Error::new(ErrorCode::Timeout, message).with_hint("search again")
            })??;
        let nearness: Option<Vec<f32>> =
            actions.iter().map(|action| action.nearness(asked.first()?)).collect();
        Ok(self.search_with(query, &nearness.ok_or_else(|| wrong_vectors(&model))?, limit))
    }

    async fn vectors(&self, model: &Model) -> Result<Arc<[ActionVectors]>> {
        let embedded = &self.0.embedded;
        let is_indexing = embedded.background.lock().as_ref().is_some_and(|task| !task.is_finished());
        if !is_indexing
            && !self.load(model).await?
            && let Some(task) = self.spawn_indexing(model.clone())
        {
            let _ = tokio::time::timeout(INDEXING_WAIT, task).await;
        }
        embedded.under(model).ok_or_else(indexer::busy)
    }

    /// Starts to index a server's new view before its first search, if the view has searchable actions.
    pub(crate) fn index_in_background(&self) {
        if self.has_searchable()
            && let Ok(model) = self.0.toolbox.search_model()
        {
            self.spawn_indexing(model);
        }
    }

    fn spawn_indexing(&self, model: Model) -> Option<tokio::task::JoinHandle<()>> {
        let mut background = self.0.embedded.background.lock();
        if background.as_ref().is_some_and(|task| !task.is_finished()) {
            return None;
        }
        let view = self.clone();
        let shutdown = self.0.toolbox.0.supervisor.next_shutdown();
        let task = tokio::spawn(self.0.toolbox.aside(Weight::Heavy, async move {
            tokio::select! {
                () = shutdown => {}
                filled = view.fill(&model, IfBusy::Wait, |_| {}) => {
                    filled.unwrap_or_else(|error| view.0.toolbox.log_lexical_fallback(&error));
                }
            }
        }));
        *background = Some(task.abort_handle());
        Some(task)
    }
}

/// One blended vector for each of `passages`.
async fn embed(model: &Model, passages: &[Passages]) -> Result<Vec<Vec<f32>>> {
    if passages.is_empty() {
        return Ok(Vec::new());
    }
    let vectors = model.embed(EmbedRequest::new(passages.iter().flat_map(Passages::texts))).await?.vectors;
    let mut rest = vectors.as_slice();
    let blends = passages.iter().map(|one| one.blend(rest.split_off(..one.texts().len())?));
    blends.collect::<Option<_>>().filter(|_| rest.is_empty()).ok_or_else(|| wrong_vectors(model))
}

fn wrong_vectors(model: &Model) -> Error {
    let message = format!("the model `{}` does not give each text one vector of the same length", model.id());
    Error::new(ErrorCode::InvalidOutput, message).with_hint("choose another model")
}
