//! What a command works on: the user's own toolbox with that of a project, or that of one file.

mod models;
mod owners;
mod project;
mod sessions;
mod traces;

use std::{
    cell::{Cell, OnceCell},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use kitbag::{Error, Home, Limits, Result, ToolId, Toolbox, ToolboxBuilder, ports::StateStore, vault::Vault};

use crate::{failure::usage, output, settings, signal::OnSignal};

pub(crate) struct Context {
    pub(crate) json: bool,
    pub(crate) home: Home,
    pub(crate) limits: Limits,
    /// What is logged unless `KITBAG_LOG` says otherwise. A command reports its own failures.
    pub(crate) log_filter: Cell<&'static str>,
    /// How long keyed calls may still run when the command is interrupted.
    pub(crate) drain: Cell<Duration>,
    /// Set by a command that winds itself down. Any other is dropped where it stands.
    pub(crate) on_signal: Cell<Option<OnSignal>>,
    /// The tools that are not served. It is set before the toolbox is opened.
    pub(crate) left_out: OnceCell<Vec<ToolId>>,
    pub(crate) file: Option<PathBuf>,
    /// Its whole path, once the working folder has changed.
    file_in_full: OnceCell<Option<PathBuf>>,
    /// The tenant that stands in for the user.
    pub(crate) owner: Option<kitbag::OwnerId>,
    pub(crate) traces: traces::Traces,
    /// One for all toolboxes, so that its key is read once.
    vault: Arc<Vault>,
    store: Lazy<Arc<dyn StateStore>>,
    opened: Lazy<Toolbox>,
    /// Stands in for `opened` where that was for one tool, or for another folder.
    reopened: Lazy<Toolbox>,
    /// The two sides of `opened`, in a project.
    user_alone: Lazy<Toolbox>,
    project_alone: Lazy<Toolbox>,
    is_editing: Cell<bool>,
}

/// What is made when it is first needed, which can fail.
struct Lazy<T>(OnceCell<T>);

impl<T> Lazy<T> {
    fn new() -> Self {
        Self(OnceCell::new())
    }

    fn get_or_build(&self, build: impl FnOnce() -> Result<T>) -> Result<&T> {
        match self.0.get() {
            Some(built) => Ok(built),
            None => build().map(|built| self.0.get_or_init(|| built)),
        }
    }
}

impl Context {
    pub(crate) fn new(file: Option<PathBuf>, owner: Option<kitbag::OwnerId>, json: bool) -> Result<Self> {
        if file.is_some() && owner.is_some() {
            return Err(usage("`--file` and `--owner` each name a catalog", "leave one of them out"));
        }
        let (home, limits) = (settings::home()?, settings::limits()?);
        Ok(Self {
            json,
            vault: Arc::new(home.vault()),
            home,
            limits,
            log_filter: Cell::new("error"),
            drain: Cell::default(),
            on_signal: Cell::default(),
            left_out: OnceCell::new(),
            file,
            file_in_full: OnceCell::new(),
            owner,
            traces: traces::Traces::default(),
            store: Lazy::new(),
            opened: Lazy::new(),
            reopened: Lazy::new(),
            user_alone: Lazy::new(),
            project_alone: Lazy::new(),
            is_editing: Cell::new(false),
        })
    }

    pub(crate) async fn toolbox(&self) -> Result<&Toolbox> {
        self.open(&self.opened, None).await
    }

    /// The toolbox, for work on one tool: no other tool of a file is started to be captured.
    pub(crate) async fn toolbox_for(&self, tool: &ToolId) -> Result<&Toolbox> {
        self.open(&self.opened, Some(tool)).await
    }

    /// The toolbox with every tool, after [`Self::toolbox_for`] has been used.
    pub(crate) async fn whole_toolbox(&self) -> Result<&Toolbox> {
        self.open(&self.reopened, None).await
    }

    /// Makes `folder` the working folder.
    pub(crate) fn move_to(&self, folder: &std::path::Path) -> std::io::Result<()> {
        self.file_in_full.get_or_init(|| self.file.as_ref().and_then(|file| std::path::absolute(file).ok()));
        std::env::set_current_dir(folder)
    }

    /// The toolbox of the working folder as that is now, with or without its project's tools.
    pub(crate) async fn toolbox_here(&self, with_project: bool) -> Result<&Toolbox> {
        match with_project || self.project().is_none() {
            true => self.whole_toolbox().await,
            false => self.reopened.get_or_build(|| self.builder(self.store()?)?.build()),
        }
    }

    /// The toolbox, for a command that edits definitions. Those of a file or a project are edited there.
    pub(crate) async fn editable_toolbox(&self) -> Result<&Toolbox> {
        self.is_editing.set(true);
        match &self.file {
            Some(file) => Err(usage(
                format!("with `--file`, tools and loadouts come from {} alone", file.display()),
                "edit that file, or leave `--file` out to change your own catalog",
            )),
            None => self.own_toolbox().await,
        }
    }

    /// The toolbox without a project's tools: what history and exports are of.
    pub(crate) async fn own_toolbox(&self) -> Result<&Toolbox> {
        match self.project() {
            Some(_) => self.user_alone.get_or_build(|| self.builder(self.store()?)?.build()),
            None => self.toolbox().await,
        }
    }

    /// The store, with every owner's state.
    pub(crate) fn store(&self) -> Result<Arc<dyn StateStore>> {
        self.store.get_or_build(|| self.home.store()).cloned()
    }

    fn builder(&self, store: Arc<dyn StateStore>) -> Result<ToolboxBuilder> {
        let builder = owners::builder(&self.home, store, &self.vault)?;
        let builder = self.owner.iter().cloned().fold(builder, ToolboxBuilder::owner);
        let builder =
            self.left_out.get().into_iter().flatten().cloned().fold(builder, ToolboxBuilder::without);
        // A tenant's tools run wherever its server does.
        let folder = std::env::current_dir().ok().filter(|_| self.owner.is_none());
        let (builder, logger) =
            (folder.into_iter().fold(builder, ToolboxBuilder::working_folder), self.logger()?);
        let builder = self.traces.observer(&logger).into_iter().fold(builder, ToolboxBuilder::observer);
        Ok(builder.limits(self.limits).logger(logger).projects(project::folders()))
    }

    async fn open<'a>(&self, opened: &'a Lazy<Toolbox>, only: Option<&ToolId>) -> Result<&'a Toolbox> {
        if let Some(toolbox) = opened.0.get() {
            return Ok(toolbox);
        }
        if let Some(project) = self.project() {
            let toolbox = self.layered(&project, only).await?;
            return opened.get_or_build(|| Ok(toolbox));
        }
        let Some(file) = self.file_in_full.get().unwrap_or(&self.file) else {
            return opened.get_or_build(|| self.builder(self.store()?)?.build());
        };
        let (document, owner) = (kitbag::load_toolbox(file, &self.limits)?, kitbag::owner_of_file(file)?);
        let toolbox = opened.get_or_build(|| {
            let builder = self.builder(self.store()?)?.owner(owner);
            std::path::absolute(file).into_iter().fold(builder, ToolboxBuilder::mirror_of).build()
        })?;
        let mut options = kitbag::MirrorOptions::default();
        options.only = only.cloned();
        let mirrored = toolbox.mirror(document.file.clone(), &options).await;
        mirrored.map_err(|error| document.locate(error))?.warnings.iter().for_each(output::warning);
        Ok(toolbox)
    }

    /// `kitbag ARGUMENTS`, as it has to be typed to reach this toolbox.
    pub(crate) fn command_line(&self, arguments: &str) -> String {
        if let Some(owner) = &self.owner {
            return format!("kitbag --owner {owner} {arguments}");
        }
        let Some(file) = &self.file else { return format!("kitbag {arguments}") };
        let file = file.display().to_string();
        let quote =
            if file.contains(|c: char| !c.is_alphanumeric() && !"/\\._-:".contains(c)) { "\"" } else { "" };
        format!("kitbag --file {quote}{file}{quote} {arguments}")
    }

    /// Makes the commands that an error suggests reach this toolbox.
    pub(crate) fn addressed(&self, error: Error) -> Error {
        let lacks_flag = |hint: &&str| {
            (self.file.is_some() && !hint.contains("--file"))
                || (self.owner.is_some() && !hint.contains("--owner"))
        };
        match error.hint().filter(lacks_flag) {
            Some(hint) => {
                let hint = hint.replace("`kitbag ", &format!("`{}", self.command_line("")));
                error.with_hint(hint)
            }
            None => self.pointing_to_project(error),
        }
    }

    /// Stops whatever the command started.
    pub(crate) async fn close(&self) {
        for toolbox in [&self.opened, &self.reopened, &self.user_alone, &self.project_alone]
            .iter()
            .flat_map(|it| it.0.get())
        {
            let _ = tokio::time::timeout(self.drain.get(), toolbox.drain()).await;
            toolbox.shutdown().await;
        }
        self.traces.close();
    }
}
