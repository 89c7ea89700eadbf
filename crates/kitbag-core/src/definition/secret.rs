//! The names of the secrets that a tool needs, and where each goes.

use super::{Argument, Piece, Target, Template, ToolDefinition};
use crate::{Error, ErrorCode, Result, id::checked_text};

checked_text! {
    /// The name of a secret: that of its environment variable, header or query parameter.
    SecretName, check_name
}

impl SecretName {
    pub(super) fn client_secret() -> Self {
        Self("clientSecret".into())
    }
}

fn check_name(text: &str) -> Result<()> {
    if !text.is_empty()
        && text.len() <= 128
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.$[]".contains(c))
    {
        return Ok(());
    }
    // The error does not quote the text, since a common mistake is to write the value beside the name.
    Err(Error::new(ErrorCode::InvalidId, "a secret's name may hold only letters, digits, `_`, `-` and `.`")
        .with_hint("give the name alone; Kitbag asks for the value when the tool is connected"))
}

/// Where a secret goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SecretKind {
    /// Into a process's environment.
    Env,
    /// Into a request's header.
    Header,
    /// Into a request's query.
    Query,
    /// To the token endpoint of an OAuth login, and never to the tool.
    ClientSecret,
    /// Only where `{secret:NAME}` stands, or into a signature.
    Placeholder,
}

/// One secret that a tool needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SecretSlot {
    /// Its name, which is unique within the tool.
    pub name: SecretName,
    /// Where it goes.
    pub kind: SecretKind,
    /// Whether the tool can run without it.
    pub optional: bool,
}

/// Replaces each `{secret:NAME}` in `text` with what `value_of` gives for it.
pub fn fill_secrets(text: &str, mut value_of: impl FnMut(&SecretName) -> Result<String>) -> Result<String> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("{secret:") {
        let Some((name, after)) = after.split_once('}') else { break };
        filled.push_str(before);
        filled.push_str(&value_of(&name.parse()?)?);
        rest = after;
    }
    Ok(filled + rest)
}

pub(super) fn placeholders_in(text: &str) -> Result<Vec<SecretName>> {
    let mut names = Vec::new();
    fill_secrets(text, |name| {
        names.push(name.clone());
        Ok(String::new())
    })?;
    Ok(names)
}

fn secrets_of(template: &Template) -> impl Iterator<Item = SecretName> {
    template.pieces().iter().filter_map(|piece| match piece {
        Piece::Secret(name) => Some(name.clone()),
        _ => None,
    })
}

fn placeholders_in_args(args: &[Argument], names: &mut Vec<SecretName>) {
    for argument in args {
        match argument {
            Argument::Group { args, .. } => placeholders_in_args(args, names),
            Argument::Template(template) => names.extend(secrets_of(template)),
        }
    }
}

impl ToolDefinition {
    /// Whether `{secret:NAME}` appears in the program's arguments, where other processes can see it.
    pub fn has_secret_in_arguments(&self) -> bool {
        let mut names = Vec::new();
        for action in &self.actions {
            if let Some(Target::Command(command)) = &action.target {
                placeholders_in_args(&command.args, &mut names);
            }
        }
        let holds_secret = |arg: &String| arg.contains("{secret:");
        !names.is_empty()
            || self.source.process().is_some_and(|process| process.args.iter().any(holds_secret))
    }

    /// The secrets that the tool needs, in the order in which they are asked for: environment, headers,
    /// query, an OAuth client's secret, and then those that only a placeholder names.
    pub fn secret_slots(&self) -> Vec<SecretSlot> {
        let mut declared = Vec::new();
        let mut placeholders = Vec::new();
        let client_secret = vec![SecretName::client_secret()];
        if let Some(process) = self.source.process() {
            declared.push((SecretKind::Env, &process.secret_env));
            placeholders.extend(process.args.iter().flat_map(|arg| placeholders_in(arg).unwrap_or_default()));
        }
        if let Some(endpoint) = self.source.endpoint() {
            declared.push((SecretKind::Header, &endpoint.secret_headers));
            declared.push((SecretKind::Query, &endpoint.secret_query));
            if endpoint.oauth.as_ref().is_some_and(super::OAuth::needs_client_secret) {
                declared.push((SecretKind::ClientSecret, &client_secret));
            }
            placeholders.extend(placeholders_in(endpoint.url.as_str()).unwrap_or_default());
        }
        for action in &self.actions {
            match &action.target {
                Some(Target::Command(command)) => {
                    placeholders_in_args(&command.args, &mut placeholders);
                    placeholders.extend(command.stdin.iter().flat_map(secrets_of));
                }
                Some(Target::Http(http)) => {
                    placeholders.extend(placeholders_in(http.path.as_str()).unwrap_or_default());
                    placeholders.extend(http.sign.iter().map(|signature| signature.secret.clone()));
                }
                _ => {}
            }
        }
        declared.push((SecretKind::Placeholder, &placeholders));

        let mut slots = indexmap::IndexMap::new();
        for (kind, names) in declared {
            for name in names {
                slots.entry(name).or_insert(kind);
            }
        }
        let is_optional = |name, kind| {
            matches!(kind, SecretKind::Header | SecretKind::Query)
                && self.source.endpoint().is_some_and(|endpoint| endpoint.auth_optional)
                && !placeholders.contains(name)
        };
        slots
            .into_iter()
            .map(|(name, kind)| SecretSlot { name: name.clone(), kind, optional: is_optional(name, kind) })
            .collect()
    }
}
