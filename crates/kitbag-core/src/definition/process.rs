//! A program that Kitbag starts.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use super::{Sandbox, SecretName, secret::placeholders_in};
use crate::{Error, Result};

/// A program, with what it is started with. No shell is involved.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// A name to find on `PATH`, or a path.
    pub command: String,
    /// The first arguments. `{secret:NAME}` may stand in them.
    pub args: Vec<String>,
    /// Where it runs. Without one, that is the caller's directory.
    pub cwd: Option<PathBuf>,
    /// Variables on top of the few that every process inherits.
    pub env: BTreeMap<String, String>,
    /// Variables that it gets from Kitbag's own environment, where they are set. They beat those of `env`.
    pub pass_env: Vec<String>,
    /// Variables whose values are secrets.
    pub secret_env: Vec<SecretName>,
    /// What it is confined to.
    pub sandbox: Option<Sandbox>,
}

impl Process {
    /// `command` with `args`, and nothing else.
    pub fn new(command: impl Into<String>, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            command: command.into(),
            args: args.into_iter().map(Into::into).collect(),
            cwd: None,
            env: BTreeMap::new(),
            pass_env: Vec::new(),
            secret_env: Vec::new(),
            sandbox: None,
        }
    }

    /// Makes relative paths absolute against `base`, the folder in which they were written.
    ///
    /// That is `cwd`, the paths of its sandbox, and a `command` with a folder in it. Without a `cwd`, it is also each argument that
    /// starts with `./` or `../`, or that looks like a file name and passes `is_file`: `node server.js`
    /// has to work wherever the agent is started. A lone `.` stays the caller's directory.
    pub(super) fn anchor(&mut self, base: &Path, is_file: &dyn Fn(&Path) -> bool) {
        let anchored = |text: &str| join(base, Path::new(text)).to_string_lossy().into_owned();
        if self.command.contains(std::path::is_separator) && Path::new(&self.command).is_relative() {
            self.command = anchored(&self.command);
        }
        self.sandbox.iter_mut().for_each(|sandbox| sandbox.anchor(base));
        if let Some(cwd) = &mut self.cwd {
            *cwd = join(base, cwd);
            return;
        }
        for arg in &mut self.args {
            let is_marked = ["./", "../", ".\\", "..\\"].iter().any(|start| arg.starts_with(start));
            let is_named =
                || arg.contains(['.', '/']) && Path::new(arg).is_relative() && is_file(&base.join(&*arg));
            if is_marked || is_named() {
                *arg = anchored(arg);
            }
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err(Error::definition("`command` names no program", "give a program's name or path")
                .under("command"));
        }
        for (index, arg) in self.args.iter().enumerate() {
            let checked = match arg.contains('\0') {
                true => Err(Error::definition("an argument holds a NUL character", "remove it")),
                false => placeholders_in(arg),
            };
            checked.map_err(|error| error.under(index).under("args"))?;
        }
        for (name, value) in &self.env {
            let error = if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                Error::definition(
                    format!("`{}` cannot be set in an environment", name.escape_debug()),
                    "use a name without `=`, and no NUL character",
                )
            } else if self.secret_env.iter().any(|secret| secret.as_str() == name) {
                Error::definition(
                    format!("`{name}` is in both `env` and `secretEnv`"),
                    "take it out of `env`",
                )
            } else if value.contains("{secret:") {
                Error::definition(
                    "`{secret:NAME}` cannot stand in `env`",
                    format!("list `{name}` in `secretEnv`"),
                )
            } else {
                continue;
            };
            return Err(error.under(name.as_str()).under("env"));
        }
        for (index, name) in self.pass_env.iter().enumerate() {
            // The text is not repeated, since the usual slip is to write the value beside the name.
            let error = if name.is_empty() || name.contains(['=', '$', '%', '*', ' ', '\0']) {
                Error::definition(
                    "this is not the name of a variable",
                    "give one whole name, without `$` or a value",
                )
            } else if name.to_uppercase().starts_with("KITBAG_") {
                Error::definition("no tool is given a `KITBAG_*` variable", "use a variable of another name")
            } else if self.secret_env.iter().any(|secret| secret.as_str() == name) {
                Error::definition(
                    format!("`{name}` is in both `passEnv` and `secretEnv`"),
                    "take it out of `passEnv`; `secretFrom` reads a secret from a variable",
                )
            } else {
                continue;
            };
            return Err(error.under(index).under("passEnv"));
        }
        Ok(())
    }
}

/// `base` and `path` as one path, without the `.` steps.
pub(super) fn join(base: &Path, path: &Path) -> PathBuf {
    base.join(path).components().filter(|step| *step != Component::CurDir).collect()
}
