//! Taking secrets from the person, or from a pipe. They are never arguments, which other processes can see.

use std::io::{self, BufRead, IsTerminal, Read};

use kitbag::{Result, SecretName, ToolId, ports::Credentials};

use crate::failure::usage;

const MAX_SECRET_BYTES: u64 = 1 << 20;

/// Asks for each value at a terminal, and otherwise reads one line of stdin for each.
pub(crate) async fn secrets(tool: &ToolId, names: Vec<SecretName>) -> Result<Credentials> {
    let mut given = Credentials::default();
    for name in names {
        let value = hidden(&format!("{name} for {tool}: ")).await?;
        if value.is_empty() {
            let hint = "type it at a terminal, or pipe in one line for each secret";
            return Err(usage(format!("there is no value for the secret `{name}` of `{tool}`"), hint));
        }
        given = given.with(name, value);
    }
    Ok(given)
}

/// One line, asked for without echo at a terminal.
pub(crate) async fn hidden(question: &str) -> Result<String> {
    let question = question.to_owned();
    let reading = move || match io::stdin().is_terminal() {
        true => rpassword::prompt_password(question),
        false => line().map(Option::unwrap_or_default),
    };
    let read = tokio::task::spawn_blocking(reading).await.unwrap_or_else(|error| Err(error.into()));
    read.map_err(|error| usage(format!("the secret cannot be read: {error}"), "give it as one line of UTF-8"))
}

/// The next line of stdin, without its ending or the byte-order mark that PowerShell puts first.
pub(crate) fn line() -> io::Result<Option<String>> {
    let mut line = String::new();
    match io::stdin().lock().take(MAX_SECRET_BYTES).read_line(&mut line)? as u64 {
        0 => Ok(None),
        MAX_SECRET_BYTES => Err(io::Error::other(format!("it is longer than {MAX_SECRET_BYTES} bytes"))),
        _ => Ok(Some(line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())),
    }
}
