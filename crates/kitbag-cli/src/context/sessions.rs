//! Ties an agent's session to the folder and the catalog that it began with, wherever it is resumed.

use std::{env, path::PathBuf};

use kitbag::{
    Error, ErrorCode, Result, Revision, SessionId, Toolbox,
    agent::{Sessions, Task},
    ports::Record,
    setup::project::Heads,
};
use serde::{Deserialize, Serialize};

use super::Context;
use crate::output;

/// Where a session began. This is stored as the session's attachment.
#[derive(Default, Serialize, Deserialize)]
struct Place {
    folder: Option<PathBuf>,
    /// The trusted project, if its tools are part of the session's revision.
    project: Option<PinnedProject>,
}

#[derive(Serialize, Deserialize)]
struct PinnedProject {
    file: PathBuf,
    user: Revision,
    project: Revision,
}

impl Context {
    /// A project's sessions are stored with the user's own. A toolbox file has separate ones.
    pub(crate) async fn sessions(&self) -> Result<Sessions> {
        self.own_toolbox().await.map(Sessions::of)
    }

    /// The toolbox for a new session. Attaches the folder and the project to `task`, so that a resume can find them.
    pub(crate) async fn toolbox_to_begin(&self, task: &mut Task) -> Result<Toolbox> {
        let folder = env::current_dir().ok().filter(|folder| folder.to_str().is_some());
        let (mut place, mut toolbox) = (Place { folder, project: None }, None);
        if let Some(found) = self.project()
            && let (layered, Some(heads)) = self.layered_since(&found, None, None).await?
        {
            place.project =
                Some(PinnedProject { file: found.file(), user: heads.user, project: heads.project });
            (task.revision, toolbox) = (Some(heads.sum()), Some(layered));
        }
        task.attachment = Some(place.encode()?);
        match toolbox {
            Some(toolbox) => Ok(toolbox),
            None => self.own_toolbox().await.cloned(),
        }
    }

    /// Moves to a session's folder, where its tools have been running, and gives its toolbox.
    pub(crate) async fn toolbox_to_resume(&self, id: &SessionId) -> Result<Toolbox> {
        let attachment = self.sessions().await?.attachment(id).await?;
        let place = attachment.and_then(|text| Place::decode(&text).ok()).unwrap_or_default();
        let stranded = |cause: String, hint: &str| {
            Error::new(ErrorCode::InvalidFile, format!("session {id} cannot go on: {cause}")).with_hint(hint)
        };
        if let Some(folder) = place.folder.filter(|folder| env::current_dir().ok().as_ref() != Some(folder)) {
            self.move_to(&folder).map_err(|error| {
                let cause = format!("its folder {} cannot be entered: {error}", folder.display());
                stranded(cause, "bring the folder back, or begin a new session")
            })?;
            output::note(format_args!("Working in {}", folder.display()));
        }
        let Some(PinnedProject { file, user, project }) = place.project else {
            return self.toolbox_here(false).await.cloned();
        };
        let found = self.project().filter(|found| found.file() == file).ok_or_else(|| {
            let cause = format!("{} is no longer its folder's project", file.display());
            stranded(cause, "bring the file back, or begin a new session")
        })?;
        found.read(&self.limits)?.trust(&*self.store()?).await?.admit(&found)?;
        Ok(self.layered_since(&found, None, Some(Heads { user, project })).await?.0)
    }
}
