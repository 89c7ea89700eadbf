//! Taking secrets from the person, or from a pipe. They are never arguments, which other processes can see.

use std::io::{self, BufRead, IsTerminal, Read};

use kitbag::{Error, ErrorCode, Result, SecretName, ToolId, ports::Credentials};

use crate::failure::usage;

const MAX_SECRET_BYTES: u64 = 1 << 20;

/// Asks for each value without echo at a terminal, and otherwise reads one line of stdin for each.
pub(crate) async fn secrets(tool: &ToolId, names: Vec<SecretName>) -> Result<Credentials> {
    let tool = tool.clone();
    let reading = move || {
        names.into_iter().try_fold(Credentials::default(), |given, name| {
            let value = match io::stdin().is_terminal() {
                true => rpassword::prompt_password(format!("{name} for {tool}: ")),
                false => line(),
            };
            let value = value.map_err(|error| {
                usage(
                    format!("the value of `{name}` cannot be read: {error}"),
                    "give it as one line of UTF-8",
                )
            })?;
            if value.is_empty() {
                let hint = "type it at a terminal, or pipe in one line for each secret";
                return Err(usage(format!("there is no value for the secret `{name}` of `{tool}`"), hint));
            }
            Ok(given.with(name, value))
        })
    };
    tokio::task::spawn_blocking(reading)
        .await
        .map_err(|error| Error::new(ErrorCode::Io, error.to_string()))?
}

/// One line of stdin, without its ending or the byte-order mark that PowerShell puts first.
pub(crate) fn line() -> io::Result<String> {
    let mut line = String::new();
    if io::stdin().lock().take(MAX_SECRET_BYTES).read_line(&mut line)? as u64 == MAX_SECRET_BYTES {
        return Err(io::Error::other(format!("it is longer than {MAX_SECRET_BYTES} bytes")));
    }
    Ok(line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}
