//! Fills an action's arguments from its input, so that input stays data and never becomes an option.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use kitbag_core::{Argument, Error, ErrorCode, Input, Piece, Result, SecretName, Template};
use serde_json::Value;

use crate::choices;

const END_OF_OPTIONS: &str = "--";

/// The arguments that follow `source_args`.
pub(crate) fn fill<'a>(
    source_args: &[String],
    template: &'a [Argument],
    input: &'a Input,
    schema: &'a Value,
    secret: &'a dyn Fn(&SecretName) -> Result<String>,
) -> Result<Line<'a>> {
    let mut filler = Filler {
        input,
        schema,
        secret,
        choices: HashMap::new(),
        line: Line::default(),
        conditions: Vec::new(),
        // Only a final `--` counts. An earlier one belongs to a wrapper, as in `uv run -- git`, and the program after
        // it still takes options.
        options_have_ended: source_args.last().is_some_and(|arg| arg == END_OF_OPTIONS),
        follows_option: source_args.last().is_some_and(|arg| may_take_value(arg)),
        gap: None,
    };
    filler.add_all(template)?;
    Ok(filler.line)
}

/// An action's arguments, with where each came from.
#[derive(Default)]
pub(crate) struct Line<'a> {
    pub(crate) args: Vec<Arg<'a>>,
    /// The templates in the `when` groups that were left out, each after the name of the input that is its condition.
    pub(crate) left_out: Vec<(&'a str, &'a str)>,
}

/// One argument.
#[derive(Clone)]
pub(crate) struct Arg<'a> {
    pub(crate) text: String,
    /// The start of `text` that comes from the definition, before any input.
    pub(crate) lead: &'a str,
    /// The inputs that the argument holds. For constant text, this is the condition of its `when` group, if it is in
    /// one.
    pub(crate) inputs: Vec<&'a str>,
    /// The argument joins an input with other text, as `--author={author}` does.
    pub(crate) is_joined: bool,
}

/// A command line that is being built.
struct Filler<'a> {
    input: &'a Input,
    schema: &'a Value,
    secret: &'a dyn Fn(&SecretName) -> Result<String>,
    choices: HashMap<&'a str, HashSet<&'a str>>,
    line: Line<'a>,
    /// The inputs of the `when` groups that are open.
    conditions: Vec<&'a str>,
    /// Whether the definition itself has put a `--`.
    options_have_ended: bool,
    /// Whether the last argument is an option that may take the next as its value.
    follows_option: bool,
    /// An absent input that followed such an option. Any further argument would wrongly become the option's value.
    gap: Option<&'a str>,
}

impl<'a> Filler<'a> {
    fn add_all(&mut self, template: &'a [Argument]) -> Result<()> {
        template.iter().try_for_each(|argument| match argument {
            Argument::Template(template) => match template.pieces() {
                [Piece::Input(name)] => self.add_alone(name),
                _ => self.add_joined(template),
            },
            Argument::Group { when, args } if self.value(when).is_some_and(is_set) => {
                self.conditions.push(when);
                self.add_all(args)?;
                self.conditions.pop();
                Ok(())
            }
            Argument::Group { when, args } => {
                self.line.left_out.extend(args.iter().filter_map(|argument| match argument {
                    Argument::Template(template) => Some((when.as_str(), template.as_str())),
                    Argument::Group { .. } => None,
                }));
                Ok(())
            }
        })
    }

    fn value(&self, name: &str) -> Option<&'a Value> {
        self.input.get(name).filter(|value| !value.is_null())
    }

    fn add_alone(&mut self, name: &'a str) -> Result<()> {
        let values = match self.value(name) {
            Some(Value::Array(items)) => &items[..],
            Some(value) => std::slice::from_ref(value),
            None => &[],
        };
        if values.is_empty() && self.follows_option {
            self.gap.get_or_insert(name);
        }
        for value in values {
            let text = text_of(name, value)?;
            if text.starts_with('-') && !self.may_start_with_dash(name, value) {
                return Err(self.looks_like_option(name, &format!("{{{name}}}")));
            }
            let is_option = value.is_string() && may_take_value(&text);
            self.push(
                Arg { text: text.into_owned(), lead: "", inputs: vec![name], is_joined: false },
                is_option,
            )?;
        }
        Ok(())
    }

    fn add_joined(&mut self, template: &'a Template) -> Result<()> {
        let is_option = template.as_str().starts_with('-');
        if let Some(name) = template.inputs().find(|name| self.value(name).is_none()) {
            // `--author={author}` can be left out whole, but `build/{name}` without the name would be a different path.
            return if is_option && !self.options_have_ended { Ok(()) } else { Err(missing_input(name)) };
        }
        // An array repeats a one-word argument for each item. In a sentence, a filter or JSON, it is written once, as
        // JSON.
        let is_one_word = !template.pieces().iter().any(|piece| {
            matches!(piece, Piece::Text(text) if text.contains(|c: char| c.is_whitespace() || matches!(c, '"' | '{')))
        });
        let mut arrays = template.inputs().filter_map(|name| Some((name, self.value(name)?.as_array()?)));
        let Some((name, items)) = arrays.next().filter(|_| is_one_word) else {
            return self.add_filled(template, None);
        };
        if let Some((other, _)) = arrays.find(|(other, _)| *other != name) {
            let message = format!("`{name}` and `{other}` are both arrays, and share one argument");
            return Err(
                Error::new(ErrorCode::InvalidInput, message).with_hint("give one of them a single value")
            );
        }
        if items.is_empty() && self.follows_option && !is_option {
            self.gap.get_or_insert(name);
        }
        // For the two arguments `--field` and `key={values}`, the option is repeated before each item.
        let option =
            self.line.args.last().filter(|it| self.follows_option && !is_option && !it.is_joined).cloned();
        for (index, item) in items.iter().enumerate() {
            if let Some(option) = option.clone().filter(|_| index > 0) {
                self.push(option, true)?;
            }
            self.add_filled(template, Some((name, item)))?;
        }
        Ok(())
    }

    /// Adds one argument. `item` stands in for the array of that name.
    fn add_filled(&mut self, template: &'a Template, item: Option<(&str, &'a Value)>) -> Result<()> {
        let mut arg = String::new();
        // The input that starts the argument, unless its value may start with `-`. An empty value counts too, since the
        // text after it then comes first.
        let mut leading_input = None;
        for piece in template.pieces() {
            match piece {
                Piece::Text(text) => arg.push_str(text),
                Piece::Secret(name) => arg.push_str(&(self.secret)(name)?),
                Piece::Input(name) => {
                    let item = item.filter(|(array, _)| array == name).map(|(_, item)| item);
                    let value = item.or_else(|| self.value(name)).ok_or_else(|| missing_input(name))?;
                    if arg.is_empty() && !self.may_start_with_dash(name, value) {
                        leading_input = Some(name);
                    }
                    arg.push_str(&text_of(name, value)?);
                }
            }
        }
        if let Some(name) = leading_input.filter(|_| arg.starts_with('-')) {
            return Err(self.looks_like_option(name, template.as_str()));
        }
        // `-n{count}` has its value already.
        let is_open_option =
            may_take_value(&arg) && (arg.starts_with("--") || template.inputs().next().is_none());
        let lead = if let [Piece::Text(lead), ..] = template.pieces() { lead.as_str() } else { "" };
        let mut inputs: Vec<_> = template.inputs().collect();
        let is_joined = !inputs.is_empty();
        inputs.extend(self.conditions.last().filter(|_| !is_joined));
        self.push(Arg { text: arg, lead, inputs, is_joined }, is_open_option)?;
        self.options_have_ended |= template.as_str() == END_OF_OPTIONS;
        Ok(())
    }

    /// Whether `value` may make an argument start with `-`.
    fn may_start_with_dash(&mut self, name: &'a str, value: &Value) -> bool {
        let Some(text) = value.as_str().filter(|_| !self.options_have_ended) else { return true };
        self.choices.entry(name).or_insert_with(|| choices::listed(self.schema, name)).contains(text)
    }

    /// The error for an input that would be read as an option. `entry` is the template that holds the input `name`.
    fn looks_like_option(&self, name: &str, entry: &str) -> Error {
        let message =
            format!("`{name}` would make an argument start with `-`, which a program reads as an option");
        // After an option that waits for its value, a `--` would be taken as that value.
        let hint = match self.line.args.last().filter(|_| self.follows_option) {
            Some(Arg { text: option, .. }) => {
                let joint = if option.len() > 2 { "=" } else { "" };
                format!(
                    "give a value that starts otherwise; or, if it is the value of `{option}`, write the two as one \
                     argument in the definition: `{option}{joint}{entry}`"
                )
            }
            None => "give another value, such as `./-name` for a file; or, in the definition, put `--` before the \
                     placeholder or list the value in `enum`"
                .to_owned(),
        };
        Error::new(ErrorCode::InvalidInput, message).with_hint(hint)
    }

    fn push(&mut self, arg: Arg<'a>, is_open_option: bool) -> Result<()> {
        if let Some(name) = self.gap {
            return Err(missing_input(name));
        }
        self.follows_option = is_open_option && !self.options_have_ended;
        self.line.args.push(arg);
        Ok(())
    }
}

fn is_set(value: &Value) -> bool {
    value.as_bool() != Some(false) && !value.as_array().is_some_and(Vec::is_empty)
}

fn may_take_value(arg: &str) -> bool {
    arg.starts_with('-') && !matches!(arg, "-" | END_OF_OPTIONS) && !arg.contains('=')
}

/// A string as it is, and anything else as JSON.
fn text_of<'v>(name: &str, value: &'v Value) -> Result<Cow<'v, str>> {
    match value {
        Value::String(text) if text.contains('\0') => Err(Error::new(
            ErrorCode::InvalidInput,
            format!("`{name}` holds a NUL character, which no program's argument can"),
        )
        .with_hint("remove it")),
        Value::String(text) => Ok(text.into()),
        other => Ok(other.to_string().into()),
    }
}

fn missing_input(name: &str) -> Error {
    Error::new(ErrorCode::InvalidInput, format!("`{name}` has no value, and the command line needs one"))
        .with_hint(format!(
            "give `{name}`; or, in the definition, give it a `default` or put its arguments in a `when` group"
        ))
}
