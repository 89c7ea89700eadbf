//! Chooses the response headers that a caller needs for its next call, and writes them as lines of the result.

use kitbag_core::{Action, HttpTarget, ParameterPlace, Target, Tool};
use kitbag_net::{HeaderMap, Referral, Response, StatusCode, header};

/// How the names of headers for paging and for polling end, without their dashes.
const COMMON_ENDINGS: [&str; 21] = [
    "asyncoperation",
    "contentrange",
    "cursor",
    "hasmore",
    "itemcount",
    "nextlink",
    "nextmarker",
    "nextoffset",
    "nexttoken",
    "operationlocation",
    "page",
    "pagecount",
    "pagetoken",
    "retryafter",
    "total",
    "totalcount",
    "totalitems",
    "totalpages",
    "totalrecords",
    "totalresults",
    "xnext",
];
/// Words that mark a paging header anywhere in its name.
const COMMON_WORDS: [&str; 2] = ["continuation", "pagination"];
/// The most bytes of headers in a result. A header is shown whole or not at all, since half a cursor is useless.
const MAX_BYTES: usize = 8 << 10;

/// The headers that the results of one action show.
pub(crate) struct ShownHeaders<'a> {
    tool: &'a Tool,
    declared: &'a [String],
}

impl<'a> ShownHeaders<'a> {
    pub(crate) fn new(tool: &'a Tool, target: &'a HttpTarget) -> Self {
        Self { tool, declared: &target.response_headers }
    }

    /// The lines for a successful answer.
    pub(crate) fn notes(&self, response: &Response) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(referral) = response.referral() {
            lines.push(referral_note(referral));
            lines.extend(self.lines(&referral.headers));
        }
        for line in self.lines(response.headers()) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        bounded(lines)
    }

    /// The lines for the declared headers alone.
    pub(crate) fn declared(&self, headers: &HeaderMap) -> Vec<String> {
        bounded(self.declared.iter().filter_map(|name| line(name, headers)).collect())
    }

    fn lines(&self, headers: &HeaderMap) -> Vec<String> {
        let is_declared = |name: &str| self.declared.iter().any(|it| it.eq_ignore_ascii_case(name));
        let common = headers.keys().map(|name| name.as_str()).filter(|name| self.is_common(name));
        let names = ["Location"].into_iter().chain(common).filter(|name| !is_declared(name));
        let names = self.declared.iter().map(String::as_str).chain(names);
        let next = next_page(headers).map(|url| format!("There is a next page: {url}"));
        next.into_iter().chain(names.filter_map(|name| line(name, headers))).collect()
    }

    fn is_common(&self, name: &str) -> bool {
        // Most servers send an `ETag` with every response, but it is useful only if some action of the tool accepts it.
        if name == header::ETAG {
            return self.tool.actions().filter_map(http_target).any(takes_etag);
        }
        let name = name.replace(['-', '_'], "");
        COMMON_ENDINGS.iter().any(|ending| name.ends_with(ending))
            || COMMON_WORDS.iter().any(|word| name.contains(word))
    }
}

pub(crate) fn http_target(action: &Action) -> Option<&HttpTarget> {
    match &action.definition().target {
        Some(Target::Http(http)) => Some(http),
        _ => None,
    }
}

fn takes_etag(target: &HttpTarget) -> bool {
    let mut headers = target.parameters.iter().filter(|it| it.place == ParameterPlace::Header);
    headers.any(|it| ["if-match", "if-none-match"].iter().any(|name| it.name.eq_ignore_ascii_case(name)))
}

fn line(name: &str, headers: &HeaderMap) -> Option<String> {
    let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    let values: Vec<_> = values.filter(|value| !value.is_empty()).collect();
    let is_cookie = name.to_ascii_lowercase().starts_with("set-cookie");
    (!values.is_empty() && !is_cookie).then(|| format!("{name}: {}", values.join(", ")))
}

fn next_page(headers: &HeaderMap) -> Option<&str> {
    let links = headers.get_all(header::LINK).iter().filter_map(|value| value.to_str().ok());
    links.flat_map(|links| links.split('<')).find_map(|link| {
        let (url, parameters) = link.split_once('>')?;
        let relations = parameters.split(';').find_map(|it| it.trim().strip_prefix("rel="))?;
        relations.split(['"', ' ', ',']).any(|it| it.eq_ignore_ascii_case("next")).then_some(url)
    })
}

fn referral_note(Referral { status, failure, .. }: &Referral) -> String {
    match failure {
        Some(failure) => {
            format!(
                "The request was accepted, so do not send it again. Its result was not fetched: {failure}"
            )
        }
        None if *status == StatusCode::SEE_OTHER => {
            "The request was accepted (HTTP 303). This is what its Location holds.".to_owned()
        }
        None => format!(
            "The request was answered with HTTP {status}, which does not say whether it ran. This is what its Location holds."
        ),
    }
}

fn bounded(mut lines: Vec<String>) -> Vec<String> {
    let (mut room, all) = (MAX_BYTES, lines.len());
    lines.retain(|line| {
        let fits = line.len() <= room;
        if fits {
            room -= line.len();
        }
        fits
    });
    if lines.len() < all {
        lines.push(format!("Headers that are too long to show: {}", all - lines.len()));
    }
    lines
}
