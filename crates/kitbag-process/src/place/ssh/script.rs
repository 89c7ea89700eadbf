//! Builds the script that `/bin/sh` runs on the other machine. It needs nothing beyond POSIX.
//!
//! Without a terminal, `sshd` signals nobody when a connection ends. So a watcher writes a NUL to stderr each second,
//! and kills the session's process group once that write fails. The exit status is sent on stderr too, since `ssh`
//! exits with 255 for its own failures, and a program might do the same.

use std::path::Path;

use kitbag_core::{Error, ErrorCode, Result};

use crate::{Program, environment::Environment};

/// The marker lines on stdout: the first says that the shell is reading, the second that the program is about to start.
pub(super) const CONNECTED: &str = "kitbag-connected";
pub(super) const RUNNING: &str = "kitbag-running";
/// The prefix of the exit status, which is written between two NULs on stderr.
pub(super) const EXITED: &str = "kitbag-exited ";

const WATCHER: &str = r"(trap '' PIPE TERM
while printf '\000' >&2; do sleep 1 2>&-; done
kill -s TERM -- -$$; sleep 1; kill -s KILL -- -$$) </dev/null >/dev/null &";

const REFUSE_LINKS: &str = r#"for kitbag_path do
while :; do
if [ -L "./$kitbag_path" ]; then printf 'the path %s is a link\n' "$kitbag_path" >&2; exit 1; fi
case $kitbag_path in */*) kitbag_path=${kitbag_path%/*};; *) break;; esac
done; done"#;

/// The script that starts `program`. It is one compound command, so none of it runs unless all of it arrives.
pub(super) fn of(program: &Program, variables: Environment) -> Result<String> {
    let (command, mut steps) = (quoted(&in_home(Path::new(&program.process.command))), Vec::new());
    if let Some(cwd) = &program.process.cwd {
        let cwd = in_home(cwd);
        let from_home = if cwd.starts_with('/') { "" } else { "./" };
        steps.push(format!("cd {from_home}{} || exit", quoted(&cwd)));
    }
    steps.push(format!("set -- {}\n{REFUSE_LINKS}", words(&program.linkless_paths)));
    // `export` is a shell builtin, so the values appear on no command line.
    steps.extend(
        variables.into_variables().map(|(name, value)| {
            format!("export {}", quoted(&format!("{name}={}", value.to_string_lossy())))
        }),
    );
    let command = if program.process.command.starts_with("~/") {
        format!("\"$kitbag_home\"/{command}")
    } else {
        command
    };
    steps.push(format!(
        "command -v -- {command} >/dev/null || {{ printf 'the program %s was not found\\n' {command} >&2; exit 127; }}"
    ));
    steps.push(format!("echo {RUNNING}; exec {command} {}", words(&program.args()?)));
    // A shell would silently drop a NUL.
    if steps.iter().any(|step| step.contains('\0')) {
        return Err(Error::new(ErrorCode::StartFailed, "an argument or a variable holds a NUL character")
            .with_hint("take it out"));
    }
    Ok(format!(
        "{{ printf '\\000' >&2; kitbag_home=$HOME\n{WATCHER}\n({})\nprintf '\\000{EXITED}%s\\000' $? >&2; kill -s KILL -- $! -$$; exit; }}\n",
        steps.join("\n")
    ))
}

/// An SSH session begins in the home folder, so a leading `~` can simply be dropped.
fn in_home(path: &Path) -> String {
    path.strip_prefix("~").unwrap_or(path).to_string_lossy().into_owned()
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn words(texts: &[String]) -> String {
    texts.iter().map(|text| quoted(text)).collect::<Vec<_>>().join(" ")
}
