//! Where a document says that its API is.

use kitbag_core::{HttpUrl, Location, Warning};
use url::Url;

use super::{
    Version,
    operation::Operation,
    sources::{At, Sources},
};
use crate::document::shown;

/// The base URL, and its path.
pub(super) fn base(sources: &Sources) -> (Option<HttpUrl>, String) {
    let written = candidates(sources);
    let whole = written.iter().find_map(|url| absolute(sources, url));
    let url = whole.as_ref().map(HttpUrl::as_str).or(written.first().map(String::as_str)).unwrap_or_default();
    let path = match url.split_once("//") {
        Some((_, rest)) => rest.split_once('/').unwrap_or_default().1,
        None => url.trim_start_matches('.'),
    };
    let path = path.split(['?', '#']).next().unwrap_or_default().trim_matches('/');
    let path = if path.is_empty() || path.contains('{') { String::new() } else { format!("/{path}") };
    (whole, path)
}

/// Makes a whole URL of one that may be relative to the document.
fn absolute(sources: &Sources, url: &str) -> Option<HttpUrl> {
    if url.contains(['{', '}']) {
        return None;
    }
    let whole = match sources.location() {
        Location::Url(location) => Url::parse(location.as_str()).ok()?.join(url),
        Location::File(_) if url.starts_with("//") => Url::parse(&format!("https:{url}")),
        Location::File(_) => Url::parse(url),
    };
    whole.ok()?.as_str().trim_end_matches('/').parse().ok()
}

fn candidates(sources: &Sources) -> Vec<String> {
    let root = sources.root();
    if sources.version != Version::Swagger {
        let servers: Vec<_> = root.items("servers").filter_map(filled).collect();
        return if servers.is_empty() { vec!["/".to_owned()] } else { servers };
    }
    let path = root.node.text_of("basePath").unwrap_or_default().trim_matches('/');
    let offers = |scheme| root.items("schemes").any(|offered| offered.node.as_text() == Some(scheme));
    let scheme = [("https", "https:"), ("http", "http:")]
        .into_iter()
        .find(|(name, _)| offers(*name))
        .unwrap_or_default()
        .1;
    vec![match root.node.text_of("host").map(|host| host.trim_end_matches('/')) {
        None | Some("") => format!("/{path}"),
        Some(host) if host.contains("://") => format!("{host}/{path}"),
        Some(host) => format!("{scheme}//{host}/{path}"),
    }]
}

/// A server's URL, with the default of each variable.
fn filled(server: At<'_>) -> Option<String> {
    let mut pieces = server.node.text_of("url")?.trim().split('{');
    let mut url = pieces.next()?.to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}')?;
        let variable = server.get("variables").and_then(|variables| variables.get(name));
        let value = variable
            .and_then(|variable| variable.get("default").or(variable.items("enum").next())?.node.as_text());
        match value {
            Some(value) => url.extend([value, rest]),
            None => url.extend(["{", piece]),
        }
        if url.len() > 4096 {
            return None;
        }
    }
    Some(if url.is_empty() { "/".to_owned() } else { url })
}

/// Warns of operations that name a server of their own, since a tool has one base URL.
pub(super) fn elsewhere<'a>(
    sources: &Sources,
    operations: impl Iterator<Item = &'a Operation<'a>>,
) -> Option<Warning> {
    let usual = candidates(sources);
    let mut others = operations.filter_map(|operation| {
        let owner = if operation.at.get("servers").is_some() { operation.at } else { operation.item };
        let url = filled(owner.items("servers").next()?)?;
        usual
            .iter()
            .all(|usual| usual.trim_end_matches('/') != url.trim_end_matches('/'))
            .then_some((operation, url))
    });
    let (first, url) = others.next()?;
    let more = match others.count() {
        0 => String::new(),
        count => format!(" (and {count} more have their own)"),
    };
    Some(Warning::new(format!(
        "`{first}` is served at {}{more}, but every call goes to the base URL; add such operations as a second tool",
        shown(&url)
    )))
}
