//! Finds the file that a command names.

use std::{
    env,
    ffi::OsStr,
    path::{self, Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Result};

use crate::environment::Environment;

/// What Windows can start directly. `PATHEXT` also lists files, such as `.js`, that only a shell opens.
const STARTABLE: &str = ".com;.exe;.bat;.cmd";

/// The path by which this program can start itself again. On Linux the path leads to the running build, even after an
/// upgrade has replaced the file.
pub fn this_program() -> PathBuf {
    let running = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
    running.or_else(|| env::current_exe().ok()).unwrap_or_default()
}

/// Where programs are looked for.
pub(crate) struct Lookup<'a> {
    path: &'a OsStr,
    /// `PATHEXT`, on a system where the extension makes a file a program.
    extensions: Option<&'a str>,
    /// What relative paths start from.
    base: &'a Path,
}

impl<'a> Lookup<'a> {
    pub(crate) fn new(environment: &'a Environment, base: &'a Path) -> Self {
        let extensions = environment.get("PATHEXT").and_then(OsStr::to_str).unwrap_or(STARTABLE);
        let path = environment.get("PATH").unwrap_or_default();
        Self { path, extensions: cfg!(windows).then_some(extensions), base }
    }

    /// The absolute path of `command`. Links are not followed, since programs act on their own name.
    pub(crate) fn find(&self, command: &str) -> Result<PathBuf> {
        let is_path = command.contains(path::is_separator);
        let folders: Vec<PathBuf> = match is_path {
            true => vec![PathBuf::new()],
            false => env::split_paths(self.path).filter(|folder| !folder.as_os_str().is_empty()).collect(),
        };
        let names = self.file_names(command);
        let mut unusable = None;
        for folder in folders {
            for name in &names {
                let Ok(file) = path::absolute(self.base.join(&folder).join(name)) else { continue };
                if file.is_file() && (self.extensions.is_some() || has_execute_bit(&file)) {
                    return Ok(file);
                } else if file.is_file() || (is_path && file.is_dir()) {
                    unusable.get_or_insert(file);
                }
            }
        }
        Err(unusable.map_or_else(|| not_found(command, is_path), |file| not_executable(&file)))
    }

    fn file_names(&self, command: &str) -> Vec<String> {
        let Some(extensions) = self.extensions else { return vec![command.to_owned()] };
        let lower = command.to_ascii_lowercase();
        if STARTABLE.split(';').any(|extension| lower.ends_with(extension)) {
            return vec![command.to_owned()];
        }
        // The bare name is left out: beside `npx.cmd`, npm installs `npx`, a script for Unix shells.
        (extensions.to_ascii_lowercase().split(';'))
            .filter(|extension| STARTABLE.split(';').any(|startable| startable == *extension))
            .map(|extension| format!("{command}{extension}"))
            .collect()
    }
}

#[cfg(unix)]
fn has_execute_bit(file: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    file.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn has_execute_bit(_: &Path) -> bool {
    true
}

fn not_found(command: &str, is_path: bool) -> Error {
    let fault = if is_path { "does not exist" } else { "was not found on PATH" };
    let hint = if command.contains(char::is_whitespace) {
        "`command` is the program alone; put its arguments in `args`"
    } else if command.starts_with(['~', '$', '%']) {
        "no shell expands `command`; write the path in full"
    } else if is_path {
        "install it, or correct `command`"
    } else {
        "install it, or give its full path as `command`"
    };
    Error::new(ErrorCode::StartFailed, format!("the program `{command}` {fault}")).with_hint(hint)
}

fn not_executable(file: &Path) -> Error {
    let (fault, hint) = match file.is_dir() {
        true => ("is a folder", "give the program's own path as `command`"),
        false => ("is not executable", "allow it with `chmod +x`, or give its interpreter as `command`"),
    };
    Error::new(ErrorCode::StartFailed, format!("`{}` {fault}", file.display())).with_hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_as_windows(command: &str, files: &[&str]) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        for file in files {
            std::fs::write(folder.path().join(file), "").unwrap();
        }
        let extensions = Some(".COM;.EXE;.JS;.BAT;.CMD");
        let lookup = Lookup { path: folder.path().as_os_str(), extensions, base: Path::new("") };
        Some(lookup.find(command).ok()?.file_name()?.to_str()?.to_owned())
    }

    #[test]
    fn pathext_finds_a_batch_file_and_passes_over_what_cannot_be_started() {
        assert_eq!(find_as_windows("npx", &["npx", "npx.js", "npx.cmd"]).unwrap(), "npx.cmd");
        assert_eq!(find_as_windows("npx", &["npx", "npx.js"]), None);
    }

    #[test]
    fn pathext_is_tried_in_order_unless_the_command_has_an_extension() {
        assert_eq!(find_as_windows("uv", &["uv.cmd", "uv.exe"]).unwrap(), "uv.exe");
        assert_eq!(find_as_windows("uv.cmd", &["uv.cmd", "uv.exe"]).unwrap(), "uv.cmd");
        assert_eq!(find_as_windows("python3.13", &["python3.13.exe"]).unwrap(), "python3.13.exe");
    }
}
