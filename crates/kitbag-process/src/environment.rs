//! The variables that a tool's process sees.

use std::{
    collections::{BTreeMap, HashSet},
    env,
    ffi::{OsStr, OsString},
};

use kitbag_core::Process;

/// What is searched when there is no `PATH` at all.
const FALLBACK_PATH: &str = if cfg!(unix) { "/usr/local/bin:/usr/bin:/bin" } else { "" };

/// The whole environment of one process. It never holds a `KITBAG_*` variable.
#[derive(Default)]
pub(crate) struct Environment(BTreeMap<String, OsString>);

impl Environment {
    /// Takes the variables of `live` that tools may inherit, and appends the search path `remembered` to `PATH`.
    pub(crate) fn inherit(
        live: impl IntoIterator<Item = (OsString, OsString)>,
        remembered: Option<&str>,
    ) -> Self {
        let mut environment = Self(BTreeMap::new());
        for (name, value) in live {
            // Empty counts as unset, since that is what a client passes when it expands an unset variable.
            if let Some(name) = name.to_str().filter(|name| Process::inherits(name) && !value.is_empty()) {
                environment.set(name, value);
            }
        }
        let mut seen = HashSet::new();
        let folders = (environment.get("PATH").into_iter().chain(remembered.map(OsStr::new)))
            .flat_map(env::split_paths)
            .filter(|folder| !folder.as_os_str().is_empty() && seen.insert(folder.clone()));
        let path = env::join_paths(folders).ok().filter(|path| !path.is_empty());
        environment.set("PATH", path.unwrap_or_else(|| FALLBACK_PATH.into()));
        environment
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        let upper = name.to_ascii_uppercase();
        if !upper.starts_with("KITBAG_") {
            // To Windows, `Path` and `PATH` are one variable.
            self.0.insert(if cfg!(windows) { upper } else { name.to_owned() }, value.into());
        }
    }

    /// The value of a variable whose name is in upper case.
    pub(crate) fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(name).map(OsString::as_os_str)
    }

    pub(crate) fn into_variables(self) -> impl Iterator<Item = (String, OsString)> {
        self.0.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inherit(live: &[(&str, &str)], remembered: Option<&str>) -> Environment {
        Environment::inherit(live.iter().map(|(name, value)| (name.into(), value.into())), remembered)
    }

    #[test]
    fn system_locale_and_proxy_variables_are_kept_and_others_are_not() {
        let live = ["SystemRoot", "LC_ALL", "https_proxy", "AWS_SECRET_ACCESS_KEY", "KITBAG_VAULT_KEY"];
        let kept = inherit(&live.map(|name| (name, "x")), None).into_variables();
        let mut kept: Vec<_> = kept.map(|(name, _)| name.to_uppercase()).collect();
        kept.sort();
        assert_eq!(kept, ["HTTPS_PROXY", "LC_ALL", "PATH", "SYSTEMROOT"]);
    }

    #[cfg(unix)]
    #[test]
    fn the_remembered_path_follows_the_live_one_without_repeats() {
        let environment = inherit(&[("PATH", "/usr/bin::/bin")], Some("/opt/node:/bin"));
        assert_eq!(environment.get("PATH").unwrap(), "/usr/bin:/bin:/opt/node");
        assert_eq!(inherit(&[], None).get("PATH").unwrap(), FALLBACK_PATH);
    }
}
