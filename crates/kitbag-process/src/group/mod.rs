//! A tree of processes that can be ended as one, and that does not outlive this process.

#[cfg(unix)]
mod sys;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod watchdog;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::Group;
#[cfg(windows)]
pub(crate) use windows::Group;

/// Lets this process hold many more files and connections than the usual 1,024, if the system allows that. The programs
/// that it starts still get the original limit.
///
/// Returns the limit now in force, if there is one.
pub fn raise_open_files_limit() -> Option<usize> {
    #[cfg(unix)]
    return sys::raise_open_files(1 << 16).and_then(|limit| limit.try_into().ok());
    #[cfg(not(unix))]
    None
}

/// Gives a program that is started outside any group the limit on open files that this process began with.
pub(crate) fn restore_open_files_limit(command: &mut std::process::Command) {
    #[cfg(unix)]
    sys::restore_open_files().into_iter().for_each(|step| step.add_to(command));
    #[cfg(not(unix))]
    let _ = command;
}

/// Starts a program that outlives this process, and is no descendant of it. It has no streams, and only these variables.
pub fn spawn_detached(
    file: &std::path::Path,
    words: &[String],
    variables: &[(String, std::ffi::OsString)],
) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use std::{os::unix::process::CommandExt, process::Stdio};
        let mut command = std::process::Command::new(file);
        command.arg0("kitbag").args(words).env_clear().envs(variables.iter().cloned()).current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        [sys::leave_parent(), sys::isolate()].into_iter().for_each(|step| step.add_to(&mut command));
        restore_open_files_limit(&mut command);
        command.status().map(drop)
    }
    #[cfg(not(unix))]
    {
        let _ = (file, words, variables);
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
