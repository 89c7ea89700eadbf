//! How the caller of a run wants to be answered, and the stand-in caller of runs that nobody waits for.

use std::{path::PathBuf, sync::Arc};

use kitbag_core::{JsonText, Result};
use kitbag_ports::{Abilities, Caller, ClientId, Question, QuestionKind, async_trait};
use parking_lot::Mutex;
use serde_json::json;

use super::ScriptRun;
use crate::Toolbox;

/// Receives the run that a call has made. The run does not travel in the result, so no tool can fake one.
#[derive(Clone, Debug, Default)]
pub struct RunReceiver {
    run: Arc<Mutex<Option<ScriptRun>>>,
    pub(super) is_asked_in_place: bool,
}

impl RunReceiver {
    /// A receiver whose call still asks its caller the run's questions, as a call without a receiver does.
    pub fn asking_in_place() -> Self {
        Self { is_asked_in_place: true, ..Self::default() }
    }

    /// The run as it was when the call was answered, if the call got as far as making one.
    pub fn take(&self) -> Option<ScriptRun> {
        self.run.lock().take()
    }
}

#[derive(Clone, Default)]
pub(crate) struct RunTerms {
    pub(crate) receiver: Option<RunReceiver>,
    /// The run is only stored, for a worker to begin.
    pub(crate) is_detached: bool,
}

impl RunTerms {
    pub(crate) fn report(&self, run: &ScriptRun) {
        if let Some(receiver) = &self.receiver {
            *receiver.run.lock() = Some(run.clone());
        }
    }
}

/// Makes the calls of a job that nobody waits for, in the name of whoever began it.
pub(crate) struct Background {
    who: Arc<str>,
    folder: Option<PathBuf>,
}

impl Background {
    pub(crate) fn caller(toolbox: &Toolbox, who: Arc<str>) -> Arc<dyn Caller> {
        Arc::new(Self { who, folder: toolbox.0.workplace.folder.clone() })
    }
}

#[async_trait]
impl Caller for Background {
    fn client(&self) -> ClientId {
        ClientId::HOST
    }

    fn who(&self) -> Arc<str> {
        self.who.clone()
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        abilities.roots = self.folder.as_ref().map(|_| JsonText::from_value(&json!({})));
        abilities
    }

    /// Answers only a request for roots, with the job's folder.
    async fn ask(&self, question: Question) -> Result<JsonText> {
        let folder = self.folder.as_ref().filter(|_| question.kind == QuestionKind::Roots);
        let uri =
            folder.and_then(|it| url::Url::from_file_path(it).ok()).ok_or_else(|| question.unanswerable())?;
        Ok(JsonText::from_value(&json!({ "roots": [{ "uri": uri.as_str() }] })))
    }
}
