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
    shape::{Shapes, Usage},
    sources::{At, Sources},
    unusable,
};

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
        let key = match &*place {
            "body" => String::new(),
            _ if name.is_empty() => continue,
            "header" => name.to_lowercase(),
            _ => name.to_owned(),
        };
        parameters.insert((place.clone(), key), Parameter { name, place, at });
    }
    Ok(parameters.into_values().collect())
}

impl<'a> Parameter<'a> {
    pub(super) fn argument(&self, shapes: &mut Shapes<'a>) -> Argument<'a> {
        let content = self.at.members_of("content").next().and_then(|(_, media)| media.get("schema"));
        // In Swagger, a parameter is its own schema.
        let mut usage = shapes.usage(&[self.at.get("schema").or(content).unwrap_or(self.at)]);
        usage.description = self.at.node.text_of("description").or(usage.description);
        usage.is_deprecated |= self.at.node.flag("deprecated") == Some(true);
        Argument::new(usage, self.place == "path" || self.at.node.flag("required") == Some(true))
    }

    /// Its style and whether it explodes, where they differ from the defaults of its place.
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
        parameter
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
    let path = relative(operation.path)?;
    let mut rest = &*path;
    while let Some((before, name, after)) = next_placeholder(rest) {
        push_literal(before, &mut template);
        rest = after;
        // `{+path}`, `{path*}` and `{proxy+}` are written for a parameter that is declared without the sign.
        let bare = name.trim_matches(['+', '*']);
        let place = if template.contains('?') { "query" } else { "path" };
        let find = |place| {
            parameters
                .iter()
                .find(|declared| declared.place == place && [name, bare].contains(&declared.name))
        };
        let declared = find("path").or(find(place));
        let input =
            inputs.entry((declared.map_or("path", |declared| &declared.place), bare)).or_insert_with(|| {
                let usage = declared
                    .map_or_else(|| Usage::of(Types::STRING), |declared| declared.argument(shapes).usage);
                let fit = placeholder_name(bare);
                let input = arguments.add(&fit, "path", Argument::new(usage, true), is_reserved);
                let styled =
                    declared.map(|declared| declared.target(ParameterPlace::Path, input.clone(), version));
                mapped.extend(styled.filter(|styled| styled.style.is_some() || styled.explode == Some(true)));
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
    let mut target = HttpTarget::new(operation.method, template.parse()?);
    target.parameters = mapped;
    Ok(target)
}

/// The path with one leading slash, and without its fragment or an expansion such as `{?a,b}`.
fn relative(written: &str) -> Result<String> {
    let path = written.split('#').next().unwrap_or_default().trim();
    let path = path.split("{?").next().unwrap_or_default();
    let route = path.split('?').next().unwrap_or_default();
    if route.starts_with("http://")
        || route.starts_with("https://")
        || route.split(['/', '\\']).any(|step| step == "..")
    {
        return Err(unusable("its path does not stay under the base URL"));
    }
    Ok(format!("/{}", path.trim_start_matches('/')))
}

fn next_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('{')?;
    let (name, after) = rest.split_once('}')?;
    Some((before, name, after))
}

fn push_literal(text: &str, template: &mut String) {
    template.push_str(&text.replace('{', "%7B").replace('}', "%7D"));
}

/// `name`, changed as little as a template needs.
fn placeholder_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "_");
    if name.starts_with(|c: char| c.is_alphabetic() || c == '_') { name } else { format!("_{name}") }
}

/// Whether the path's own query already gives `name` a value.
fn is_constant(template: &str, name: &str) -> bool {
    let query = template.split_once('?').unwrap_or_default().1;
    query
        .split('&')
        .any(|pair| pair.split_once('=').is_some_and(|(key, value)| key == name && !value.is_empty()))
}
