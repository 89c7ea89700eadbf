//! What to start, and with which arguments, environment and folder.

use std::{collections::BTreeMap, ffi::OsString, fmt, io, path::PathBuf, sync::Arc};

use kitbag_core::{Error, ErrorCode, Process, Remedy, Result, SecretName, fill_secrets};

use crate::{
    Child, Pipes,
    environment::Environment,
    group::Group,
    place,
    stderr::{LineHandler, Stderr},
};

/// A program that is ready to be started, any number of times.
///
/// Neither its errors nor its `Debug` text hold an argument or the value of a variable.
#[derive(Clone)]
#[must_use]
pub struct Program {
    pub(crate) process: Process,
    further_args: Vec<String>,
    extra_env: BTreeMap<String, String>,
    secrets: BTreeMap<SecretName, String>,
    search_path: Option<String>,
    pub(crate) private_paths: Vec<PathBuf>,
    pub(crate) workspace: Option<PathBuf>,
    pub(crate) linkless_paths: Vec<String>,
    on_stderr_line: Option<LineHandler>,
    /// Whether the program gets the variables that every tool inherits. `passEnv` is passed either way.
    inherits_env: bool,
    /// The environment of the process that the program is started for, if that is not this process.
    variables: Option<BTreeMap<String, String>>,
}

impl Program {
    /// The program that a definition describes. If that names secrets, add [`Self::with_secrets`].
    pub fn new(process: &Process) -> Self {
        Self {
            process: process.clone(),
            further_args: Vec::new(),
            extra_env: BTreeMap::new(),
            secrets: BTreeMap::new(),
            search_path: None,
            private_paths: Vec::new(),
            on_stderr_line: None,
            inherits_env: true,
            workspace: None,
            linkless_paths: Vec::new(),
            variables: None,
        }
    }

    /// Looks up each secret that `secretEnv` lists or that stands in `args` as `{secret:NAME}`.
    pub fn with_secrets(mut self, mut value_of: impl FnMut(&SecretName) -> Result<String>) -> Result<Self> {
        let mut fetch = |name: &SecretName| {
            self.secrets.insert(name.clone(), value_of(name)?);
            Ok(String::new())
        };
        for name in &self.process.secret_env {
            fetch(name)?;
        }
        for arg in &self.process.args {
            fill_secrets(arg, &mut fetch)?;
        }
        Ok(self)
    }

    /// Adds arguments after the definition's. They pass as they are: no placeholder in them is filled.
    pub fn with_args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.further_args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds variables, which win over the definition's `env`.
    pub fn with_env(mut self, env: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.extra_env.extend(env.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Gives the program none of the variables that every tool inherits, such as `HOME` and the proxies.
    pub fn without_inherited_env(mut self) -> Self {
        self.inherits_env = false;
        self
    }

    /// Starts the program on behalf of another process, with that process's [`Self::variables_in_use`] in place of this
    /// process's environment. With `None`, this process's environment is used.
    pub fn with_variables_of_another(mut self, variables: Option<BTreeMap<String, String>>) -> Self {
        self.variables = variables;
        self
    }

    /// The variables of this process that affect how the program starts, or `None` if a value is not UTF-8. `TERM` is
    /// left out, since a shared server is attached to no client's terminal.
    pub fn variables_in_use(&self) -> Option<BTreeMap<String, String>> {
        let Process { env, pass_env, run_on, sandbox, .. } = &self.process;
        let is_used = |name: &str| {
            let is_replaced =
                env.contains_key(name) && run_on.is_none() && (name != "HOME" || sandbox.is_none());
            (Process::inherits(name) && name != "TERM" && !is_replaced)
                || pass_env.iter().any(|passed| passed == name)
                || (run_on.is_some() && Process::SSH_VARIABLES.contains(&name))
        };
        let named = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let used = named.filter(|(name, value)| is_used(name) && !value.is_empty());
        used.map(|(name, value)| Some((name, value.into_string().ok()?))).collect()
    }

    /// Lets the sandbox grant paths in `folder` even though that is under a private path, and lets the program read its
    /// own code.
    pub fn with_workspace(mut self, folder: Option<PathBuf>) -> Self {
        self.workspace = folder;
        self
    }

    /// On another machine, the program is not started if any component of these paths is a symbolic link. The paths are
    /// relative to its working folder.
    pub fn with_linkless_paths(mut self, paths: Vec<String>) -> Self {
        self.linkless_paths = paths;
        self
    }

    /// Appends `path` to the inherited `PATH`, both for finding the program and in its environment.
    pub fn with_search_path(mut self, path: Option<&str>) -> Self {
        self.search_path = path.map(str::to_owned);
        self
    }

    /// Adds files and folders that a sandboxed program cannot reach, whatever its sandbox lists.
    pub fn with_private_paths(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.private_paths.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Passes each line of stderr that is not blank to `handler`, which must not block.
    ///
    /// Lines are not redacted. A very long line is cut between words.
    pub fn on_stderr_line(mut self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_stderr_line = Some(Arc::new(handler));
        self
    }

    /// The file that would be started, or why it cannot be. This starts nothing, and needs no secret.
    pub fn locate(&self) -> Result<PathBuf> {
        place::of(self.process.run_on.as_ref())?.locate(self)
    }

    /// Starts the program. It must be called within a tokio runtime that has I/O and time enabled.
    pub fn spawn(&self) -> Result<(Child, Pipes)> {
        let (start, relay) = place::of(self.process.run_on.as_ref())?.plan(self)?;
        let stderr = Stderr::new(self.secrets.values().cloned().collect(), self.on_stderr_line.clone());
        let (leader, group) = Group::spawn(start).map_err(|error| self.explain(&error))?;
        Ok(Child::supervise(relay(leader), group, stderr))
    }

    pub(crate) fn args(&self) -> Result<Vec<String>> {
        let own = self.process.args.iter().map(|arg| fill_secrets(arg, |name| self.secret(name)));
        own.chain(self.further_args.iter().cloned().map(Ok)).collect()
    }

    fn secret(&self, name: &SecretName) -> Result<String> {
        self.secrets.get(name).cloned().ok_or_else(|| {
            Error::new(ErrorCode::Disconnected, format!("the secret `{name}` has no value"))
                .with_remedy(Remedy::GiveSecret)
        })
    }

    /// A variable of the process that the program is started for. Empty counts as unset, since that is what a client
    /// passes when it expands an unset variable.
    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        let value = match &self.variables {
            Some(given) => given.get(name).map(OsString::from),
            None => std::env::var_os(name),
        };
        value.filter(|value| !value.is_empty())
    }

    /// The environment that every program on this machine inherits.
    pub(crate) fn inherited(&self) -> Environment {
        let live = match &self.variables {
            _ if !self.inherits_env => Vec::new(),
            Some(given) => given.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            None => std::env::vars_os().collect(),
        };
        Environment::inherit(live, self.search_path.as_deref())
    }

    pub(crate) fn add_own_variables(&self, mut environment: Environment) -> Environment {
        self.process.env.iter().for_each(|(name, value)| environment.set(name, value));
        for name in &self.process.pass_env {
            if let Some(value) = self.variable(name) {
                environment.set(name, value);
            }
        }
        self.extra_env.iter().for_each(|(name, value)| environment.set(name, value));
        environment
    }

    pub(crate) fn add_secrets(&self, mut environment: Environment) -> Result<Environment> {
        for name in &self.process.secret_env {
            environment.set(name.as_str(), self.secret(name)?);
        }
        Ok(environment)
    }

    fn explain(&self, error: &io::Error) -> Error {
        let hint = match error.kind() {
            io::ErrorKind::ArgumentListTooLong => {
                "pass less input, or pass it in a file or with `inputMode: json-stdin`"
            }
            io::ErrorKind::InvalidInput => "take NUL and other control characters out of its arguments",
            io::ErrorKind::PermissionDenied if self.process.sandbox.is_some() => {
                "list its interpreter's folder in `sandbox.read`, and check the program's permissions"
            }
            io::ErrorKind::PermissionDenied => "check the permissions of the program and its working folder",
            _ => "check that the program runs in a terminal on this machine",
        };
        Error::new(ErrorCode::StartFailed, format!("cannot start `{}`: {error}", self.process.command))
            .with_hint(hint)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("command", &self.process.command).finish_non_exhaustive()
    }
}
