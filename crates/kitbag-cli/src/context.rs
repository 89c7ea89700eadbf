//! What a command works on: the user's own toolbox, or that of one file.

use std::{
    cell::{Cell, OnceCell},
    path::PathBuf,
};

use kitbag::{Error, Home, Limits, Result, ToolId, Toolbox};

use crate::{failure::usage, output, settings};

pub(crate) struct Context {
    pub(crate) json: bool,
    pub(crate) home: Home,
    pub(crate) limits: Limits,
    /// What is logged unless `KITBAG_LOG` says otherwise. A command reports its own failures.
    pub(crate) log_filter: Cell<&'static str>,
    file: Option<PathBuf>,
    opened: OnceCell<Toolbox>,
}

impl Context {
    pub(crate) fn new(file: Option<PathBuf>, json: bool) -> Result<Self> {
        let (home, limits) = (settings::home()?, settings::limits()?);
        Ok(Self { json, home, limits, log_filter: Cell::new("error"), file, opened: OnceCell::new() })
    }

    pub(crate) async fn toolbox(&self) -> Result<&Toolbox> {
        self.open(None).await
    }

    /// The toolbox, for work on one tool: no other tool of a file is started to be captured.
    pub(crate) async fn toolbox_for(&self, tool: &ToolId) -> Result<&Toolbox> {
        self.open(Some(tool)).await
    }

    /// The toolbox, for a command that edits definitions. Those of a file are edited in the file.
    pub(crate) async fn editable_toolbox(&self) -> Result<&Toolbox> {
        match &self.file {
            Some(file) => Err(usage(
                format!("with `--file`, tools and loadouts come from {} alone", file.display()),
                "edit that file, or leave `--file` out to change your own catalog",
            )),
            None => self.toolbox().await,
        }
    }

    async fn open(&self, only: Option<&ToolId>) -> Result<&Toolbox> {
        if let Some(toolbox) = self.opened.get() {
            return Ok(toolbox);
        }
        let document =
            self.file.as_deref().map(|file| kitbag::load_toolbox(file, &self.limits)).transpose()?;
        let mut builder =
            self.home.builder()?.limits(self.limits).logger(settings::logger(self.log_filter.get())?);
        if let Some(file) = &self.file {
            builder = builder.owner(kitbag::owner_of_file(file)?);
        }
        let toolbox = builder.build()?;
        let toolbox = self.opened.get_or_init(|| toolbox);
        if let Some(document) = document {
            let mut options = kitbag::MirrorOptions::default();
            options.only = only.cloned();
            let outcome = toolbox
                .mirror(document.file.clone(), &options)
                .await
                .map_err(|error| document.locate(error))?;
            outcome.warnings.iter().for_each(output::warning);
        }
        Ok(toolbox)
    }

    /// `kitbag ARGUMENTS`, as it has to be typed to reach this toolbox.
    pub(crate) fn command_line(&self, arguments: &str) -> String {
        let Some(file) = &self.file else { return format!("kitbag {arguments}") };
        let file = file.display().to_string();
        let quote =
            if file.contains(|c: char| !c.is_alphanumeric() && !"/\\._-:".contains(c)) { "\"" } else { "" };
        format!("kitbag --file {quote}{file}{quote} {arguments}")
    }

    /// Makes the commands that an error suggests reach this toolbox.
    pub(crate) fn addressed(&self, error: Error) -> Error {
        match error.hint().filter(|hint| self.file.is_some() && !hint.contains("--file")) {
            Some(hint) => {
                let hint = hint.replace("`kitbag ", &format!("`{}", self.command_line("")));
                error.with_hint(hint)
            }
            None => error,
        }
    }

    /// Stops whatever the command started.
    pub(crate) async fn close(&self) {
        if let Some(toolbox) = self.opened.get() {
            toolbox.shutdown().await;
        }
    }
}
