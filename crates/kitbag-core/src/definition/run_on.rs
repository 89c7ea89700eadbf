//! Another machine for a program to run on.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Process;
use crate::{Error, Result};

/// Where a program runs, if that is not where Kitbag does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Fields", into = "Fields")]
#[non_exhaustive]
pub enum RunOn {
    /// On the machine that the user's own `ssh` reaches as `[user@]host`.
    Ssh(String),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct Fields {
    ssh: String,
}

impl From<Fields> for RunOn {
    fn from(Fields { ssh }: Fields) -> Self {
        Self::Ssh(ssh)
    }
}

impl From<RunOn> for Fields {
    fn from(RunOn::Ssh(ssh): RunOn) -> Self {
        Self { ssh }
    }
}

impl fmt::Display for RunOn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Ssh(host) = self;
        f.write_str(host)
    }
}

impl RunOn {
    /// Refuses a malformed host, and the settings of `process` that cannot work on another machine.
    pub(super) fn check(&self, process: &Process) -> Result<()> {
        let Self::Ssh(host) = self;
        // Only plain characters are allowed, since an SSH `ProxyCommand` passes the host's name to a shell.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-@:/%[]".contains(c);
        if host.is_empty() || host.starts_with('-') || host.contains("@-") || !host.chars().all(is_plain) {
            let hint = "give `host`, `user@host` or `ssh://user@host:port`, and put options in ~/.ssh/config";
            return Err(Error::definition("this is not the name of a host", hint)
                .under("ssh")
                .under("runOn"));
        }
        if process.sandbox.is_some() {
            let hint = "remove `sandbox`, and confine the account on that machine";
            return Err(
                Error::definition("a sandbox cannot be enforced on another machine", hint).under("sandbox")
            );
        }
        let is_name = |name: &str| {
            !name.starts_with(|c: char| c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let secrets = process.secret_env.iter().map(|name| name.as_str());
        match process
            .env
            .keys()
            .chain(&process.pass_env)
            .map(String::as_str)
            .chain(secrets)
            .find(|it| !is_name(it))
        {
            Some(name) => Err(Error::definition(
                format!("the variable `{}` cannot be set on another machine", name.escape_debug()),
                "use a name of letters, digits and `_`",
            )
            .under("runOn")),
            None => Ok(()),
        }
    }
}
