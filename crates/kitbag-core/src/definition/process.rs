//! A program that Kitbag starts.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use super::{RunOn, Sandbox, SecretName, secret::placeholders_in};
use crate::{Error, Result};

/// What programs need in order to find their files, speak the user's language and reach the network.
#[rustfmt::skip]
const INHERITED: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LANGUAGE", "TZ", "TMPDIR",
    "XDG_CACHE_HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME", "XDG_DATA_DIRS", "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR", "XDG_STATE_HOME",
    "SSL_CERT_DIR", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
    "ALLUSERSPROFILE", "APPDATA", "COMMONPROGRAMFILES", "COMMONPROGRAMFILES(X86)", "COMPUTERNAME", "COMSPEC",
    "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "NUMBER_OF_PROCESSORS", "OS", "PATHEXT",
    "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432",
    "PSMODULEPATH", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERDOMAIN", "USERNAME", "USERPROFILE",
    "WINDIR",
];

/// A program, with what it is started with. No shell is involved.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// A name to find on `PATH`, or a path.
    pub command: String,
    /// The first arguments. `{secret:NAME}` may stand in them.
    pub args: Vec<String>,
    /// The working directory. The default is the caller's.
    pub cwd: Option<PathBuf>,
    /// Variables on top of the few that every process inherits.
    pub env: BTreeMap<String, String>,
    /// The names of variables that are passed on from Kitbag's own environment, if they are set there. They override `env`.
    pub pass_env: Vec<String>,
    /// Variables whose values are secrets.
    pub secret_env: Vec<SecretName>,
    /// The sandbox that confines the process.
    pub sandbox: Option<Sandbox>,
    /// The machine that it runs on, if not this one. `command`, `args` and `cwd` are then that machine's.
    pub run_on: Option<RunOn>,
}

impl Process {
    /// A process that runs `command` with `args`, and has no other settings.
    pub fn new(command: impl Into<String>, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            command: command.into(),
            args: args.into_iter().map(Into::into).collect(),
            cwd: None,
            env: BTreeMap::new(),
            pass_env: Vec::new(),
            secret_env: Vec::new(),
            sandbox: None,
            run_on: None,
        }
    }

    /// Whether every program gets the variable `name` from Kitbag. Case is ignored, for `SystemRoot` and `https_proxy`.
    pub fn inherits(name: &str) -> bool {
        let name = name.to_ascii_uppercase();
        name.starts_with("LC_") || INHERITED.contains(&name.as_str())
    }

    /// The variables that `ssh` needs beside the [inherited](Self::inherits) ones, in order to log in without a prompt.
    pub const SSH_VARIABLES: [&str; 2] = ["SSH_AUTH_SOCK", "KRB5CCNAME"];

    /// Whether the process runs in its caller's working directory.
    pub fn follows_caller(&self) -> bool {
        self.cwd.is_none() && self.run_on.is_none()
    }

    /// Whether this program gets a variable `name`, in any way.
    pub fn gets(&self, name: &str) -> bool {
        Self::inherits(name)
            || self.env.contains_key(name)
            || self.pass_env.iter().any(|passed| passed == name)
            || self.is_secret(name)
    }

    fn is_secret(&self, variable: &str) -> bool {
        self.secret_env.iter().any(|secret| secret.as_str() == variable)
    }

    /// Makes relative paths absolute against `base`, the folder in which they were written.
    ///
    /// This applies to `cwd`, the sandbox's paths, and a `command` with a folder in it. Without a `cwd`, it also
    /// applies to each argument that starts with `./` or `../`, or that looks like a file name and passes `is_file`:
    /// `node server.js` has to work wherever the agent is started. A lone `.` stays the caller's directory.
    pub(super) fn anchor(&mut self, base: &Path, is_file: &dyn Fn(&Path) -> bool) {
        if self.run_on.is_some() {
            return;
        }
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
            let checked = if arg.contains('\0') {
                Err(Error::definition("an argument holds a NUL character", "remove it"))
            } else {
                placeholders_in(arg)
            };
            checked.map_err(|error| error.under(index).under("args"))?;
        }
        for (name, value) in &self.env {
            let error = if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                Error::definition(
                    format!("`{}` cannot be set in an environment", name.escape_debug()),
                    "use a name without `=`, and no NUL character",
                )
            } else if self.is_secret(name) {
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
            // The error does not quote the text, since a common mistake is to write the value beside the name.
            let error = if name.is_empty() || name.contains(['=', '$', '%', '*', ' ', '\0']) {
                Error::definition(
                    "this is not the name of a variable",
                    "give one whole name, without `$` or a value",
                )
            } else if let Err(error) = refuse_own_variable(name) {
                error
            } else if self.is_secret(name) {
                Error::definition(
                    format!("`{name}` is in both `passEnv` and `secretEnv`"),
                    "take it out of `passEnv`; `secretFrom` reads a secret from a variable",
                )
            } else {
                continue;
            };
            return Err(error.under(index).under("passEnv"));
        }
        self.run_on.as_ref().map_or(Ok(()), |place| place.check(self))
    }
}

/// Refuses to give a tool one of Kitbag's own variables, which can hold the vault's key.
pub(super) fn refuse_own_variable(name: &str) -> Result<()> {
    if name.to_uppercase().starts_with("KITBAG_") {
        return Err(Error::definition(
            "no tool is given a `KITBAG_*` variable",
            "use a variable of another name",
        ));
    }
    Ok(())
}

/// `base` and `path` as one path, without any `.` component.
pub(super) fn join(base: &Path, path: &Path) -> PathBuf {
    base.join(path).components().filter(|step| *step != Component::CurDir).collect()
}
