//! Reads an operation's path, in the notations that documents write it in.

use kitbag_core::Result;

use super::{operation::Operation, parameters::Parameter, unusable};

/// What stands between braces in a path.
pub(super) struct Placeholder<'a> {
    written: &'a str,
    /// The name, without the signs and patterns that say how it expands.
    pub(super) name: &'a str,
}

impl<'a> Placeholder<'a> {
    /// The text before the first placeholder, that placeholder, and the text after it.
    pub(super) fn first_in(text: &'a str) -> Option<(&'a str, Self, &'a str)> {
        let (before, rest) = text.split_once('{')?;
        let (written, after) = rest.split_once('}')?;
        let name = written.split('=').next().unwrap_or(written).trim_matches(['+', '*']);
        Some((before, Self { written, name }, after))
    }

    /// Whether it stands for the parameter `name`. Some routers write a pattern after a colon.
    pub(super) fn is_for(&self, name: &str) -> bool {
        [self.written, self.name].contains(&name)
            || self.written.split_once(':').is_some_and(|it| it.0 == name)
    }

    /// Whether it is RFC 6570's reserved expansion, `{+name}`.
    pub(super) fn is_reserved(&self) -> bool {
        self.written.starts_with('+')
    }

    /// Whether the placeholder spans several path segments, as `{proxy+}`, `{*rest}`, `{path:.*}` and
    /// `{name=shelves/*}` do.
    pub(super) fn spans_steps(&self) -> bool {
        match (self.written.split_once('='), self.written.split_once(':')) {
            (Some((_, pattern)), _) => pattern.contains('/') || pattern.contains("**"),
            (_, Some((_, pattern))) => [".*", ".+", "path"].contains(&pattern.trim()),
            _ => self.written.starts_with('*') || self.written.ends_with(['*', '+']),
        }
    }
}

/// The path with one leading slash, and without its fragment or an expansion such as `{?a,b}`.
pub(super) fn relative(operation: &Operation<'_>, parameters: &[Parameter<'_>]) -> Result<String> {
    let path = operation.path.split('#').next().unwrap_or_default().trim();
    let path = path.split("{?").next().unwrap_or_default().trim_start_matches('/');
    let (route, query) = path.split_once('?').unwrap_or((path, ""));
    if route.starts_with("http://")
        || route.starts_with("https://")
        || route.split(['/', '\\']).any(|step| step == "..")
    {
        return Err(unusable("its path does not stay under the base URL"));
    }
    if !operation.is_overload {
        return Ok(format!("/{path}"));
    }
    let sent: Vec<_> = query.split('&').filter(|pair| selects_the_operation(pair, parameters)).collect();
    Ok(if sent.is_empty() { format!("/{route}") } else { format!("/{route}?{}", sent.join("&")) })
}

/// AutoRest sends nothing of the query in an `x-ms-paths` key, and relies on the declared parameters. A constant
/// such as `comp=tags` is sent even if it is not declared, since without it the request would be another operation.
fn selects_the_operation(pair: &str, parameters: &[Parameter<'_>]) -> bool {
    let Some((name, value)) = pair.split_once('=') else { return false };
    let is_declared = parameters.iter().any(|it| it.place == "query" && it.name == name);
    match is_declared {
        true => !value.is_empty() && !value.contains('{'),
        false => !["overload", "disambiguation"].iter().any(|label| name.to_lowercase().contains(label)),
    }
}

/// Adds text that is no placeholder to a template.
pub(super) fn push_literal(text: &str, template: &mut String) {
    template.push_str(&text.replace('{', "%7B").replace('}', "%7D"));
}

/// `name`, changed as little as a template needs.
pub(super) fn input_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "_");
    if name.starts_with(|c: char| c.is_alphabetic() || c == '_') { name } else { format!("_{name}") }
}

/// Whether the path's own query already gives `name` a value.
pub(super) fn is_constant(template: &str, name: &str) -> bool {
    let query = template.split_once('?').unwrap_or_default().1;
    query
        .split('&')
        .any(|pair| pair.split_once('=').is_some_and(|(key, value)| key == name && !value.is_empty()))
}
