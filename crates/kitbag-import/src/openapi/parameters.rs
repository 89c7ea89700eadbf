//! Turns an operation's path and parameters into arguments and a target.

use std::collections::HashMap;

use indexmap::IndexMap;
use kitbag_core::{HttpParameter, HttpTarget, ParameterPlace, Result, SecretKind, SecretSlot, Style};

use super::{
    Version,
    arguments::{Argument, Arguments},
    keywords::Types,
    media,
    operation::Operation,
    path::{self, Placeholder, is_constant, push_literal},
    querystring, servers,
    shape::{Shapes, Usage},
    sources::{At, Sources},
    unusable,
};
use crate::document::shown;

const PLACES: [&str; 7] = ["path", "query", "querystring", "header", "cookie", "body", "formdata"];

const OWN_HEADERS: [&str; 8] = [
    "accept",
    "accept-encoding",
    "content-type",
    "authorization",
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
];

pub(super) struct Parameter<'a> {
    pub(super) name: &'a str,
    /// Its `in`, in lower case.
    pub(super) place: String,
    pub(super) at: At<'a>,
}

/// The parameters of the path, overridden by those of the operation.
pub(super) fn list<'a>(sources: &'a Sources, operation: &Operation<'a>) -> Result<Vec<Parameter<'a>>> {
    let mut parameters = IndexMap::new();
    for written in operation.item.items("parameters").chain(operation.at.items("parameters")) {
        let at = sources.resolve(written)?;
        let place = at.node.text_of("in").unwrap_or("query").to_lowercase();
        let name = at.node.text_of("name").unwrap_or_default();
        if !PLACES.contains(&&*place) && at.node.flag("required") == Some(true) {
            let (name, place) = (shown(name), shown(&place));
            return Err(unusable(format!("it needs `{name}` in `{place}`, which is no part of a request")));
        }
        let key = match &*place {
            "body" | "querystring" => String::new(),
            _ if name.is_empty() => continue,
            "header" => name.to_lowercase(),
            _ => name.to_owned(),
        };
        parameters.insert((place.clone(), key), Parameter { name, place, at });
    }
    Ok(parameters.into_values().collect())
}

impl<'a> Parameter<'a> {
    /// The parameter's media type and its `content` entry, if it has those in place of a style.
    pub(super) fn content(&self, sources: &'a Sources) -> Option<(&'a str, At<'a>)> {
        let (media, content) = self.at.members_of("content").next()?;
        Some((media, sources.resolve(content).unwrap_or(content)))
    }

    pub(super) fn argument(&self, shapes: &mut Shapes<'a>) -> Argument<'a> {
        let content = self.content(shapes.sources).and_then(|(_, content)| content.get("schema"));
        // In Swagger, a parameter is its own schema.
        let mut usage = shapes.usage(&[self.at.get("schema").or(content).unwrap_or(self.at)]);
        usage.description = self.at.node.text_of("description").or(usage.description);
        usage.is_deprecated |= self.at.node.flag("deprecated") == Some(true);
        Argument::new(usage, self.place == "path" || self.at.node.flag("required") == Some(true))
    }

    /// The parameter's `style` and `explode`, where they differ from the defaults for its location.
    pub(super) fn style(&self, version: Version) -> (Option<Style>, Option<bool>) {
        let node = self.at.node;
        if self.at.members_of("content").next().is_some_and(|(media, _)| media::is_json(media)) {
            return (Some(Style::Json), None);
        }
        if version != Version::Swagger && node.get("collectionFormat").is_none() {
            return style(self.at);
        }
        match node.text_of("collectionFormat") {
            _ if !Types::of(node.get("schema").unwrap_or(node)).is(Types::ARRAY) => (None, None),
            Some("multi") => (None, None),
            Some("ssv") => (Some(Style::SpaceDelimited), None),
            Some("tsv") => (Some(Style::TabDelimited), None),
            Some("pipes") => (Some(Style::PipeDelimited), None),
            _ => (None, Some(false)),
        }
    }

    fn target(&self, place: ParameterPlace, input: String, version: Version) -> HttpParameter {
        let mut parameter = HttpParameter::new(self.name, place);
        parameter.from = (input != self.name).then_some(input);
        (parameter.style, parameter.explode) = self.style(version);
        parameter.allow_reserved =
            matches!(place, ParameterPlace::Path | ParameterPlace::Query) && allows_reserved(self.at);
        parameter
    }

    /// Whether the value spans several path segments. gRPC gateways say so only by a pattern like `shelves/[^/]+`.
    fn spans_steps(&self) -> bool {
        let node = self.at.node;
        let pattern = node.get("schema").unwrap_or(node).text_of("pattern").unwrap_or_default();
        node.flag("x-multi-segment") == Some(true) || pattern.contains("/[^/]+")
    }

    fn is_filled_by(&self, secret: &SecretSlot) -> bool {
        let name = secret.name.as_str();
        match (secret.kind, &*self.place) {
            (SecretKind::Header, "header") => name.eq_ignore_ascii_case(self.name),
            (SecretKind::Header, "cookie") => name.eq_ignore_ascii_case("cookie"),
            (SecretKind::Query, "query") => name == self.name,
            _ => false,
        }
    }
}

/// How the `input` for a placeholder is written, unless that is the usual way.
fn in_path(
    placeholder: &Placeholder<'_>,
    declared: Option<&Parameter<'_>>,
    input: &str,
    version: Version,
) -> Option<HttpParameter> {
    let mut parameter = match declared {
        Some(declared) => declared.target(ParameterPlace::Path, input.to_owned(), version),
        None => HttpParameter::new(input, ParameterPlace::Path),
    };
    parameter.allow_reserved |= placeholder.is_reserved();
    if placeholder.spans_steps() || declared.is_some_and(Parameter::spans_steps) {
        parameter.style.get_or_insert(Style::Segments);
    }
    (parameter.style.is_some() || parameter.explode == Some(true) || parameter.allow_reserved)
        .then_some(parameter)
}

/// Whether a parameter or a form's field is sent with its reserved characters.
pub(super) fn allows_reserved(at: At<'_>) -> bool {
    ["allowReserved", "x-ms-skip-url-encoding"].iter().any(|key| at.node.flag(key) == Some(true))
}

/// The `style` and `explode` of a parameter or of a form's field.
pub(super) fn style(at: At<'_>) -> (Option<Style>, Option<bool>) {
    let style = match at.node.text_of("style") {
        Some("label") => Some(Style::Label),
        Some("matrix") => Some(Style::Matrix),
        Some("spaceDelimited") => Some(Style::SpaceDelimited),
        Some("pipeDelimited") => Some(Style::PipeDelimited),
        Some("deepObject") => Some(Style::DeepObject),
        Some("simple") if at.node.text_of("in") == Some("query") => return (None, Some(false)),
        _ => None,
    };
    (style, at.node.flag("explode"))
}

pub(super) fn is_settable_header(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
        && !OWN_HEADERS.iter().any(|own| own.eq_ignore_ascii_case(name))
}

/// Adds an argument for each placeholder and parameter, and returns the target without its body.
pub(super) fn target<'a>(
    shapes: &mut Shapes<'a>,
    operation: &Operation<'a>,
    parameters: &[Parameter<'a>],
    secrets: &[SecretSlot],
    arguments: &mut Arguments<'a>,
) -> Result<HttpTarget> {
    let version = shapes.sources.version;
    let is_reserved = |name: &str| parameters.iter().any(|parameter| parameter.name == name);
    let (mut template, mut mapped) = (String::new(), Vec::new());
    let mut inputs = HashMap::new();
    let path = path::relative(operation, parameters)?;
    let mut rest = &*path;
    while let Some((before, placeholder, after)) = Placeholder::first_in(rest) {
        push_literal(before, &mut template);
        rest = after;
        let place = if template.contains('?') { "query" } else { "path" };
        let find = |place| parameters.iter().find(|it| it.place == place && placeholder.is_for(it.name));
        let declared = find("path").or(find(place));
        let name = declared.map_or(placeholder.name, |declared| declared.name.trim_matches(['+', '*']));
        let input =
            inputs.entry((declared.map_or("path", |declared| &declared.place), name)).or_insert_with(|| {
                let usage = declared
                    .map_or_else(|| Usage::of(Types::STRING), |declared| declared.argument(shapes).usage);
                let argument = Argument::new(usage, true);
                let input = arguments.add(&path::input_name(name), "path", argument, is_reserved);
                mapped.extend(in_path(&placeholder, declared, &input, version));
                input
            });
        template.extend(["{", input, "}"]);
    }
    push_literal(rest, &mut template);

    for (word, place) in [
        ("query", ParameterPlace::Query),
        ("header", ParameterPlace::Header),
        ("cookie", ParameterPlace::Cookie),
    ] {
        for parameter in parameters.iter().filter(|parameter| parameter.place == word) {
            let is_given = match place {
                ParameterPlace::Header => !is_settable_header(parameter.name),
                ParameterPlace::Query => {
                    is_constant(&template, parameter.name) || inputs.contains_key(&(word, parameter.name))
                }
                _ => false,
            };
            if !is_given && !secrets.iter().any(|secret| parameter.is_filled_by(secret)) {
                let input = arguments.add(parameter.name, word, parameter.argument(shapes), is_reserved);
                mapped.push(parameter.target(place, input, version));
            }
        }
    }
    if let Some(whole) = parameters.iter().find(|parameter| parameter.place == "querystring") {
        let is_given = |name: &str| {
            is_constant(&template, name)
                || secrets.iter().any(|it| it.kind == SecretKind::Query && it.name.as_str() == name)
        };
        mapped.extend(querystring::add(shapes, whole, is_given, arguments));
    }
    let mut target = HttpTarget::new(operation.method, template.parse()?);
    target.servers = servers::of_operation(shapes.sources, operation)?;
    target.parameters = mapped;
    Ok(target)
}
