//! Finding programs, and saying why one cannot start.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use kitbag_core::{ErrorCode, Process};
use kitbag_process::Program;

use crate::stdout_of;

fn write(folder: &Path, name: &str, text: &str, mode: u32) {
    fs::write(folder.join(name), text).unwrap();
    fs::set_permissions(folder.join(name), fs::Permissions::from_mode(mode)).unwrap();
}

fn bare(command: &str) -> Process {
    Process::new(command, [""; 0])
}

#[tokio::test]
async fn the_remembered_path_finds_a_program_and_its_interpreter_but_shadows_nothing() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("rare-interpreter")).unwrap();
    write(folder.path(), "rare-tool", "#!/usr/bin/env rare-interpreter\necho ran", 0o755);
    write(folder.path(), "git", "#!/bin/sh\n", 0o755);
    let remembering = |command| Program::new(&bare(command)).with_search_path(folder.path().to_str());

    assert!(Program::new(&bare("rare-tool")).locate().is_err());
    assert_eq!(stdout_of(remembering("rare-tool")).await, "ran\n");
    assert!(!remembering("git").locate().unwrap().starts_with(folder.path()));
}

#[tokio::test]
async fn each_reason_for_not_starting_is_named() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "plain", "#!/bin/sh\n", 0o644);
    write(folder.path(), "orphan", "#!/no/such/python\n", 0o755);
    write(folder.path(), "env-orphan", "#!/usr/bin/env no-such-node\n", 0o755);
    write(folder.path(), "crlf", "#!/bin/sh\r\n", 0o755);
    write(folder.path(), "bare", "echo hello\n", 0o755);
    for (command, cwd, expected) in [
        ("no-such-program", "", "was not found on PATH"),
        ("git status", "", "put its arguments in `args`"),
        ("./absent", "", "does not exist"),
        ("./plain", "", "is not executable"),
        ("./", "", "is a folder"),
        ("./orphan", "", "interpreter `/no/such/python`"),
        ("./env-orphan", "", "interpreter `no-such-node`"),
        ("./crlf", "", "CRLF"),
        ("./bare", "", "no `#!` line"),
        ("git", "absent", "correct `cwd`"),
    ] {
        let mut process = bare(command);
        process.cwd = Some(folder.path().join(cwd));
        let error = Program::new(&process).spawn().unwrap_err();
        assert_eq!(error.code(), ErrorCode::StartFailed);
        assert!(format!("{error} {}", error.hint().unwrap()).contains(expected), "{error:?}");
    }
}
