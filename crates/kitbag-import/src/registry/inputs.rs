//! Gives an entry's inputs their values.

use std::collections::{BTreeMap, BTreeSet};

use kitbag_core::{Result, SecretName};

use super::{Input, unfit};

/// The values that a user has given, by the names of their inputs. An optional secret is used if it has any entry.
pub type Answers = BTreeMap<String, Vec<String>>;

/// An input that a user can give.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wanted {
    /// The variable, header or flag without its dashes, or the entry's word for it.
    pub name: String,
    /// What the entry says of it.
    pub description: String,
    /// Whether the user has to give it: it is required, and has no default.
    pub is_needed: bool,
    /// Whether its value belongs in the vault.
    pub is_secret: bool,
    /// Whether it is a path on this machine.
    pub is_path: bool,
}

/// The value that an input ends up with.
pub(super) enum Value {
    Text(String),
    /// The whole value is the secret of this name.
    Secret(SecretName),
}

impl Value {
    pub(super) fn into_secret(self) -> Option<SecretName> {
        match self {
            Self::Text(_) => None,
            Self::Secret(name) => Some(name),
        }
    }

    pub(super) fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Secret(name) => format!("{{secret:{name}}}"),
        }
    }
}

/// Fills in inputs from the user's answers, and lists the inputs that it comes across.
pub(super) struct Filler<'a> {
    answers: &'a Answers,
    pub(super) wanted: Vec<Wanted>,
    met: BTreeSet<String>,
}

impl<'a> Filler<'a> {
    pub(super) fn new(answers: &'a Answers) -> Self {
        Self { answers, wanted: Vec::new(), met: BTreeSet::new() }
    }

    /// The values of `input`: none if it is left out, and several if it is repeated.
    pub(super) fn values(&mut self, input: &Input) -> Result<Vec<Value>> {
        match &input.value {
            Some(template) => Ok(self.fill(template, input)?.into_iter().map(Value::Text).collect()),
            None => {
                let name = input.name.as_deref().or(input.value_hint.as_deref()).unwrap_or("argument");
                self.given(name.trim_start_matches('-'), input)
            }
        }
    }

    /// `template` with the variables of `input` filled in, once for each time that they are repeated, and not at all if one
    /// has no value. Braces that name no variable stay as they are.
    fn fill(&mut self, template: &str, input: &Input) -> Result<Vec<String>> {
        // Each part has one text for all repeats, or a text for each.
        let mut parts = Vec::new();
        let mut pieces = template.split('{');
        parts.extend(pieces.next().map(|first| vec![first.to_owned()]));
        for piece in pieces {
            let placeholder =
                piece.split_once('}').and_then(|(name, rest)| Some((name, input.variables.get(name)?, rest)));
            let Some((name, variable, rest)) = placeholder else {
                parts.push(vec![format!("{{{piece}")]);
                continue;
            };
            let variable = Input {
                is_required: input.is_required || variable.is_required,
                is_secret: input.is_secret || variable.is_secret,
                is_repeated: input.is_repeated,
                ..variable.clone()
            };
            parts.push(match &variable.value {
                Some(fixed) => vec![fixed.clone()],
                None => self.given(name, &variable)?.into_iter().map(Value::into_text).collect(),
            });
            parts.push(vec![rest.to_owned()]);
        }
        if parts.iter().any(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let repeats = parts.iter().map(Vec::len).max().unwrap_or(1);
        if parts.iter().any(|part| part.len() != 1 && part.len() != repeats) {
            return Err(unfit(
                format!("the inputs of `{template}` are given a different number of times"),
                "give each of them once, or all equally often",
            ));
        }
        Ok((0..repeats).map(|at| parts.iter().map(|part| part[at % part.len()].as_str()).collect()).collect())
    }

    /// The user's values for the input called `name`, or else its default.
    fn given(&mut self, name: &str, input: &Input) -> Result<Vec<Value>> {
        let Input { is_required, is_secret, .. } = *input;
        let answers = self.answers.get(name);
        if self.met.insert(name.to_owned()) {
            let is_path = input.format.as_deref() == Some("filepath");
            let is_needed = is_required && (is_secret || input.default.is_none());
            self.wanted.push(Wanted {
                name: name.to_owned(),
                description: input.description.clone(),
                is_needed,
                is_secret,
                is_path,
            });
        }
        if is_secret {
            let is_used = is_required || answers.is_some();
            return Ok(if is_used { vec![Value::Secret(name.parse()?)] } else { Vec::new() });
        }
        let values = answers.cloned().unwrap_or_else(|| input.default.iter().cloned().collect());
        if values.len() > 1 && !input.is_repeated {
            return Err(unfit(format!("the input `{name}` is given more than once"), "give it once"));
        }
        match values.iter().find(|value| !input.choices.is_empty() && !input.choices.contains(value)) {
            Some(other) => Err(unfit(
                format!("the input `{name}` cannot be `{other}`"),
                &format!("choose among {}", input.choices.join(", ")),
            )),
            None => Ok(values.into_iter().map(Value::Text).collect()),
        }
    }
}
