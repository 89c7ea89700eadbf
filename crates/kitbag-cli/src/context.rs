//! Opens the toolbox that a command works on: the user's own plus the project's, a tenant's, or a toolbox file's.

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
    /// The log filter if `KITBAG_LOG` is not set. It is quiet by default, since a command prints its own errors.
    pub(crate) log_filter: Cell<&'static str>,
    /// How long calls with a run-once key may still run when the command is interrupted.
    pub(crate) drain: Cell<Duration>,
    /// Set by a command that shuts down gracefully on a signal. Any other command is simply dropped.
    pub(crate) on_signal: Cell<Option<OnSignal>>,
    /// The tools that `serve --without` leaves out. This has to be set before the toolbox is opened.
    pub(crate) left_out: OnceCell<Vec<ToolId>>,
    pub(crate) file: Option<PathBuf>,
    /// The absolute path of `file`, saved before the working folder is changed.
    absolute_file: OnceCell<Option<PathBuf>>,
    /// The tenant that `--owner` names.
    pub(crate) owner: Option<kitbag::OwnerId>,
    pub(crate) traces: traces::Traces,
    /// All toolboxes share the vault, so that its key is read only once.
    vault: Arc<Vault>,
    store: Lazy<Arc<dyn StateStore>>,
    opened: Lazy<Toolbox>,
    /// Replaces `opened` when that was opened for only one tool, or in another folder.
    reopened: Lazy<Toolbox>,
    /// Inside a project, the two toolboxes that `opened` combines.
    user_alone: Lazy<Toolbox>,
    project_alone: Lazy<Toolbox>,
    is_editing: Cell<bool>,
}

/// A value that is built on first use, by a function that can fail.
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
            absolute_file: OnceCell::new(),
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

    /// The toolbox, for a command that uses only `tool`. The other tools of a toolbox file are not started to list their
    /// actions.
    pub(crate) async fn toolbox_for(&self, tool: &ToolId) -> Result<&Toolbox> {
        self.open(&self.opened, Some(tool)).await
    }

    /// The toolbox with every tool, after [`Self::toolbox_for`] has been used.
    pub(crate) async fn whole_toolbox(&self) -> Result<&Toolbox> {
        self.open(&self.reopened, None).await
    }

    /// Makes `folder` the working folder.
    pub(crate) fn move_to(&self, folder: &std::path::Path) -> std::io::Result<()> {
        self.absolute_file.get_or_init(|| self.file.as_ref().and_then(|file| std::path::absolute(file).ok()));
        std::env::set_current_dir(folder)
    }

    /// The toolbox for the current working folder, which may have changed, with or without its project's tools.
    pub(crate) async fn toolbox_here(&self, with_project: bool) -> Result<&Toolbox> {
        match with_project || self.project().is_none() {
            true => self.whole_toolbox().await,
            false => self.reopened.get_or_build(|| self.build_own()),
        }
    }

    /// The toolbox for a command that edits definitions. A toolbox file's or a project's tools can be edited only in their
    /// file.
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

    /// The toolbox without a project's tools. History and exports use this one.
    pub(crate) async fn own_toolbox(&self) -> Result<&Toolbox> {
        match self.project() {
            Some(_) => self.user_alone.get_or_build(|| self.build_own()),
            None => self.toolbox().await,
        }
    }

    /// The store, with every owner's state.
    pub(crate) fn store(&self) -> Result<Arc<dyn StateStore>> {
        self.store.get_or_build(|| self.home.store()).cloned()
    }

    fn builder(&self, store: Arc<dyn StateStore>) -> Result<ToolboxBuilder> {
        let mut builder = owners::builder(&self.home, store, &self.vault)?;
        if let Some(owner) = &self.owner {
            // A tenant gets no working folder, since its tools run wherever its server does.
            builder = builder.owner(owner.clone());
        } else if let Ok(folder) = std::env::current_dir() {
            builder = builder.working_folder(folder);
        }
        for tool in self.left_out.get().into_iter().flatten() {
            builder = builder.without(tool.clone());
        }
        let logger = self.logger()?;
        if let Some(observer) = self.traces.observer(&logger) {
            builder = builder.observer(observer);
        }
        Ok(builder.limits(self.limits).logger(logger).projects(project::folders()))
    }

    /// A new toolbox with only the user's, or the tenant's, own tools.
    fn build_own(&self) -> Result<Toolbox> {
        self.builder(self.store()?)?.build()
    }

    async fn open<'a>(&self, opened: &'a Lazy<Toolbox>, only: Option<&ToolId>) -> Result<&'a Toolbox> {
        if let Some(toolbox) = opened.0.get() {
            return Ok(toolbox);
        }
        if let Some(project) = self.project() {
            let toolbox = self.layered(&project, only).await?;
            return opened.get_or_build(|| Ok(toolbox));
        }
        let Some(file) = self.absolute_file.get().unwrap_or(&self.file) else {
            return opened.get_or_build(|| self.build_own());
        };
        let (document, owner) = (kitbag::load_toolbox(file, &self.limits)?, kitbag::owner_of_file(file)?);
        let toolbox = opened.get_or_build(|| {
            let mut builder = self.builder(self.store()?)?.owner(owner);
            if let Ok(file) = std::path::absolute(file) {
                builder = builder.mirror_of(file);
            }
            builder.build()
        })?;
        let mut options = kitbag::MirrorOptions::default();
        options.only = only.cloned();
        let mirrored = toolbox.mirror(document.file.clone(), &options).await;
        mirrored.map_err(|error| document.locate(error))?.warnings.iter().for_each(output::warning);
        Ok(toolbox)
    }

    /// The command `kitbag ARGUMENTS`, with the `--file` or `--owner` that selects this toolbox.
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

    /// Adds this command's `--file` or `--owner` to the commands in an error's hint, or points the hint to the project's file.
    pub(crate) fn adjust_hint(&self, error: Error) -> Error {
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
