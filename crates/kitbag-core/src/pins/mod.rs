//! The values that a loadout has fixed for one call, and the checks that keep other values out of it.
//!
//! The gate checks the input. A driver that turns input into something else, such as a query or a command
//! line, also checks what it is about to send.

mod name;

use serde_json::Value;

pub(crate) use self::name::folded;
use self::name::{LooseName, Overlap};
use crate::{Action, Error, ErrorCode, Input, Limits, Loadout, Result, Selector};

/// The pins that hold for one call. The default is none.
#[derive(Clone, Debug, Default)]
pub struct Pins(Vec<Pin>);

#[derive(Clone, Debug)]
struct Pin {
    name: String,
    loose: LooseName,
    value: Value,
    /// Whether the action has this argument, in which case the pin fills it in. Otherwise the pin only keeps other
    /// values out.
    is_argument: bool,
    /// Whether the pin applies to its name wherever that occurs in the input, as the pin of a tool or a pattern does.
    /// An action's own pin applies to one argument, and leaves a nested member such as `category.id` free.
    holds_at_any_depth: bool,
}

/// One named value that a driver is about to send: a query parameter, a header or an option, for example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SentField {
    /// The input that it comes from.
    pub input: String,
    /// The name under which it is sent.
    pub name: String,
    /// Its value as text, or `None` if no value under this name can be allowed.
    pub value: Option<String>,
    /// Whether the receiver may take the name as the start of a longer one, as option parsers do.
    pub may_be_abbreviated: bool,
}

impl SentField {
    /// A field whose name the receiver does not treat as an abbreviation.
    pub fn new(input: &str, name: &str, value: Option<&str>) -> Self {
        let (input, name) = (input.to_owned(), name.to_owned());
        Self { input, name, value: value.map(str::to_owned), may_be_abbreviated: false }
    }
}

impl Pins {
    /// What `loadouts` pin for `action`. A later loadout beats an earlier one.
    pub fn of(action: &Action, loadouts: &[&Loadout], limits: &Limits) -> Result<Self> {
        let mut pins = Vec::<Pin>::new();
        for loadout in loadouts {
            let arguments = loadout.pins_of(action);
            for (entry, values) in loadout.pin_entries_for(action) {
                for (name, value) in values {
                    pins.retain(|pin| pin.name != *name);
                    pins.push(Pin {
                        name: name.clone(),
                        loose: LooseName::new(name),
                        value: value.to_value(limits)?,
                        is_argument: arguments.contains_key(name.as_str()),
                        holds_at_any_depth: !matches!(entry, Selector::Action(_)),
                    });
                }
            }
        }
        Ok(Self(pins))
    }

    /// Whether nothing is pinned.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the loadout, and not the caller, gives the argument `name`.
    pub fn fills(&self, name: &str) -> bool {
        self.0.iter().any(|pin| pin.is_argument && pin.name == name)
    }

    /// Adds the pinned arguments to `input`. It is an error if `input` gives a pinned name another value.
    pub fn apply(&self, input: &mut Input) -> Result<()> {
        for pin in self.0.iter().filter(|pin| pin.is_argument) {
            match input.get(&pin.name) {
                Some(given) if *given != pin.value => return Err(refusal(&pin.name, &pin.name)),
                _ => input.set(&pin.name, pin.value.clone()),
            }
        }
        self.check(input)
    }

    /// Refuses an input in which any other argument gives a pinned name another value.
    pub fn check(&self, input: &Input) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        for (argument, value) in input.as_map().iter().filter(|(name, _)| !self.fills(name)) {
            if let Some(pin) = contradicted(self.0.iter(), argument, value) {
                return Err(refusal(argument, &pin.name));
            }
            self.check_within(argument, value)?;
        }
        Ok(())
    }

    /// Refuses `value`, which comes from `input`, if a member at any depth of it goes against a pin of the tool.
    pub fn check_within(&self, input: &str, value: &Value) -> Result<()> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.check_within(input, item)),
            Value::Object(members) => {
                members.iter().try_for_each(|(name, member)| self.check_nested(input, name, member))
            }
            _ => Ok(()),
        }
    }

    /// Like [`Self::check_within`], for a value that is itself sent under `name` somewhere inside a structure.
    pub fn check_nested(&self, input: &str, name: &str, value: &Value) -> Result<()> {
        match contradicted(self.0.iter().filter(|pin| pin.holds_at_any_depth), name, value) {
            Some(pin) => Err(refusal(input, &pin.name)),
            None => self.check_within(input, value),
        }
    }

    /// Refuses a request in which a field from the caller has another value under a pinned name, or under
    /// a name that a pinned argument is sent as.
    pub fn check_sent(&self, fields: &[SentField]) -> Result<()> {
        let (pinned, given): (Vec<_>, Vec<_>) = fields.iter().partition(|field| self.fills(&field.input));
        let by_name = self.0.iter().map(|pin| {
            let text = pin.value.as_str().map_or_else(|| pin.value.to_string(), str::to_owned);
            (pin.name.as_str(), pin.loose.clone(), Some(text))
        });
        let as_sent = pinned.iter().map(|it| (it.name.as_str(), LooseName::new(&it.name), it.value.clone()));
        let fixed: Vec<_> = by_name.chain(as_sent).collect();
        for field in given {
            let name = LooseName::new(&field.name);
            let mut same = Vec::new();
            for (fixed_name, loose, value) in &fixed {
                match name.overlap(loose) {
                    Overlap::Same => same.push((fixed_name, value)),
                    Overlap::None if field.may_be_abbreviated && name.abbreviates(loose) => {
                        same.push((fixed_name, value));
                    }
                    Overlap::None if !name.encloses(loose) => {}
                    _ => return Err(refusal(&field.input, fixed_name)),
                }
            }
            let agrees = field.value.is_some() && same.iter().any(|(_, value)| **value == field.value);
            if let Some((fixed_name, _)) = same.first().filter(|_| !agrees) {
                return Err(refusal(&field.input, fixed_name));
            }
        }
        Ok(())
    }
}

/// The first of `pins` that a member with this name and value goes against.
fn contradicted<'a>(mut pins: impl Iterator<Item = &'a Pin>, name: &str, value: &Value) -> Option<&'a Pin> {
    let name = LooseName::new(name);
    pins.find(|pin| match name.overlap(&pin.loose) {
        Overlap::None => false,
        Overlap::Same => *value != pin.value,
        Overlap::Part => true,
    })
}

fn refusal(input: &str, pinned: &str) -> Error {
    let [input, pinned] =
        [input, pinned].map(|name| name[..name.floor_char_boundary(100)].escape_debug().to_string());
    let (message, hint) = if input == pinned {
        (format!("the argument `{input}` is fixed by the loadout"), "leave it out".to_owned())
    } else {
        (
            format!("the argument `{input}` would set `{pinned}`, which is fixed by the loadout"),
            format!("leave out whatever sets `{pinned}`"),
        )
    };
    Error::new(ErrorCode::InvalidInput, message).with_hint(hint)
}
