//! Where a document says that its API is.

use indexmap::IndexSet;
use kitbag_core::{HttpUrl, Location, Result};
use url::Url;

use super::{
    Version,
    operation::Operation,
    sources::{At, Sources},
    unusable,
};
use crate::document::shown;

/// How many servers of one list are looked at, counting each value of a variable.
const MAX_SERVERS: usize = 32;
const MAX_URL_BYTES: usize = 4096;

/// The base URL, and its path.
pub(super) fn base(sources: &Sources, operations: &[Operation<'_>]) -> (Option<HttpUrl>, String) {
    let written = candidates(sources, operations);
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

fn candidates(sources: &Sources, operations: &[Operation<'_>]) -> Vec<String> {
    let root = sources.root();
    if sources.version != Version::Swagger {
        let mut servers = listed(root);
        if servers.is_empty() && operations.iter().all(|operation| !own(operation).is_empty()) {
            servers = operations.first().map(own).unwrap_or_default();
        }
        return if servers.is_empty() { vec!["/".to_owned()] } else { servers };
    }
    let path = root.node.text_of("basePath").unwrap_or_default().trim_matches('/');
    let offers = |scheme| root.items("schemes").any(|offered| offered.node.as_text() == Some(scheme));
    let scheme = if offers("https") {
        "https:"
    } else if offers("http") {
        "http:"
    } else {
        ""
    };
    // AutoRest's template stands in place of `host`, and only the user knows its variables.
    let template = root.node.get("x-ms-parameterized-host").and_then(|it| it.text_of("hostTemplate"));
    vec![match template.or(root.node.text_of("host")).map(|host| host.trim_end_matches('/')) {
        None | Some("") => format!("/{path}"),
        Some(host) if host.contains("://") => format!("{host}/{path}"),
        Some(host) => format!("{scheme}//{host}/{path}"),
    }]
}

/// A server's URL with the default of each variable, and then with the other values that they allow.
fn filled(server: At<'_>) -> Vec<String> {
    let Some(template) = server.node.text_of("url").map(str::trim) else { return Vec::new() };
    let mut pieces = template.split('{');
    let mut urls = vec![pieces.next().unwrap_or_default().to_owned()];
    for piece in pieces {
        let Some((name, rest)) = piece.split_once('}') else { return Vec::new() };
        let variable = server.get("variables").and_then(|variables| variables.get(name));
        let values =
            variable.into_iter().flat_map(|it| it.get("default").into_iter().chain(it.items("enum")));
        let values: IndexSet<_> = values.filter_map(|value| value.node.as_text()).take(MAX_SERVERS).collect();
        let mut ends: Vec<_> = values.iter().map(|value| format!("{value}{rest}")).collect();
        if ends.is_empty() {
            ends.push(format!("{{{piece}"));
        }
        let longer = urls.iter().flat_map(|url| ends.iter().map(move |end| format!("{url}{end}")));
        urls = longer.filter(|url| url.len() <= MAX_URL_BYTES).take(MAX_SERVERS).collect();
    }
    urls.into_iter().map(|url| if url.is_empty() { "/".to_owned() } else { url }).collect()
}

fn listed(owner: At<'_>) -> Vec<String> {
    owner.items("servers").flat_map(filled).take(MAX_SERVERS).collect()
}

/// The servers that an operation or its path names, in place of the document's.
fn own(operation: &Operation<'_>) -> Vec<String> {
    let own = listed(operation.at);
    if own.is_empty() { listed(operation.item) } else { own }
}

/// The `servers` of an operation's target, which has none if the operation is served at the base URL.
///
/// The user may have replaced the base URL, so a server on the API's own host is written relative to that.
pub(super) fn of_operation(sources: &Sources, operation: &Operation<'_>) -> Result<Vec<String>> {
    let own = own(operation);
    if own.is_empty() {
        return Ok(own);
    }
    let stated = listed(sources.root());
    let usual = stated.iter().find(|url| absolute(sources, url).is_some()).or(stated.first());
    let usual = usual.map(|url| host_and_path(sources, url));
    let mut servers = IndexSet::new();
    for url in &own {
        let (host, path) = host_and_path(sources, url);
        match &usual {
            Some((usual_host, base)) if host.is_empty() || host == *usual_host => {
                if path == *base {
                    return Ok(Vec::new());
                }
                servers.extend(Some(relative_to(base, &path)).filter(|it| !it.contains('{')));
            }
            None if host.is_empty() => servers.extend((!path.contains('{')).then(|| format!("{path}/"))),
            _ => servers.extend(absolute(sources, url).map(|url| url.to_string())),
        }
    }
    if servers.is_empty() {
        return Err(unusable(format!("its server, `{}`, is no whole HTTP URL", shown(&own[0]))));
    }
    Ok(servers.into_iter().collect())
}

/// The origin as far as it is written, and the path, which is empty or like `/v1`.
fn host_and_path(sources: &Sources, url: &str) -> (String, String) {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let (host, path) = match url.split_once("//") {
        Some((scheme, rest)) => {
            let (host, path) = url.split_at(scheme.len() + 2 + rest.find('/').unwrap_or(rest.len()));
            (absolute(sources, host).map_or_else(|| host.to_owned(), |url| url.origin()), path.to_owned())
        }
        None => match absolute(sources, url).and_then(|whole| Url::parse(whole.as_str()).ok()) {
            Some(whole) => (String::new(), whole.path().to_owned()),
            None => (String::new(), url.to_owned()),
        },
    };
    let steps = path.split('/').filter(|step| !["", ".", ".."].contains(step));
    (host, steps.flat_map(|step| ["/", step]).collect())
}

/// The reference that leads from the folder `base` to `path`.
fn relative_to(base: &str, path: &str) -> String {
    let [base, path] = [base, path].map(|path| path.split('/').skip(1).collect::<Vec<_>>());
    let shared = base.iter().zip(&path).take_while(|(one, other)| one == other).count();
    let up = if shared == base.len() { "./".to_owned() } else { "../".repeat(base.len() - shared) };
    up + &path[shared..].join("/")
}
