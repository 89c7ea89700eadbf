//! The local model that a home searches with.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_engine::ToolboxBuilder;
use kitbag_models::LocalModel;
use kitbag_ports::model::{EmbedRequest, ModelProvider};

use crate::{Home, home::write_pointer};

/// The file in a home that holds the path of the model's folder. The path is not kept in the store, which other
/// machines may share.
const POINTER: &str = "search-model";

impl Home {
    /// The model that `kitbag model pull` fetches unless it is given another.
    pub const DEFAULT_SEARCH_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

    /// The folder of the model that searches by meaning, if there is one.
    pub fn search_model(&self) -> Result<Option<PathBuf>> {
        let pointer = self.path().join(POINTER);
        match fs::read_to_string(&pointer) {
            Ok(text) => Ok(text.lines().next().filter(|line| !line.is_empty()).map(PathBuf::from)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(unusable(&pointer, &cause)),
        }
    }

    /// Makes every process on this home search with the model in `folder`, after checking that it can embed a text.
    /// The folder is not copied. Call [`Toolbox::index`](crate::Toolbox::index) next.
    pub async fn set_search_model(&self, folder: &Path) -> Result<()> {
        let folder = std::path::absolute(folder).map_err(|cause| unusable(folder, &cause))?;
        let line = folder.to_str().filter(|text| !text.contains(['\n', '\r'])).ok_or_else(|| {
            Error::new(ErrorCode::Usage, format!("the path {folder:?} is not one line of Unicode"))
                .with_hint("rename the folder")
        })?;
        let tried = LocalModel::open(&folder)?.embed(EmbedRequest::new(["a first text"])).await;
        tried.map_err(|failure| match failure.code() {
            ErrorCode::Unsupported => {
                Error::new(failure.code(), format!("the model in {line} gives no embeddings"))
                    .with_hint(format!("choose one that does, such as {}", Self::DEFAULT_SEARCH_MODEL))
            }
            _ => failure.into(),
        })?;
        // Opening the store creates the home's folder, with the right permissions.
        self.store()?;
        write_pointer(self.path(), POINTER, &folder)
            .map_err(|cause| unusable(&self.path().join(POINTER), &cause))
    }

    /// Searches by words alone from now on, and says whether there was a model. Its files stay.
    pub fn unset_search_model(&self) -> Result<bool> {
        let pointer = self.path().join(POINTER);
        match fs::remove_file(&pointer) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|cause| unusable(&pointer, &cause)),
        }
    }

    /// Gives `builder` the home's search model. The pointer file is read at each search, so that a running server
    /// takes up a model that is pulled later.
    pub(crate) fn with_search_model(&self, builder: ToolboxBuilder) -> ToolboxBuilder {
        let (home, opened) = (self.clone(), Mutex::new(None::<(PathBuf, Arc<dyn ModelProvider>)>));
        builder.search_model_from(move || {
            let folder = home.search_model()?;
            let mut opened = opened.lock().unwrap_or_else(PoisonError::into_inner);
            opened.take_if(|(known, _)| Some(&*known) != folder.as_ref());
            if let Some(folder) = folder.filter(|_| opened.is_none()) {
                let model = Arc::new(LocalModel::open(&folder)?);
                *opened = Some((folder, model));
            }
            Ok(opened.as_ref().map(|(_, model)| model.clone()))
        })
    }
}

fn unusable(path: &Path, cause: &io::Error) -> Error {
    Error::new(ErrorCode::Io, format!("{} cannot be used: {cause}", path.display()))
        .with_remedy_in(Remedy::PullModel, |step| format!("check its permissions, and {step} again"))
}
