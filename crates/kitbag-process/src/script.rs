//! Checks a script's `#!` line, since the system reports a missing interpreter as if the script itself were missing.

use std::{fs::File, io::Read, path::Path};

use kitbag_core::{Error, ErrorCode, Result};

use crate::lookup::Lookup;

const HEAD_BYTES: u64 = 512;

/// Refuses a script whose interpreter is missing. What cannot be read or understood is left to the system.
pub(crate) fn check_interpreter(file: &Path, lookup: &Lookup<'_>) -> Result<()> {
    let mut head = Vec::new();
    if File::open(file).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_err() {
        return Ok(());
    }
    let refuse = |fault: String, hint: &str| {
        Err(Error::new(ErrorCode::StartFailed, format!("`{}` {fault}", file.display())).with_hint(hint))
    };
    let Some(rest) = head.strip_prefix(b"#!") else {
        // The C library would run a text file without `#!` through a shell.
        return match head.contains(&0) || str::from_utf8(&head).is_err() {
            true => Ok(()),
            false => refuse("has no `#!` line".into(), "add one, or give its interpreter as `command`"),
        };
    };
    let Some(Ok(line)) = rest.split(|&byte| byte == b'\n').next().map(str::from_utf8) else { return Ok(()) };
    let mut words = line.split([' ', '\t']).filter(|word| !word.is_empty());
    let interpreter = match (words.next(), words.next()) {
        (Some("/usr/bin/env"), Some(name)) if !name.starts_with('-') && !name.contains('=') => name,
        (Some(path), _) if path.starts_with('/') => path,
        _ => return Ok(()),
    };
    if lookup.find(interpreter).is_ok() {
        return Ok(());
    }
    let hint = match interpreter.ends_with('\r') {
        true => "change the script's line endings from CRLF to LF",
        false => "install it, or connect the tool again from a shell that finds it",
    };
    refuse(format!("needs the interpreter `{}`, which was not found", interpreter.escape_debug()), hint)
}
