//! The project that a command is run in.

use std::path::PathBuf;

use kitbag::{
    Error, ErrorCode, Result, Subject, ToolId, Toolbox,
    setup::project::{Heads, OpenOptions, Project, Trust},
};

use super::Context;
use crate::{failure::usage, output};

/// Whether a project is trusted, and whether its lock file is up to date.
pub(crate) struct ProjectStatus {
    /// The project's `kitbag.toml`.
    pub(crate) file: PathBuf,
    pub(crate) trust: Trust,
    pub(crate) has_lock: bool,
    /// The tools that belong in its lock and are not there.
    pub(crate) unlocked: Vec<ToolId>,
}

/// The folders that count as the project of this process, for the tools that have `onlyIn` or `notIn`.
pub(super) fn folders() -> Vec<PathBuf> {
    std::env::current_dir().map(|folder| kitbag::setup::clients::projects_around(&folder)).unwrap_or_default()
}

impl Context {
    /// The project around the working folder. With `--file` or `--owner` there is none.
    pub(crate) fn project(&self) -> Option<Project> {
        if self.file.is_some() || self.owner.is_some() {
            return None;
        }
        Project::find(&std::env::current_dir().ok()?)
    }

    /// The status of the project here, if there is one. Fails if the project's files do not parse.
    pub(crate) async fn project_status(&self) -> Result<Option<ProjectStatus>> {
        let Some(project) = self.project() else { return Ok(None) };
        let contents = project.read(&self.limits)?.parse(&self.limits)?;
        Ok(Some(ProjectStatus {
            file: project.file(),
            trust: contents.snapshot().trust(&*self.store()?).await?,
            has_lock: contents.has_lock(),
            unlocked: contents.unlocked().cloned().collect(),
        }))
    }

    /// The project, for a command that needs one.
    pub(crate) fn required_project(&self) -> Result<Project> {
        self.project().ok_or_else(|| match self.file {
            Some(_) => usage("a file that `--file` names is no project", "leave `--file` out"),
            None if self.owner.is_some() => usage("a tenant has no project", "leave `--owner` out"),
            None => usage(
                "there is no kitbag.toml in this folder or above it",
                "go to the project, or write its tools and loadouts into a kitbag.toml",
            ),
        })
    }

    /// The toolbox that holds the project's tools and nothing else. Only trusted files may fill it.
    pub(crate) fn toolbox_of(&self, project: &Project) -> Result<&Toolbox> {
        self.project_alone.get_or_build(|| self.builder(self.store()?)?.owner(project.owner()?).build())
    }

    /// The user's toolbox, with the project's tools added if the project is trusted.
    pub(super) async fn layered(&self, project: &Project, only: Option<&ToolId>) -> Result<Toolbox> {
        Ok(self.layered_since(project, only, None).await?.0)
    }

    /// Like [`Self::layered`], and the earlier revisions `since` can be viewed too. Also returns the newest revisions, if the
    /// project is trusted.
    pub(super) async fn layered_since(
        &self,
        project: &Project,
        only: Option<&ToolId>,
        since: Option<Heads>,
    ) -> Result<(Toolbox, Option<Heads>)> {
        let mut options = OpenOptions::default();
        (options.limits, options.only, options.since) = (self.limits, only.cloned(), since);
        let opened =
            project.open(self.store()?, self.vault.clone(), |store| self.builder(store), &options).await?;
        if let Some(error) = &opened.left_out {
            output::warning(format_args!("{error}, so the project is left out"));
            output::hint_of(error);
        }
        opened.warnings.iter().for_each(output::warning);
        for id in &opened.outdated {
            output::warning(format_args!("kitbag.lock is out of date for `{id}`; run `kitbag lock`"));
        }
        Ok((opened.toolbox, opened.heads))
    }

    /// If an edit failed on an unknown tool or loadout that the project defines, points the hint to the project's file.
    pub(super) fn pointing_to_project(&self, error: Error) -> Error {
        let hint = || {
            let name = match (error.code(), error.subject()?) {
                (ErrorCode::UnknownTool, Subject::Tool(id)) => id.as_str(),
                (ErrorCode::UnknownLoadout, Subject::Loadout(name)) => name.as_str(),
                (_, Subject::Selector(selector)) => selector.as_str().split('.').next()?,
                _ => return None,
            };
            let project = self.project().filter(|_| self.is_editing.get())?;
            let contents = project.read(&self.limits).ok()?.parse(&self.limits).ok()?;
            let is_projects = match error.code() {
                ErrorCode::UnknownLoadout => contents.file().loadouts.contains_key(name),
                _ => contents.file().tools.iter().any(|tool| tool.id.as_str() == name),
            };
            is_projects.then(|| {
                format!(
                    "`{name}` is the project's: edit {}, and run `kitbag trust`",
                    project.file().display()
                )
            })
        };
        match hint() {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    }
}
