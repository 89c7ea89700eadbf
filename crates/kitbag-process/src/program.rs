//! What to start, and with which arguments, environment and folder.

use std::{
    collections::BTreeMap,
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use kitbag_core::{Error, ErrorCode, Process, Remedy, Result, SecretName, fill_secrets};

use crate::{
    Child, Pipes,
    environment::Environment,
    group::Group,
    lookup::Lookup,
    sandbox::Confinement,
    script,
    start::Start,
    stderr::{LineHandler, Stderr},
};

/// A program that is ready to be started, any number of times.
///
/// Neither its errors nor its `Debug` text hold an argument or the value of a variable.
#[derive(Clone)]
#[must_use]
pub struct Program {
    process: Process,
    further_args: Vec<String>,
    extra_env: BTreeMap<String, String>,
    secrets: BTreeMap<SecretName, String>,
    search_path: Option<String>,
    private_paths: Vec<PathBuf>,
    on_stderr_line: Option<LineHandler>,
    inherits_env: bool,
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

    /// Gives it none of the variables that every tool gets, such as `HOME` and the proxies.
    pub fn without_inherited_env(mut self) -> Self {
        self.inherits_env = false;
        self
    }

    /// Sets a `PATH` that follows the live one, for finding the program and in its environment.
    pub fn with_search_path(mut self, path: Option<&str>) -> Self {
        self.search_path = path.map(str::to_owned);
        self
    }

    /// Adds files and folders that the program cannot reach if it has a sandbox, whatever that lists.
    pub fn with_private_paths(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.private_paths.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Passes each line of stderr that is not blank to `handler`, which must not block.
    ///
    /// Lines are not redacted. A very long one is cut between words.
    pub fn on_stderr_line(mut self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_stderr_line = Some(Arc::new(handler));
        self
    }

    /// The file that would be started, or why it cannot be. This starts nothing, and needs no secret.
    pub fn locate(&self) -> Result<PathBuf> {
        let file = self.locate_in(&self.environment())?;
        self.confinement(&file)?;
        Ok(file)
    }

    /// Starts the program. It must be called within a tokio runtime that has I/O and time enabled.
    pub fn spawn(&self) -> Result<(Child, Pipes)> {
        let mut environment = self.environment();
        for name in &self.process.secret_env {
            environment.set(name.as_str(), self.secret(name)?);
        }
        let file = self.locate_in(&environment)?;
        let mut start = Start { cwd: self.process.cwd.clone(), ..Start::default() };
        if let Some(confinement) = self.confinement(&file)? {
            confinement.impose(&mut start);
        }
        for arg in &self.process.args {
            start.args.push(fill_secrets(arg, |name| self.secret(name))?);
        }
        start.args.extend_from_slice(&self.further_args);
        (start.file, start.env) = (file, environment.into_variables().collect());
        let stderr = Stderr::new(self.secrets.values(), self.on_stderr_line.clone());
        let (leader, group) = Group::spawn(start).map_err(|error| self.explain(&error))?;
        Ok(Child::supervise(leader, group, stderr))
    }

    fn secret(&self, name: &SecretName) -> Result<String> {
        self.secrets.get(name).cloned().ok_or_else(|| {
            Error::new(ErrorCode::Disconnected, format!("the secret `{name}` has no value"))
                .with_remedy(Remedy::GiveSecret)
        })
    }

    fn environment(&self) -> Environment {
        let live = std::env::vars_os().filter(|_| self.inherits_env);
        let mut environment = Environment::inherit(live, self.search_path.as_deref());
        self.process.env.iter().for_each(|(name, value)| environment.set(name, value));
        for name in &self.process.pass_env {
            // A client that fills in an unset variable makes it empty.
            if let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) {
                environment.set(name, value);
            }
        }
        self.extra_env.iter().for_each(|(name, value)| environment.set(name, value));
        environment
    }

    fn locate_in(&self, environment: &Environment) -> Result<PathBuf> {
        let cwd = self.process.cwd.as_deref();
        if let Some(cwd) = cwd.filter(|cwd| !cwd.is_dir()) {
            let fault = if cwd.exists() { "is not a folder" } else { "does not exist" };
            let message = format!("the working folder `{}` {fault}", cwd.display());
            return Err(Error::new(ErrorCode::StartFailed, message).with_hint("create it, or correct `cwd`"));
        }
        let lookup = Lookup::new(environment, cwd.unwrap_or(Path::new("")));
        let file = lookup.find(&self.process.command)?;
        if cfg!(unix) {
            script::check_interpreter(&file, &lookup)?;
        }
        Ok(file)
    }

    fn confinement(&self, file: &Path) -> Result<Option<Confinement>> {
        let prepare = |sandbox| Confinement::prepare(sandbox, file, &self.private_paths);
        self.process.sandbox.as_ref().map(prepare).transpose()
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
