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
    /// Whether there is no tool without it.
    pub is_needed: bool,
    /// Whether its value belongs in the vault.
    pub is_secret: bool,
    /// Whether it is a path on this machine.
    pub is_path: bool,
}

/// What an input comes to.
pub(super) enum Value {
    Text(String),
    /// All of it is the secret of this name.
    Secret(SecretName),
}

impl Value {
    pub(super) fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Secret(name) => format!("{{secret:{name}}}"),
        }
    }
}

pub(super) struct Filler<'a> {
    answers: &'a Answers,
    /// Every input that it has met and that a user can give.
    pub(super) wanted: Vec<Wanted>,
    met: BTreeSet<String>,
}

impl<'a> Filler<'a> {
    pub(super) fn new(answers: &'a Answers) -> Self {
        Self { answers, wanted: Vec::new(), met: BTreeSet::new() }
    }

    /// None if it is left out, and several if it is repeated.
    pub(super) fn values(&mut self, input: &Input) -> Result<Vec<Value>> {
        let Some(template) = &input.value else {
            let name = input.name.as_deref().or(input.value_hint.as_deref()).unwrap_or("argument");
            return self.given(name.trim_start_matches('-'), input, input.is_required, input.is_secret);
        };
        Ok(self
            .fill(template, &input.variables, input.is_required, input.is_secret)?
            .map(Value::Text)
            .into_iter()
            .collect())
    }

    /// `template` with its `variables` in it, or nothing if one of those has no value. Other braces stay.
    pub(super) fn fill(
        &mut self,
        template: &str,
        variables: &BTreeMap<String, Input>,
        is_required: bool,
        is_secret: bool,
    ) -> Result<Option<String>> {
        let (mut filled, mut is_whole) = (String::new(), true);
        for (at, piece) in template.split('{').enumerate() {
            let known = piece
                .split_once('}')
                .filter(|_| at > 0)
                .and_then(|(name, rest)| Some((name, variables.get(name)?, rest)));
            let Some((name, variable, rest)) = known else {
                filled.extend([if at > 0 { "{" } else { "" }, piece]);
                continue;
            };
            let value = match &variable.value {
                Some(fixed) => Some(fixed.clone()),
                None => self
                    .given(
                        name,
                        variable,
                        is_required || variable.is_required,
                        is_secret || variable.is_secret,
                    )?
                    .pop()
                    .map(Value::into_text),
            };
            is_whole &= value.is_some();
            filled.extend([value.as_deref().unwrap_or_default(), rest]);
        }
        Ok(is_whole.then_some(filled))
    }

    fn given(&mut self, name: &str, input: &Input, is_required: bool, is_secret: bool) -> Result<Vec<Value>> {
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
            return (is_required || answers.is_some())
                .then(|| name.parse().map(Value::Secret))
                .into_iter()
                .collect();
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
