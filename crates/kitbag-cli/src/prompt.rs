//! Taking secrets from the person, or from a pipe. They are never arguments, which other processes can see.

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

/// The same, where an empty line leaves out a secret that the tool can do without.
pub(crate) async fn slots(tool: &ToolId, slots: &[SecretSlot]) -> Result<Credentials> {
    ask(tool, slots.iter().map(|slot| (slot.optional.then_some(" (optional)"), slot.name.clone()))).await
}

/// A secret that may be left out comes with the remark that says so.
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

/// One line, or all the lines of a key in PEM.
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
