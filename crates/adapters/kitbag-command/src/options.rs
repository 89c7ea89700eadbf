//! Reads a filled command line as option parsers do, so that pins are checked on what the program gets.

use kitbag_core::{Pins, Result, SentField};

use crate::arguments::{Arg, Line};

/// Refuses a line on which the caller's input repeats or overrides what a pin sets.
pub(crate) fn check_pins(line: &Line<'_>, pins: &Pins) -> Result<()> {
    if pins.is_empty() {
        return Ok(());
    }
    let mut fields = Vec::new();
    for (index, arg) in line.args.iter().enumerate() {
        if is_option(&arg.text) {
            read_option(arg, line.args.get(index + 1), &mut fields);
        } else if let Some((key, value)) = arg.text.split_once('=') {
            fields.extend(arg.inputs.iter().map(|input| SentField::new(input, key, Some(value))));
        }
    }
    // A pin that turns an option off is overridden by any other input that turns it on.
    let turned_off = line.left_out.iter().filter(|(input, option)| pins.fills(input) && is_option(option));
    fields.extend(turned_off.map(|(input, option)| {
        SentField::new(input, option.split(['=', '{']).next().unwrap_or(option), None)
    }));
    pins.check_sent(&fields)
}

fn is_option(text: &str) -> bool {
    text.starts_with('-') && !matches!(text, "-" | "--") && text.parse::<f64>().is_err()
}

fn read_option(arg: &Arg<'_>, next: Option<&Arg<'_>>, fields: &mut Vec<SentField>) {
    let is_short_with_value = arg.lead.len() == 2 && arg.lead != "--" && arg.text.len() > 2;
    let (name, attached) = match arg.text.split_once('=') {
        _ if is_short_with_value => (arg.lead, arg.text.get(2..)),
        Some((name, value)) => (name, Some(value)),
        None => (arg.text.as_str(), None),
    };
    let separate = next.filter(|next| attached.is_none() && !is_option(&next.text) && next.text != "--");
    let value = attached.or(separate.map(|next| next.text.as_str())).unwrap_or_default();
    // The start of the value that comes from the definition, such as `owner=` in `--field=owner={owner}`.
    let written = match separate {
        Some(next) => next.lead,
        None => arg.lead.get(arg.text.len() - value.len()..).unwrap_or_default(),
    };
    let is_callers_name = arg.lead.len() < name.len();

    for input in arg.inputs.iter().chain(separate.into_iter().flat_map(|next| &next.inputs)) {
        let mut add = |name: &str, value: Option<&str>| {
            let mut field = SentField::new(input, name, value);
            field.may_be_abbreviated = is_callers_name && name.starts_with("--");
            fields.push(field);
        };
        // An option such as `--field` is repeated for each key, so a pin applies to the key and not to the whole
        // option.
        let pair = value.split_once('=');
        if let Some((key, value)) = pair {
            add(&format!("{}:{key}", name.trim_start_matches('-')), Some(value));
        }
        match pair.filter(|_| written.contains('=')) {
            Some((key, value)) => add(key, Some(value)),
            None => add(name, Some(value)),
        }
        if let Some(negated) = name.strip_prefix("--no-") {
            add(&format!("--{negated}"), Some("false"));
        }
        if is_callers_name && !name.starts_with("--") {
            // `-vo` can be `-v -o`.
            name.chars().skip(1).for_each(|letter| add(&format!("-{letter}"), None));
        }
    }
}
