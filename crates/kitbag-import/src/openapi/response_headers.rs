//! Finds the headers that an operation's responses declare.

use super::{operation::Operation, sources::Sources};

/// Headers that are about the transfer or meant for a browser, and so tell a caller nothing.
const IGNORED: [&str; 12] = [
    "cache-control",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "date",
    "host",
    "server",
    "set-cookie",
    "strict-transport-security",
    "transfer-encoding",
    "vary",
];
const MAX_HEADERS: usize = 64;

/// The names of the headers that any response of `operation` declares, without repeats.
pub(super) fn names<'a>(sources: &'a Sources, operation: &Operation<'a>) -> Vec<String> {
    let responses = operation.at.members_of("responses").filter_map(|(_, it)| sources.resolve(it).ok());
    let mut names = Vec::<String>::new();
    for (name, _) in responses.flat_map(|response| response.members_of("headers")) {
        if names.len() < MAX_HEADERS
            && is_informative(name)
            && !names.iter().any(|it| it.eq_ignore_ascii_case(name))
        {
            names.push(name.to_owned());
        }
    }
    names
}

fn is_informative(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !name.starts_with("access-control-")
        && !IGNORED.contains(&name.as_str())
}
