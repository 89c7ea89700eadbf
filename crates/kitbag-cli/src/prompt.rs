//! Reads answers and secrets from the terminal or from piped stdin. Secrets are never arguments, since other processes can see
//! those.

use std::{
    collections::BTreeSet,
    io::{self, BufRead, IsTerminal, Read},
};

use kitbag::{Result, SecretName, SecretSlot, ToolId, ports::Credentials};

use crate::failure::usage;

const MAX_SECRET_BYTES: u64 = 1 << 20;

/// Asks for each value at a terminal, and otherwise reads one line of stdin for each.
/// An empty line keeps the value of a secret that is `held`.
pub(crate) async fn secrets(
    tool: &ToolId,
    names: Vec<SecretName>,
    held: &BTreeSet<SecretName>,
) -> Result<Credentials> {
    ask(tool, names.into_iter().map(|name| (held.contains(&name).then_some(" (Enter keeps it)"), name))).await
}

/// Like [`secrets`], but an empty line skips an optional secret.
pub(crate) async fn slots(tool: &ToolId, slots: &[SecretSlot]) -> Result<Credentials> {
    ask(tool, slots.iter().map(|slot| (slot.optional.then_some(" (optional)"), slot.name.clone()))).await
}

/// Each secret that may be skipped comes with a remark for its prompt. The others are required.
async fn ask(tool: &ToolId, wanted: impl Iterator<Item = (Option<&str>, SecretName)>) -> Result<Credentials> {
    let mut given = Credentials::default();
    for (remark, name) in wanted {
        let value = value(&format!("{name} for {tool}{}: ", remark.unwrap_or_default())).await?;
        if value.is_empty() && remark.is_some() {
            continue;
        }
        if value.is_empty() {
            let hint = "type it at a terminal, or pipe in one line for each secret";
            return Err(usage(format!("there is no value for the secret `{name}` of `{tool}`"), hint));
        }
        given = given.with(name, value);
    }
    Ok(given)
}

/// Reads one line, or all the lines of a PEM key.
async fn value(question: &str) -> Result<String> {
    let mut value = hidden(question).await?;
    let mut is_open = value.starts_with("-----BEGIN ") && !value.contains("-----END ");
    while is_open {
        let line = hidden("").await?;
        if line.is_empty() || (value.len() + line.len()) as u64 >= MAX_SECRET_BYTES {
            return Err(usage("the key has no `-----END` line", "give the whole key, unencrypted, in PEM"));
        }
        is_open = !line.starts_with("-----END ");
        value.extend(["\n", &line]);
    }
    Ok(value)
}

/// Reads one line. At a terminal, prompts for it without echo.
pub(crate) async fn hidden(question: &str) -> Result<String> {
    let question = question.to_owned();
    let reading = move || match io::stdin().is_terminal() {
        true => rpassword::prompt_password(question),
        false => line().map(Option::unwrap_or_default),
    };
    let read = blocking(reading).await;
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

/// [`line`], read off the runtime's thread. Returns `None` at the end of input, or if stdin cannot be read.
pub(crate) async fn next_line() -> Option<String> {
    blocking(line).await.ok().flatten()
}

/// Reads stdin to its end, or to one byte past `limit`, so that the caller can tell that it is too long.
pub(crate) async fn all_of_stdin(limit: usize) -> io::Result<Vec<u8>> {
    blocking(move || {
        let mut bytes = Vec::new();
        io::stdin().lock().take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        Ok(bytes)
    })
    .await
}

/// Whether a person can both see a prompt and answer it.
pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

async fn blocking<T: Send + 'static>(read: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(read).await?
}
