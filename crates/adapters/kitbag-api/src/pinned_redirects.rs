//! Checks a call's redirects against its loadout's pins, since a server can redirect to any URL.

use std::collections::HashSet;

use kitbag_core::{Error, ErrorCode, HttpTarget, ParameterPlace, Pins, Result, SentField};
use kitbag_net::Url;
use kitbag_ports::Call;
use percent_encoding::percent_decode_str;

/// The input name recorded for a query field that a redirect added. No real input can have this name.
const REDIRECT: &str = "\0redirect";

/// The pinned values in the URL that a call was first sent to.
pub(crate) struct PinnedRedirects<'a> {
    pins: &'a Pins,
    first: Url,
    in_query: Vec<SentField>,
    in_path: Vec<PinnedStep>,
}

/// The path segments that a pin filled, with the segment before them, as in `repos/acme`.
struct PinnedStep {
    input: String,
    steps: Vec<String>,
}

impl<'a> PinnedRedirects<'a> {
    /// `None` if nothing is pinned.
    pub(crate) fn of(first: &Url, call: &'a Call, target: Option<&HttpTarget>) -> Option<Self> {
        let pins = Some(&call.pins).filter(|pins| !pins.is_empty())?;
        let parameters = target.iter().flat_map(|target| &target.parameters);
        let parameters: Vec<_> = parameters.filter(|it| it.place == ParameterPlace::Query).collect();
        let in_query = first.query_pairs().filter_map(|(name, value)| {
            // An object is sent as `filter[owner]`.
            let stem = name.split('[').next().unwrap_or(&name);
            let input =
                parameters.iter().find(|it| it.name == name || it.name == stem).map_or(stem, |it| it.input());
            pins.fills(input).then(|| SentField::new(input, &name, Some(&value)))
        });
        let path = steps(first);
        let inputs = target.iter().flat_map(|target| target.path.inputs()).filter(|input| pins.fills(input));
        let in_path = inputs.filter_map(|input| {
            let value = call.input.get(input)?;
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let found = path.windows(1 + value.split('/').count()).find(|it| it[1..].join("/") == value)?;
            Some(PinnedStep { input: input.to_owned(), steps: found.to_vec() })
        });
        Some(Self { pins, first: first.clone(), in_query: in_query.collect(), in_path: in_path.collect() })
    }

    /// The query parameters that a redirect must not drop.
    pub(crate) fn query_names(&self) -> impl Iterator<Item = &str> {
        self.in_query.iter().map(|field| field.name.as_str())
    }

    /// Refuses a URL that gives a pinned name another value.
    pub(crate) fn admit(&self, url: &Url) -> Result<()> {
        let first: HashSet<_> = self.first.query_pairs().collect();
        let added = url.query_pairs().filter(|pair| !first.contains(pair));
        let added = added.map(|(name, value)| SentField::new(REDIRECT, &name, Some(&value)));
        let fields: Vec<_> = self.in_query.iter().cloned().chain(added).collect();
        if self.pins.check_sent(&fields).is_err() {
            return Err(refused("a query parameter"));
        }
        // The path is checked only on the first origin. On another, such as a download store, it means something else.
        let path = if url.origin() == self.first.origin() { steps(url) } else { Vec::new() };
        match self.in_path.iter().find(|pinned| pinned.is_replaced_in(&path)) {
            Some(pinned) => Err(refused(&format!("`{}`", pinned.input))),
            None => Ok(()),
        }
    }
}

impl PinnedStep {
    fn is_replaced_in(&self, path: &[String]) -> bool {
        let has = |steps: &[String]| path.windows(steps.len()).any(|it| it == steps);
        match self.steps.split_first() {
            // The value began the path, and a new prefix may now stand before it.
            Some((before, value)) if before.is_empty() => !path.is_empty() && !has(value),
            Some((before, _)) => path.contains(before) && !has(&self.steps),
            None => false,
        }
    }
}

/// The decoded segments of the path. The first is empty, and stands for the root.
fn steps(url: &Url) -> Vec<String> {
    percent_decode_str(url.path()).decode_utf8_lossy().split('/').map(str::to_owned).collect()
}

fn refused(what: &str) -> Error {
    let message =
        format!("the server's redirect was not followed: it changes {what}, which is fixed by the loadout");
    Error::new(ErrorCode::RedirectRefused, message)
        .with_hint("if what you asked for has moved, the loadout's pin has to be changed")
}
