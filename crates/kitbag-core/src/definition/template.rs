//! Text with `{name}` placeholders.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::SecretName;
use crate::{Error, Result, id::text_impls};

/// A part of a [`Template`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Literal text.
    Text(String),
    /// `{name}`: the input of that name.
    Input(String),
    /// `{secret:NAME}`: the secret of that name.
    Secret(SecretName),
}

/// Text with placeholders for inputs and secrets.
///
/// Only a name in braces is a placeholder, so `{}`, `{"a": 1}` and `{.items[*]}` are literal text. Doubling the
/// braces around a name, as in `{{name}}`, gives the literal `{name}`.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    text: String,
    pieces: Vec<Piece>,
}

impl Template {
    /// The parts, in order.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// The names of the inputs that it uses.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.pieces
            .iter()
            .filter_map(|piece| if let Piece::Input(name) = piece { Some(&**name) } else { None })
    }

    /// Whether the template has `{+input}`, which in a request's path keeps reserved characters such as `/`.
    pub fn keeps_reserved(&self, input: &str) -> bool {
        self.text.split("{+").skip(1).filter_map(placeholder).any(|(name, _)| name == input)
    }

    /// The same text as a request's path, in which `{+name}` is a placeholder too.
    pub(super) fn into_path(self) -> Self {
        match self.text.contains("{+").then(|| self.text.replace("{+", "{").parse::<Self>()) {
            Some(Ok(Self { pieces, .. })) => Self { pieces, ..self },
            _ => self,
        }
    }

    /// The text as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

text_impls!(Template);

/// Splits `name}rest` into its two parts.
fn placeholder(text: &str) -> Option<(&str, &str)> {
    let skipped = if text.starts_with("secret:") { "secret:".len() } else { 0 };
    let is_name = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let (name, rest) = text.split_at(skipped + text[skipped..].find(|c| !is_name(c))?);
    let starts_well = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    Some((name, rest.strip_prefix('}')?)).filter(|_| starts_well)
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut pieces = Vec::new();
        let mut literal = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('{') {
            literal.push_str(before);
            let doubled = after.strip_prefix('{').and_then(placeholder);
            if let Some((name, after)) =
                doubled.and_then(|(name, after)| Some((name, after.strip_prefix('}')?)))
            {
                literal.extend(["{", name, "}"]);
                rest = after;
            } else if let Some((name, after)) = placeholder(after) {
                pieces.extend((!literal.is_empty()).then(|| Piece::Text(std::mem::take(&mut literal))));
                pieces.push(match name.strip_prefix("secret:") {
                    Some(secret) => Piece::Secret(secret.parse()?),
                    None => Piece::Input(name.to_owned()),
                });
                rest = after;
            } else {
                literal.push('{');
                rest = after;
            }
        }
        literal.push_str(rest);
        pieces.extend((!literal.is_empty()).then_some(Piece::Text(literal)));
        Ok(Self { text: text.to_owned(), pieces })
    }
}

impl Serialize for Template {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
